"""Arrays at guest addresses: where they are put, and which element an address belongs to."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from workbench.emulator import written
from workbench.support.errors import Unsupported

LARGEST_REGION = 1 << 37
NEAR = 1 << 37  # An access this close to a region was meant for it, as in guest_memory.cpp.
# Linux leaves both ranges unused, so that memory can also be mapped at its host address.
LAUNCH_ZONE = range(1 << 40, 1 << 45)
DEVICE_ZONE = range(1 << 45, 1 << 46)
# Up to so many regions, each gets a gap this wide. A wide one lets a wild access name its buffer.
GAPS = ((64, 1 << 38), (2048, 1 << 32), (math.inf, 1 << 22))


@dataclass(frozen=True, eq=False)
class Region:
    """An array whose lowest byte is at the guest address `address`."""

    name: str
    array: NDArray[Any] = field(repr=False)
    address: int = 0
    host: int = field(init=False, repr=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        low, high = byte_bounds(self.array) if self.array.size else (self.array.ctypes.data,) * 2
        if high - low >= LARGEST_REGION:
            raise Unsupported(f"{self.name!r} spans more than the emulator's 128 GiB")
        vars(self).update(host=low, size=high - low)

    @property
    def pointer(self) -> int:
        """The guest address of the first element."""
        return self.address + self.array.ctypes.data - self.host

    @property
    def bytes(self) -> NDArray[np.uint8]:
        """All that it spans, in place."""
        ends = tuple(slice(-1, None) if step < 0 else slice(1) for step in self.array.strides)
        lowest = self.array[(*ends, ...)].reshape(-1).view(np.uint8)
        return np.lib.stride_tricks.as_strided(lowest, (self.size,), (1,))

    def holds(self, address: int, size: int = 1) -> bool:
        return 0 <= address - self.address <= self.size - size

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.address - self.size + 1, 0)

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


class Placer:
    """Puts regions one after another in a zone, and starts again at its end."""

    def __init__(self, zone: range) -> None:
        self._zone, self._cursor, self._count = zone, zone.start, 0

    def place(self, name: str, array: NDArray[Any]) -> Region:
        gap = next(gap for most, gap in GAPS if self._count < most)
        self._count += 1
        region = Region(name, array, -(-self._cursor // gap) * gap + gap // 2)
        self._cursor = region.address + region.size + 1
        if self._cursor in self._zone:
            return region
        self._cursor = self._zone.start
        return self.place(name, array)


class AddressSpace:
    """The regions of one launch, in the order in which it met them.

    `reach` gives the region at an address that is in none of them yet, or None. `neighbours` gives
    others that a stray address may have been meant for.
    """

    def __init__(
        self,
        regions: Iterable[Region],
        reach: Callable[[int], Region | None] = lambda address: None,
        neighbours: Callable[[int], Sequence[Region]] = lambda address: (),
    ) -> None:
        self.regions = list(regions)
        self._reach, self._neighbours = reach, neighbours
        self._lock = threading.Lock()
        self._marks: dict[int, written.Marks | None] = {}  # They must outlast the core's run.
        self._indices = {region.address: index for index, region in enumerate(self.regions)}

    def add(self, region: Region) -> int:
        index = self._indices.setdefault(region.address, len(self.regions))
        if index == len(self.regions):
            self.regions.append(region)
        return index

    def split(self, addresses: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The nearest region (-1 for none) and the byte offset of each address."""
        starts, sizes = np.array([(one.address, one.size) for one in self.regions], np.int64).T
        order = np.argsort(starts)
        borders = ((starts + sizes)[order[:-1]] + starts[order[1:]]) // 2
        signed = addresses.astype(np.int64)
        region = order[np.searchsorted(borders, signed, side="right")]
        offset = signed - starts[region]
        is_near = (signed > 1) & (offset > -NEAR) & (offset < sizes[region] + NEAR)
        return np.where(is_near, region, -1), offset

    def count_as_written(self) -> None:
        """What a launch that ran only in part has left unwritten is not the kernel's fault."""
        for region in self.regions:
            if region.size and region.array.flags.writeable:
                written.forget(region.bytes)

    def for_core(self) -> dict[str, Any]:
        regions = [self._described(index) for index in range(len(self.regions))]
        return {"regions": regions, "page_in": self._page_in}

    def _described(self, index: int) -> tuple[object, ...]:
        region = self.regions[index]
        if index not in self._marks:
            self._marks[index] = written.marks_of(region.bytes) if region.size else None
        marks, is_writable = self._marks[index], region.array.flags.writeable
        placed = (index, region.address, region.size, region.host)
        return (*placed, is_writable, marks and marks.for_core())

    def _page_in(self, address: int, size: int, writing: bool) -> object:
        """Called by the core's threads. Text is the message of a fault."""
        with self._lock:
            region = self._reach(address)
            if region and region.holds(address, size):
                index = self.add(region)
                if region.array.flags.writeable or not writing:
                    return self._described(index)
            access = f"a {'write' if writing else 'read'} of {size} bytes"
            return f"{access} at {self._miss(address, size)}".encode(errors="replace").decode()

    def _miss(self, address: int, size: int) -> str:
        region = min(
            [*self.regions, *self._neighbours(address)], key=lambda one: one.distance(address)
        )
        if region.distance(address) >= NEAR:
            is_host = DEVICE_ZONE.stop <= address < 2 * DEVICE_ZONE.stop
            hint = " (it looks like an address of the host)" if is_host else ""
            return f"address {address:#x} is outside every buffer{hint}"
        place = f"byte {address - region.address} of {region.name!r}"
        if isinstance(region, Freed):
            return f"{place} is to memory that was freed"
        if region.holds(address, size):
            return f"{place} is to a read-only array"
        return f"{place} is outside its {region.size} bytes"


class Freed(Region):
    """Stands where a region was, so that a late access can be named."""

    @classmethod
    def of(cls, region: Region) -> "Freed":
        freed = cls(region.name, np.empty(0, np.uint8), region.address)
        vars(freed).update(size=region.size)
        return freed
