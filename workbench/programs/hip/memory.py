"""The memory that a program has allocated or registered."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

import numpy as np

from workbench.emulator.address_space import DEVICE_ZONE
from workbench.emulator.device import Allocation
from workbench.programs.hip import gpu, host
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.properties import properties
from workbench.support.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.programs.hip.pools import Pool

Kind = Enum("Kind", "DEVICE PINNED MANAGED REGISTERED")
SHARED = (Kind.PINNED, Kind.MANAGED)


@dataclass(eq=False)
class Block:
    """Pinned and managed memory is mapped in both processes. Registered memory is the program's
    own, so the device has a copy, which is brought up to date around each launch."""

    allocation: Allocation
    kind: Kind
    number: int
    flags: int = 0
    pool: "Pool | None" = None

    @property
    def address(self) -> int:
        return self.allocation.address

    @property
    def size(self) -> int:
        return self.allocation.size


blocks: dict[int, Block] = {}  # by address: those that the program may free
_mirrors: set[Block] = set()
_numbers = itertools.count(1)


def create(size: int, kind: Kind = Kind.DEVICE, flags: int = 0, name: str = "") -> Block:
    """The block is not yet among `blocks`."""
    number, device = next(_numbers), gpu.emulation().device
    name = name or f"{kind.name.lower()} allocation {number}"
    require(size <= properties()["totalGlobalMem"], "OutOfMemory")
    try:
        if kind in SHARED:
            address, mapping = host.share(size)
            allocation = device.add(Allocation(name, np.frombuffer(mapping, np.uint8), address))
        else:
            allocation = device.allocate(size, name)
    except WorkbenchError as error:
        raise HipError("OutOfMemory", str(error)) from None
    return Block(allocation, kind, number, flags)


def allocate(size: int, kind: Kind = Kind.DEVICE, flags: int = 0) -> int:
    if not size:
        return 0
    block = create(size, kind, flags)
    blocks[block.address] = block
    return block.address


def register(address: int, size: int, flags: int) -> None:
    host.check_end(address, size)
    number = next(_numbers)
    mirror = Allocation(f"registered memory {number}", np.empty(size, np.uint8), address)
    require(not find(address), "HostMemoryAlreadyRegistered")
    host.read_rows(address, size, 1, 0, mirror.array)
    try:
        gpu.emulation().device.add(mirror)
    except WorkbenchError:
        raise HipError("HostMemoryAlreadyRegistered") from None
    blocks[address] = Block(mirror, Kind.REGISTERED, number, flags)
    _mirrors.add(blocks[address])


def release(block: Block) -> None:
    blocks.pop(block.address, None)
    _mirrors.discard(block)
    gpu.emulation().device.free(block.allocation)
    if block.kind in SHARED:
        host.order(host.Order.UNMAP, block.address, block.size)
    if block.pool:
        block.pool.used -= block.size


def find(address: int) -> Block | None:
    """The block that holds an address. A module's variables lie in one that cannot be freed."""
    allocation = gpu.emulation().device.find(address)
    if allocation is None:
        return None
    kind = Kind.DEVICE if allocation.address in DEVICE_ZONE else Kind.MANAGED
    return blocks.get(allocation.address) or Block(allocation, kind, 0)


def holding(address: int, size: int = 1) -> Block:
    block = find(address)
    if block is None or not block.allocation.holds(address, size):
        raise HipError("InvalidValue")
    return block


@contextlib.contextmanager
def mirrored() -> Iterator[None]:
    before = {}
    for block in _mirrors:
        host.read_rows(block.address, block.size, 1, 0, block.allocation.array)
        before[block] = block.allocation.array.copy()
    try:
        yield
    finally:
        for block, old in before.items():
            new = block.allocation.array
            if (changed := new != old).any():
                first, end = int(changed.argmax()), len(new) - int(changed[::-1].argmax())
                host.write_rows(block.address + first, end - first, 1, 0, new[first:end])


def _release_all() -> None:
    for block in list(blocks.values()):
        release(block)


gpu.resets.append(_release_all)
