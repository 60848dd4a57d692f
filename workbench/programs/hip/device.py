"""Calls that choose, describe and reset the device. There is one, with one context."""

from workbench.programs.hip import gpu, header, streams
from workbench.programs.hip.calls import call, query
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.ordering import ordering
from workbench.programs.hip.properties import attributes, properties

BUS_ID = "0000:00:00.0"
CONTEXT = 1 << 43
# Programs read back what they set, but none of these changes what a kernel computes.
DEFAULTS = {
    "flags": 0,
    header.constants["hipLimitStackSize"]: 1024,
    header.constants["hipLimitPrintfFifoSize"]: 4 << 20,
    header.constants["hipLimitMallocHeapSize"]: 8 << 20,
}
_settings = dict(DEFAULTS)
gpu.resets.append(lambda: _settings.update(DEFAULTS))


@query("hipDevicePrimaryCtxRelease")
def hipSetDevice(ordinal: int) -> None:
    require(ordinal == 0, "InvalidDevice")


@query()
def hipGetDeviceCount(count: Pointer) -> None:
    count.set(1)


@query("hipCtxGetDevice")
def hipGetDevice(ordinal: Pointer) -> None:
    ordinal.set(0)


@query()
def hipDeviceGet(result: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    result.set(ordinal)


@query("hipChooseDeviceR0600", "hipChooseDeviceR0000")
def hipChooseDevice(ordinal: Pointer, wishes: Pointer) -> None:
    require(wishes)
    ordinal.set(0)


@query("hipGetDevicePropertiesR0600", "hipGetDevicePropertiesR0000")
def hipGetDeviceProperties(result: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    result.set_fields(
        **{name: value for name, value in properties().items() if hasattr(result.type, name)}
    )


# Programs from before HIP 6 use the plain names.
for _name in ("hipChooseDevice", "hipGetDeviceProperties"):
    header.prototypes[_name] = header.prototypes[f"{_name}R0000"]


@query()
def hipDeviceGetAttribute(value: Pointer, attribute: int, ordinal: int) -> None:
    hipSetDevice(ordinal)
    require(attribute in attributes(), reason=f"the emulated GPU lacks attribute {attribute}")
    value.set(attributes()[attribute])


@query()
def hipDeviceComputeCapability(major: Pointer, minor: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    major.set(properties()["major"])
    minor.set(properties()["minor"])


@query()
def hipDeviceGetName(name: Pointer, room: int, ordinal: int) -> None:
    hipSetDevice(ordinal)
    name.set_text(properties()["name"].decode(), room)


@query()
def hipDeviceGetUuid(uuid: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    uuid.set(properties()["uuid"])


@query()
def hipDeviceGetPCIBusId(result: Pointer, room: int, ordinal: int) -> None:
    hipSetDevice(ordinal)
    result.set_text(BUS_ID, room)
    require(room > len(BUS_ID))


@query()
def hipDeviceGetByPCIBusId(ordinal: Pointer, bus_id: Pointer) -> None:
    require(bus_id.text() in (BUS_ID, BUS_ID.removesuffix(".0")))
    ordinal.set(0)


@query()
def hipDeviceTotalMem(size: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    size.set(properties()["totalGlobalMem"])


@query()
def hipDeviceGetLimit(value: Pointer, limit: int) -> None:
    require(limit in _settings, "UnsupportedLimit")
    value.set(_settings[limit])


@query()
def hipDeviceSetLimit(limit: int, value: int) -> None:
    require(limit in _settings, "UnsupportedLimit")
    _settings[limit] = value


@query()
def hipGetDeviceFlags(flags: Pointer) -> None:
    flags.set(_settings["flags"])


@query()
def hipSetDeviceFlags(flags: int) -> None:
    schedule = flags & 7
    require(flags < 32 and schedule.bit_count() <= 1)
    _settings["flags"] = schedule


# On AMD's GPUs, neither the cache's share nor the width of a bank can be set.
@query("hipDeviceSetSharedMemConfig")
def hipDeviceSetCacheConfig(choice: int) -> None:
    require(0 <= choice <= 3)


@query()
def hipDeviceGetCacheConfig(choice: Pointer) -> None:
    choice.set(header.constants["hipFuncCachePreferNone"])


@query()
def hipDeviceGetSharedMemConfig(choice: Pointer) -> None:
    choice.set(header.constants["hipSharedMemBankSizeFourByte"])


@query()
def hipDeviceCanAccessPeer(answer: Pointer, ordinal: int, peer: int) -> None:
    require(ordinal == peer == 0, "InvalidDevice")
    answer.set(0)


@query("hipDeviceDisablePeerAccess")
def hipDeviceEnablePeerAccess(peer: int, flags: int = 0) -> None:
    raise HipError("InvalidDevice")


@call("hipCtxSynchronize")
def hipDeviceSynchronize() -> None:
    streams.spoil(list(streams.captures), "StreamCaptureUnsupported")
    ordering.wait_for_all()


@query()
def hipDeviceReset() -> None:
    gpu.state.fault = None
    for reset in gpu.resets:
        reset()


@query("hipCtxPopCurrent")
def hipCtxGetCurrent(context: Pointer) -> None:
    context.set_if_given(CONTEXT)


@query()
def hipDevicePrimaryCtxRetain(context: Pointer, ordinal: int) -> None:
    hipSetDevice(ordinal)
    context.set(CONTEXT)


@query()
def hipCtxCreate(context: Pointer, flags: int, ordinal: int) -> None:
    hipDevicePrimaryCtxRetain(context, ordinal)


@query("hipCtxPushCurrent", "hipCtxDestroy")
def hipCtxSetCurrent(context: int) -> None:
    require(context in (0, CONTEXT), "InvalidContext")


@query()
def hipDevicePrimaryCtxGetState(ordinal: int, flags: Pointer, is_active: Pointer) -> None:
    hipSetDevice(ordinal)
    flags.set_if_given(_settings["flags"])
    is_active.set_if_given(1)
