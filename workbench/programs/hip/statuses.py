"""Calls about errors, and about the library itself."""

from workbench.programs.hip import errors, gpu, header, host
from workbench.programs.hip.calls import query, this_thread
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer

VERSION = 70_100_000  # 7.1.0, as in kernels/compat
RENAMED_IN_HIP_6 = ("hipGetDeviceProperties", "hipChooseDevice")


@query()
def hipInit(flags: int) -> None:
    require(not flags)


@query("hipDriverGetVersion")
def hipRuntimeGetVersion(version: Pointer) -> None:
    version.set(VERSION)


@query()
def hipPeekAtLastError() -> int:
    return HipError(gpu.state.fault).status if gpu.state.fault else this_thread.last_error


@query("hipExtGetLastError")
def hipGetLastError() -> int:
    status, this_thread.last_error = hipPeekAtLastError(), 0
    return status


@query()
def hipGetErrorName(status: int) -> int:
    return host.text(errors.name_of(status) or "hipErrorUnknown")


@query()
def hipGetErrorString(status: int) -> int:
    return host.text(errors.meaning_of(status))


@query()
def hipDrvGetErrorName(status: int, name: Pointer) -> None:
    require(errors.name_of(status))
    name.set(hipGetErrorName(status))


@query()
def hipDrvGetErrorString(status: int, meaning: Pointer) -> None:
    require(errors.name_of(status))
    meaning.set(hipGetErrorString(status))


@query()
def hipGetProcAddress(
    symbol: Pointer, result: Pointer, version: int, flags: int, outcome: Pointer
) -> None:
    name = symbol.text()
    if name in RENAMED_IN_HIP_6 and version >= 600:
        name += "R0600"
    per_thread = host.look_up(f"{name}_spt") if flags & 2 else 0
    address = per_thread or (host.look_up(name) if "hip" in name else 0)
    result.set(address)
    found = "SUCCESS" if address else "SYMBOL_NOT_FOUND"
    outcome.set_if_given(header.constants[f"HIP_GET_PROC_ADDRESS_{found}"])
    require(address)


@query()
def hipGetDriverEntryPoint(symbol: Pointer, result: Pointer, flags: int, outcome: Pointer) -> None:
    hipGetProcAddress(symbol, result, VERSION, flags, outcome)
