"""Refuses a launch that no GPU would accept, before any backend sees it."""

import math
import re
from collections.abc import Sequence
from numbers import Integral

from workbench.backends.interface import Extent, Request
from workbench.support.errors import Unsupported, WorkbenchError

_FP8_MATRIX_OP = re.compile(r"v_(mfma|smfmac|wmma|swmmac)_\w*(fp8|bf8|f8f6f4)")


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise WorkbenchError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_extent(name: str, value: int | Sequence[int]) -> Extent:
    sizes = list(value) if isinstance(value, (list, tuple)) else [value]
    if not 1 <= len(sizes) <= 3:
        raise WorkbenchError(f"{name} must be (x, y, z), not {value!r}")
    x, y, z = (whole_number(f"each size of {name}", size, 1) for size in [*sizes, 1, 1][:3])
    return x, y, z


def as_sample(value: object, grid: Extent) -> int | tuple[Extent, ...] | None:
    """How many workgroups to run, or the (x, y, z) of each."""
    if value is None:
        return None
    if not isinstance(value, (list, tuple)) or not value:
        return whole_number("sample", value, 1)
    places = set()
    for place in value:
        if not isinstance(place, (list, tuple)) or len(place) != 3:
            raise WorkbenchError(f"sample lists workgroups as (x, y, z), not {place!r}")
        x, y, z = (whole_number("a sampled workgroup's index", index, 0) for index in place)
        if x >= grid[0] or y >= grid[1] or z >= grid[2]:
            raise WorkbenchError(f"the sampled workgroup {(x, y, z)} is outside the grid {grid}")
        places.add((x, y, z))
    return tuple(sorted(places))


def as_schedule(value: object) -> str | int:
    if isinstance(value, str) and value in ("early", "late"):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63:
        return int(value)
    raise WorkbenchError(f"schedule must be 'early', 'late' or a seed from 0 up, not {value!r}")


def check_limits(request: Request) -> None:
    kernel, target = request.kernel, request.code.target
    for name, value in (("check", request.check), ("timing", request.timing)):
        if value is not None and not isinstance(value, bool):
            raise WorkbenchError(f"{name} must be True, False or None, not {value!r}")
    lanes, most = math.prod(request.block), min(kernel.max_block, target.max_block)
    if lanes > most:
        raise WorkbenchError(f"block has {lanes} lanes, but {kernel.name} allows at most {most}")
    if kernel.required_block not in (None, request.block):
        raise WorkbenchError(
            f"block is {request.block}, but {kernel.name} was compiled for {kernel.required_block}"
        )
    if kernel.cluster_workgroups > 1:
        raise Unsupported(
            f"{kernel.name} runs in clusters of workgroups, which no backend launches"
        )
    if any(
        groups * size >= 2**32 for groups, size in zip(request.grid, request.block, strict=True)
    ):
        raise WorkbenchError(f"the grid {request.grid} has 2**32 lanes or more along one axis")
    if kernel.lds_bytes + request.lds > target.lds_bytes:
        raise WorkbenchError(
            f"{kernel.lds_bytes} bytes of static and {request.lds} of dynamic LDS exceed "
            f"the {target.lds_bytes} that {target.name} has"
        )


def check_fp8_flavour(request: Request) -> None:
    """A kernel with no 8-bit matrix op may be converting the other flavour in software."""
    code = request.code
    for buffer in request.arguments.buffers:
        try:
            code.target.check_fp8(buffer.name, buffer.array.dtype.name)
        except Unsupported as refusal:
            texts = (instruction.text for instruction in code.instructions(request.kernel))
            if code.target.vendor == "amd" and any(map(_FP8_MATRIX_OP.match, texts)):
                raise Unsupported(f"{refusal}, or view it as uint8 to pass the bytes") from None
