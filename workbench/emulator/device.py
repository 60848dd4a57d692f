"""One emulated GPU's memory and modules, which last from launch to launch."""

import bisect
import os
import threading
from collections import deque
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.emulator import written
from workbench.emulator.address_space import DEVICE_ZONE, Freed, Placer, Region
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject

Allocation = Region

FREED_REMEMBERED = 1024
_address = attrgetter("address")


@dataclass(frozen=True)
class Module:
    """A loaded code object. Its variables lie in `image`."""

    code: CodeObject
    image: Allocation

    def variable(self, name: str) -> tuple[int, int]:
        """The address and the size of a device variable."""
        if name not in self.code.symbols:
            raise WorkbenchError(f"the module has no variable {name!r}")
        return self.image.address + self.code.symbols[name], self.code.symbol_sizes[name]


class Device:
    """An address is used again only after millions of others, so a stale pointer faults."""

    def __init__(self) -> None:
        self._allocations: list[Allocation] = []  # by address
        self._freed: deque[Freed] = deque(maxlen=FREED_REMEMBERED)
        self._modules: dict[CodeObject, Module] = {}
        self._placer = Placer(DEVICE_ZONE)
        self._lock = threading.RLock()

    def allocate(self, size: int, name: str) -> Allocation:
        """New bytes, which count as unwritten. Tell `written.stored` what the host puts there."""
        if not 0 <= size <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise WorkbenchError(f"{name} needs {size} bytes, which this machine's memory lacks")
        memory = np.empty(size, np.uint8)
        written.leave_unwritten(memory, memory)
        return self.adopt(memory, name)

    def adopt(self, array: NDArray[Any], name: str, at_host_address: bool = False) -> Allocation:
        """Maps the caller's own memory, with no copy."""
        if at_host_address:
            return self.add(Region(name, array, Region(name, array).host))
        with self._lock:
            while self._overlapping(region := self._placer.place(name, array)):
                pass
            return self.add(region)

    def add(self, region: Region) -> Allocation:
        """Maps a region at the address that it has."""
        with self._lock:
            if other := self._overlapping(region):
                raise WorkbenchError(f"{region.name!r} overlaps {other.name!r} in device memory")
            bisect.insort(self._allocations, region, key=_address)
        return region

    def free(self, allocation: Allocation) -> None:
        with self._lock:
            index = bisect.bisect_left(self._allocations, allocation.address, key=_address)
            if self._allocations[index : index + 1] != [allocation]:
                raise WorkbenchError(f"{allocation.name!r} is not allocated")
            del self._allocations[index]
            self._freed.append(Freed.of(allocation))

    def find(self, address: int) -> Allocation | None:
        """The allocation that holds this address, or that is empty and starts there."""
        with self._lock:
            index = bisect.bisect_right(self._allocations, address, key=_address)
            below = self._allocations[index - 1] if index else None
        return below if below and address - below.address < max(below.size, 1) else None

    def neighbours(self, address: int) -> list[Region]:
        """The allocations on either side of an address, and those freed lately."""
        with self._lock:
            index = bisect.bisect_right(self._allocations, address, key=_address)
            return [*self._allocations[max(index - 1, 0) : index + 1], *reversed(self._freed)]

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        """The bytes at a device address, to read or write in place."""
        allocation = self.find(address)
        if allocation is None or not allocation.holds(address, size):
            raise WorkbenchError(f"no allocation holds {size} bytes at {address:#x}")
        start = address - allocation.address
        return allocation.bytes[start : start + size]

    def load(self, code: CodeObject) -> Module:
        """A code object that is loaded already keeps its module, and so its variables."""
        with self._lock:
            if code not in self._modules:
                image = self.adopt(np.empty(len(code.image(0)), np.uint8), "code object")
                image.array[:] = np.frombuffer(code.image(image.address), np.uint8)
                self._modules[code] = Module(code, image)
            return self._modules[code]

    def restore(self, module: Module) -> None:
        """Takes a module whose image is mapped already."""
        self._modules[module.code] = module

    def unload(self, module: Module) -> None:
        with self._lock:
            self.free(module.image)
            del self._modules[module.code]

    def _overlapping(self, region: Region) -> Allocation | None:
        end = region.address + max(region.size, 1)
        index = bisect.bisect_left(self._allocations, end, key=_address)
        last = self._allocations[index - 1] if index else None
        return last if last and last.address + max(last.size, 1) > region.address else None
