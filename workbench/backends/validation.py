"""Refuses a launch that no GPU would accept, before any backend sees it."""

import math
import re
from collections.abc import Sequence

from workbench.backends.interface import Extent, Request
from workbench.backends.options import whole_number
from workbench.support.errors import Unsupported, WorkbenchError

__all__ = ["as_extent", "check_fp8_flavour", "check_limits", "whole_number"]

_FP8_MATRIX_OP = re.compile(r"v_(mfma|smfmac|wmma|swmmac)_\w*(fp8|bf8|f8f6f4)")


def as_extent(name: str, value: int | Sequence[int]) -> Extent:
    sizes = list(value) if isinstance(value, (list, tuple)) else [value]
    if not 1 <= len(sizes) <= 3:
        raise WorkbenchError(f"{name} must be (x, y, z), not {value!r}")
    x, y, z = (whole_number(f"each size of {name}", size, 1) for size in [*sizes, 1, 1][:3])
    return x, y, z


def check_limits(request: Request) -> None:
    kernel, target = request.kernel, request.code.target
    if isinstance(request.options.sample, str):
        raise WorkbenchError("sample must be a whole number of at least 1, not 'auto'")
    for place in request.options.sample if isinstance(request.options.sample, tuple) else ():
        if any(index >= size for index, size in zip(place, request.grid, strict=True)):
            raise WorkbenchError(
                f"the sampled workgroup {place} is outside the grid {request.grid}"
            )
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
    for buffer in (*request.arguments.buffers, *request.arguments.borrowed):
        try:
            code.target.check_fp8(buffer.name, buffer.array.dtype.name)
        except Unsupported as refusal:
            texts = (instruction.text for instruction in code.instructions(request.kernel))
            if code.target.is_emulated and any(map(_FP8_MATRIX_OP.match, texts)):
                raise Unsupported(f"{refusal}, or view it as uint8 to pass the bytes") from None
