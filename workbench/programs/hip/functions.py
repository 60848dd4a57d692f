"""Calls that describe a kernel: its attributes and its occupancy."""

from workbench.programs.hip import errors, gpu, host, modules
from workbench.programs.hip.calls import call, query
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.properties import properties

FIELDS = {
    "MAX_THREADS_PER_BLOCK": "maxThreadsPerBlock",
    "SHARED_SIZE_BYTES": "sharedSizeBytes",
    "CONST_SIZE_BYTES": "constSizeBytes",
    "LOCAL_SIZE_BYTES": "localSizeBytes",
    "NUM_REGS": "numRegs",
    "PTX_VERSION": "ptxVersion",
    "BINARY_VERSION": "binaryVersion",
    "CACHE_MODE_CA": "cacheModeCA",
    "MAX_DYNAMIC_SHARED_SIZE_BYTES": "maxDynamicSharedSizeBytes",
    "PREFERRED_SHARED_MEMORY_CARVEOUT": "preferredShmemCarveout",
}


def _attributes(function: int) -> dict[str, int]:
    info = modules.function(function).kernel.info
    version = 10 * properties()["major"] + properties()["minor"]
    return {
        "maxThreadsPerBlock": info.max_block,
        "sharedSizeBytes": info.lds_bytes,
        "localSizeBytes": info.scratch_bytes,
        "numRegs": info.vgprs,
        "ptxVersion": version,
        "binaryVersion": version,
        "maxDynamicSharedSizeBytes": gpu.model().target.lds_bytes - info.lds_bytes,
    }


@call()
def hipFuncGetAttributes(result: Pointer, function: int) -> None:
    result.set_fields(**_attributes(function))


@call()
def hipFuncGetAttribute(value: Pointer, attribute: int, function: int) -> None:
    require(function in modules.functions, "InvalidHandle")
    if not (name := errors.name_of(attribute, "hipFunction_attribute")):
        raise HipError("InvalidValue")
    value.set(_attributes(function).get(FIELDS[name.removeprefix("HIP_FUNC_ATTRIBUTE_")], 0))


@call()
def hipFuncSetAttribute(function: int, attribute: int, value: int) -> None:
    """On AMD's GPUs a kernel may have all of LDS without asking."""
    allowed = {
        "MaxDynamicSharedMemorySize": range(_attributes(function)["maxDynamicSharedSizeBytes"] + 1),
        "PreferredSharedMemoryCarveout": range(-1, 101),
    }
    name = errors.name_of(attribute, "hipFuncAttribute") or ""
    require(value in allowed.get(name.removeprefix("hipFuncAttribute"), ()))


@call("hipFuncSetSharedMemConfig")
def hipFuncSetCacheConfig(function: int, choice: int) -> None:
    modules.function(function)
    require(0 <= choice <= 3)


@query("hipKernelNameRefByPtr")
def hipKernelNameRef(function: int, stream: int = 0) -> int:
    try:
        return host.text(modules.function(function).kernel.name)
    except HipError:
        return 0


def resident(function: int, lanes: int, lds: int) -> int:
    """The workgroups that one compute unit holds."""
    kernel = modules.function(function).kernel
    if lanes > kernel.code.target.max_block:
        return 0
    return kernel.code.occupancy(kernel.info, lanes, lds).workgroups


@call(
    "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def hipOccupancyMaxActiveBlocksPerMultiprocessor(
    result: Pointer, function: int, lanes: int, lds: int, flags: int = 0
) -> None:
    require(lanes > 0 and flags <= 1)
    result.set(resident(function, lanes, lds))


@call("hipModuleOccupancyMaxPotentialBlockSize", "hipModuleOccupancyMaxPotentialBlockSizeWithFlags")
def hipOccupancyMaxPotentialBlockSize(
    grid: Pointer, block: Pointer, function: int, lds: int, limit: int, flags: int = 0
) -> None:
    """The largest workgroup that fits, as in HIP, and the grid of them that fills the device."""
    info = modules.function(function).kernel.info
    most = min(limit if limit > 0 else info.max_block, info.max_block)
    sizes = [most, *range(most // info.wave_size * info.wave_size, 0, -info.wave_size)]
    lanes = next((size for size in sizes if resident(function, size, 0)), most)
    grid.set(resident(function, lanes, lds) * gpu.model().compute_units)
    block.set(lanes)
