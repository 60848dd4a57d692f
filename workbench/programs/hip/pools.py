"""Allocation in a stream's order: from pools, and in graphs."""

import weakref
from dataclasses import dataclass, field

from workbench.programs.hip import errors, gpu, header, memory, streams
from workbench.programs.hip.calls import call
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Operation
from workbench.programs.hip.host import Pointer

ON_DEVICE = header.constants["hipMemLocationTypeDevice"]


@dataclass(eq=False)
class Pool:
    """It reuses nothing, so that a late access faults, and so it reserves just what is used."""

    limit: int = 0
    used: int = 0
    most_used: int = 0
    settings: dict[str, int] = field(default_factory=dict)


class Allocate(Operation):
    """A graph's allocation keeps its address, for as long as any graph has the node."""

    kind = "MemAlloc"

    def __init__(self, size: int) -> None:
        self.block = memory.create(size)
        _of_graphs[self.block.address] = self
        weakref.finalize(self, _release_if_freed, self.block).atexit = False

    def run(self) -> None:
        memory.blocks[self.block.address] = self.block


@dataclass(frozen=True)
class Free(Operation):
    kind = "MemFree"
    address: int

    def run(self) -> None:
        free(self.address)


_pools = gpu.Handles[Pool]()
DEFAULT = _pools.add(Pool())
_current = [DEFAULT]
_of_graphs = weakref.WeakValueDictionary[int, Allocate]()


def _release_if_freed(block: memory.Block) -> None:
    if block.address not in memory.blocks and memory.find(block.address):
        memory.release(block)


def free(address: int) -> None:
    block = memory.blocks.get(address)
    if block is None or block.kind == memory.Kind.REGISTERED:
        raise HipError("InvalidValue", f"no live allocation starts at {address:#x}")
    if address in _of_graphs:
        del memory.blocks[address]
    else:
        memory.release(block)


@call()
def hipMallocFromPoolAsync(result: Pointer, size: int, pool_handle: int, stream: int) -> None:
    pool = _pools[pool_handle]
    result.set(0)
    if streams.for_work(stream).capture and size:
        streams.submit(stream, operation := Allocate(size))
        result.set(operation.block.address)
    elif size:
        require(not pool.limit or pool.used + size <= pool.limit, "OutOfMemory")
        block = memory.blocks[memory.allocate(size)]
        block.pool, pool.used = pool, pool.used + size
        pool.most_used = max(pool.most_used, pool.used)
        result.set(block.address)


@call()
def hipMallocAsync(result: Pointer, size: int, stream: int) -> None:
    hipMallocFromPoolAsync(result, size, _current[0], stream)


@call()
def hipFreeAsync(address: int, stream: int) -> None:
    require(address in _of_graphs or not streams.for_work(stream).capture)
    if address:
        streams.submit(stream, Free(address))


@call()
def hipMemPoolCreate(result: Pointer, properties: Pointer) -> None:
    given = properties.get()
    require(result and given.allocType == header.constants["hipMemAllocationTypePinned"])
    require((given.location.type, given.location.id) == (ON_DEVICE, 0))
    result.set(_pools.add(Pool(given.maxSize)))


@call()
def hipMemPoolDestroy(pool: int) -> None:
    require(pool != DEFAULT)
    _pools.remove(pool)
    if _current[0] == pool:
        _current[0] = DEFAULT


@call("hipMemPoolSetAccess")
def hipMemPoolTrimTo(pool: int, *rest: int) -> None:
    require(pool in _pools)


def _attribute(number: int, address: int) -> tuple[str, Pointer]:
    name = errors.name_of(number, "hipMemPoolAttr")
    if name is None:
        raise HipError("InvalidValue")
    return name, Pointer.to("int" if "Reuse" in name else "uint64_t", address)


@call()
def hipMemPoolGetAttribute(handle: int, attribute: int, address: int) -> None:
    pool, (name, value) = _pools[handle], _attribute(attribute, address)
    counts = {"Current": pool.used, "High": pool.most_used}
    value.set(counts.get(name.rpartition("Mem")[2], pool.settings.get(name, "Reuse" in name)))


@call()
def hipMemPoolSetAttribute(handle: int, attribute: int, address: int) -> None:
    pool, (name, value) = _pools[handle], _attribute(attribute, address)
    require(not name.endswith("Current"))
    if name.endswith("High"):
        require(value.get() == 0)
        pool.most_used = 0
    else:
        pool.settings[name] = value.get()


@call()
def hipDeviceGetDefaultMemPool(result: Pointer, ordinal: int) -> None:
    require(ordinal == 0, "InvalidDevice")
    result.set(DEFAULT)


@call()
def hipDeviceGetMemPool(result: Pointer, ordinal: int) -> None:
    require(ordinal == 0)
    result.set(_current[0])


@call()
def hipDeviceSetMemPool(ordinal: int, pool: int) -> None:
    require(ordinal == 0 and pool in _pools)
    _current[0] = pool
