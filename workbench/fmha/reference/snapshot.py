"""The inputs as they were before a launch, so that a kernel cannot change its own reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from workbench.fmha.problem import Problem, paging
from workbench.fmha.problem.inputs import Array, Tensors, bits, make_tensors, unshared
from workbench.support.errors import WorkbenchError

_MOST_COPIED_BYTES = 32 << 20
_CHUNK = 1 << 18


class _Part(NamedTuple):
    name: str
    start: int  # Along the input's first axis.
    bits: Array


class Snapshot:
    """Small inputs are copied. Large ones leave a checksum, and are drawn again if that changes."""

    def __init__(self, problem: Problem, tensors: Tensors, target: str = "gfx950") -> None:
        self._problem, self._target = problem, target
        self._parts = _parts(problem, tensors)
        self._checksums = [_checksum(part) for _, _, part in self._parts]
        is_small = sum(part.nbytes for _, _, part in self._parts) <= _MOST_COPIED_BYTES
        self._copies = [part.copy(order="K") for _, _, part in self._parts] if is_small else None

    def restore(self) -> dict[str, str]:
        """Undoes every change, and gives the first changed element of each input that had one."""
        changed: dict[str, str] = {}
        for index, (name, start, part) in enumerate(self._parts):
            if _checksum(part) != self._checksums[index]:
                original = self._original(index)
                first = np.unravel_index((part != original).argmax(), part.shape)
                place = ",".join(map(str, (start + first[0], *first[1:])))
                changed.setdefault(name, f"{name}[{place}]")
                part[...] = original
        return changed

    def _original(self, index: int) -> Array:
        if self._copies is None:
            again = _parts(self._problem, make_tensors(self._problem, self._target))
            if [_checksum(part) for _, _, part in again] != self._checksums:
                raise WorkbenchError(
                    f"the kernel changed its input {self._parts[index].name}, which was too large "
                    "to copy and did not come from the problem's seed, so there is no reference"
                )
            self._copies = [part for _, _, part in again]
        return self._copies[index]


def _parts(problem: Problem, tensors: Tensors) -> list[_Part]:
    def pieces(name: str, array: Array) -> Iterator[tuple[int, Array]]:
        table = tensors.block_table
        if name in ("K", "V") and table is not None and len(array) > paging.pool_pages(problem):
            # A pool that is spread over gigabytes of untouched memory.
            yield from ((page, array[page : page + 1]) for page in np.unique(table[table >= 0]))
        else:
            yield 0, unshared(array)

    inputs = tensors.inputs.items()
    return [
        _Part(name, at, bits(part)) for name, array in inputs for at, part in pieces(name, array)
    ]


def _checksum(array: Array) -> int:
    flags = ("external_loop", "buffered", "zerosize_ok")
    checksum = xxhash.xxh3_64()
    for chunk in np.nditer(array, flags, buffersize=_CHUNK):  # type: ignore[arg-type]
        checksum.update(np.ascontiguousarray(chunk).data)
    return checksum.intdigest()
