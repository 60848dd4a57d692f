"""Calls that allocate and free memory, and that describe a pointer."""

from typing import Any

from workbench.programs.hip import errors, header, memory, pools, streams
from workbench.programs.hip.calls import call, query
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.memory import Block, Kind
from workbench.programs.hip.ordering import ordering
from workbench.programs.hip.properties import properties

PITCH_ALIGNMENT = 256
COHERENCE = header.constants["hipHostMallocCoherent"] | header.constants["hipHostMallocNonCoherent"]
MEMORY_TYPES = {
    kind: header.constants[f"hipMemoryType{name}"]
    for kind, name in zip(Kind, ("Device", "Host", "Managed", "Host"), strict=True)
}


def _allocate(result: Pointer, size: int, kind: Kind, flags: int) -> None:
    result.set(0)
    streams.forbid_in_capture()
    result.set(memory.allocate(size, kind, flags))


@call("hipExtMallocWithFlags")
def hipMalloc(result: Pointer, size: int, flags: int = 0) -> None:
    require(flags <= 4)
    _allocate(result, size, Kind.DEVICE, flags)


@call("hipMemAllocPitch")
def hipMallocPitch(
    result: Pointer, pitch: Pointer, width: int, height: int, element: int = 4
) -> None:
    require(element in (4, 8, 16))
    pitch.set(_pitch(width))
    hipMalloc(result, _pitch(width) * height)


@call()
def hipMalloc3D(result: Pointer, extent: Any) -> None:
    require(result)
    streams.forbid_in_capture()
    pitch = _pitch(extent.width)
    address = memory.allocate(pitch * extent.height * extent.depth)
    result.set((address, pitch, extent.width, extent.height))


def _pitch(width: int) -> int:
    return -(-width // PITCH_ALIGNMENT) * PITCH_ALIGNMENT


@call("hipHostAlloc", "hipMallocHost", "hipMemAllocHost")
def hipHostMalloc(result: Pointer, size: int, flags: int = 0) -> None:
    require(flags & COHERENCE != COHERENCE)
    _allocate(result, size, Kind.PINNED, flags)


@call()
def hipMallocManaged(result: Pointer, size: int, flags: int) -> None:
    require(size and flags in (1, 2))  # attached to all streams, or to the host
    _allocate(result, size, Kind.MANAGED, flags)


@call("hipHostFree", "hipFreeHost")
def hipFree(address: int) -> None:
    streams.forbid_in_capture()
    if address:
        ordering.wait_for_all()
        pools.free(address)


@call()
def hipHostRegister(address: int, size: int, flags: int) -> None:
    require(address and size and flags < 16)
    streams.forbid_in_capture()
    memory.register(address, size, flags)


@call()
def hipHostUnregister(address: int) -> None:
    require(address)
    block = memory.blocks.get(address)
    if block is None or block.kind != Kind.REGISTERED:
        raise HipError("HostMemoryNotRegistered")
    ordering.wait_for_all()
    memory.release(block)


@query()
def hipHostGetDevicePointer(result: Pointer, address: int, flags: int) -> None:
    require(not flags and memory.holding(address).kind != Kind.DEVICE)
    result.set(address)


@query()
def hipHostGetFlags(flags: Pointer, address: int) -> None:
    flags.set(memory.holding(address).flags)


@query()
def hipMemGetInfo(free: Pointer, total: Pointer) -> None:
    used = sum(block.size for block in memory.blocks.values() if block.kind == Kind.DEVICE)
    free.set_if_given(properties()["totalGlobalMem"] - used)
    total.set_if_given(properties()["totalGlobalMem"])


@query()
def hipMemGetAddressRange(start: Pointer, size: Pointer, address: int) -> None:
    if not (block := memory.find(address)):
        raise HipError("NotFound")
    start.set_if_given(block.address)
    size.set_if_given(block.size)


@query()
def hipMemPtrGetInfo(address: int, size: Pointer) -> None:
    size.set(memory.holding(address).size if address else 0)


@query()
def hipPointerGetAttributes(result: Pointer, address: int) -> None:
    if block := memory.find(address):
        result.set_fields(
            type=MEMORY_TYPES[block.kind],
            devicePointer=address,
            hostPointer=0 if block.kind == Kind.DEVICE else address,
            isManaged=block.kind == Kind.MANAGED,
            allocationFlags=block.flags,
        )
    else:
        result.set_fields(device=header.constants["hipInvalidDeviceId"])


@query()
def hipPointerGetAttribute(result: int, attribute: int, address: int) -> None:
    name = errors.name_of(attribute, "hipPointer_attribute") or ""
    require(name)
    block, name = memory.holding(address), name.removeprefix("HIP_POINTER_ATTRIBUTE_")
    require(name != "HOST_POINTER" or block.kind != Kind.DEVICE)
    known = _pointer_attributes(block, address)
    require(name in known, "NotSupported", f"it lacks the attribute {name}")
    kind, value = known[name]
    Pointer.to(kind, result).set(value)


@query()
def hipDrvPointerGetAttributes(
    count: int, attributes: Pointer, results: Pointer, address: int
) -> None:
    require(count)
    for attribute, result in zip(attributes.items(count), results.items(count), strict=True):
        hipPointerGetAttribute(result, attribute, address)


def _pointer_attributes(block: Block, address: int) -> dict[str, tuple[str, int]]:
    return {
        "MEMORY_TYPE": ("unsigned", MEMORY_TYPES[block.kind]),
        "DEVICE_POINTER": ("hipDeviceptr_t", address),
        "HOST_POINTER": ("hipDeviceptr_t", address),
        "BUFFER_ID": ("unsigned", block.number),
        "IS_MANAGED": ("unsigned char", block.kind == Kind.MANAGED),
        "DEVICE_ORDINAL": ("int", 0),
        "RANGE_START_ADDR": ("hipDeviceptr_t", block.address),
        "RANGE_SIZE": ("size_t", block.size),
        "MAPPED": ("unsigned char", True),
    }


# Managed memory has one place here, so advice on where to keep it has nothing to change.
@call("hipMemAdvise_v2", "hipMemPrefetchAsync", "hipMemPrefetchAsync_v2")
def hipMemAdvise(address: int, size: int, *advice: object) -> None:
    require(address and size)
    if memory.find(address):
        memory.holding(address, size)


@call()
def hipStreamAttachMemAsync(stream: int, address: int, size: int, flags: int) -> None:
    streams.find(stream)
    memory.holding(address, size)
