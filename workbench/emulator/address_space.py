"""Gives each array a guest address, and says which element an address belongs to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from workbench.emulator.native import core
from workbench.support.errors import Unsupported

MOST_REGIONS = 1000


class Region(NamedTuple):
    name: str
    array: NDArray[Any]

    @property
    def bounds(self) -> tuple[int, int]:
        start = self.array.ctypes.data
        return byte_bounds(self.array) if self.array.size else (start, start)

    def locate(self, offsets: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The flat index (C order) of the element at each byte offset, and the byte within it.

        The index is -1 in the gaps of a strided view.
        """
        shape, strides = self.array.shape, self.array.strides
        remaining = offsets.copy()
        flat = np.zeros_like(offsets)
        axes = [axis for axis in range(len(shape)) if shape[axis] > 1 and strides[axis]]
        for axis in sorted(axes, key=lambda axis: -abs(strides[axis])):
            steps = np.minimum(remaining // abs(strides[axis]), shape[axis] - 1)
            remaining -= steps * abs(strides[axis])
            index = steps if strides[axis] > 0 else shape[axis] - 1 - steps
            flat += index * int(np.prod(shape[axis + 1 :], dtype=np.int64))
        inside = (offsets >= 0) & (remaining < self.array.itemsize)
        return np.where(inside, flat, -1), remaining


def base_address(region: int) -> int:
    """Each region starts in the middle of a wide slot of its own."""
    return int((2 * region + 3) << (core().SLOT_BITS - 1))


class AddressSpace:
    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = list(regions)
        if len(regions) > MOST_REGIONS:
            raise Unsupported(f"the emulator takes at most {MOST_REGIONS} buffers")
        for region in regions:
            low, high = region.bounds
            if high - low >= 1 << (core().SLOT_BITS - 1):
                raise Unsupported(f"{region.name!r} spans more than the emulator's 128 GiB")

    def pointer(self, index: int) -> int:
        """The guest address of a region's first element."""
        region = self.regions[index]
        return base_address(index) + region.array.ctypes.data - region.bounds[0]

    def split(self, addresses: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The region (-1 for none) and the byte offset of each address."""
        slot_bits = core().SLOT_BITS
        region = (addresses >> np.uint64(slot_bits)).astype(np.int64) - 1
        offset = (addresses % np.uint64(1 << slot_bits)).astype(np.int64) - (1 << (slot_bits - 1))
        return np.where(region < len(self.regions), region, -1), offset

    def for_core(self) -> list[tuple[str, int, int, bool]]:
        spans = [(region, *region.bounds) for region in self.regions]
        return [
            (_printable(region.name), low, high - low, bool(region.array.flags.writeable))
            for region, low, high in spans
        ]


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
