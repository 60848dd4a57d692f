"""What the emulated GPU says of itself."""

import functools
import os
from typing import Any, NamedTuple

from workbench.programs.hip import gpu, header

GIB = 1 << 30
LARGEST_INT = 2**31 - 1


class Board(NamedTuple):
    """From AMD's data sheets. The memory's clock is a quarter of its data rate, as HIP gives it."""

    memory_gib: int
    memory_khz: int
    memory_bits: int
    has_features: bool  # whether its target's name carries sramecc and xnack


BOARDS = {
    "MI300X": Board(192, 1_300_000, 8192, True),
    "MI355X": Board(288, 2_000_000, 8192, True),
    "MI455X": Board(432, 0, 0, False),
}
TRUE = """canMapHostMemory canUseHostPointerForRegisteredMem concurrentKernels
concurrentManagedAccess cooperativeLaunch deviceOverlap globalL1CacheSupported hostRegisterSupported
localL1CacheSupported managedMemory memoryPoolsSupported streamPrioritiesSupported unifiedAddressing
"""
ABSENT_FROM_ARCH = (
    "hasFunnelShift",
    "hasSyncThreadsExt",
    "hasSurfaceFuncs",
    "hasDynamicParallelism",
)
# An attribute is the property of its name, in any case, but for these.
RENAMED = {
    "ComputeCapabilityMajor": "major",
    "ComputeCapabilityMinor": "minor",
    "KernelExecTimeout": "kernelExecTimeoutEnabled",
    "MaxPitch": "memPitch",
    "MaxRegistersPerBlock": "regsPerBlock",
    "MaxRegistersPerMultiprocessor": "regsPerMultiprocessor",
    "MaxSharedMemoryPerBlock": "sharedMemPerBlock",
    "PhysicalMultiProcessorCount": "multiProcessorCount",
    "TotalConstantMemory": "totalConstMem",
}


def has_xnack() -> bool:
    return os.environ.get("HSA_XNACK") == "1"


@functools.cache
def properties() -> dict[str, Any]:
    """By the names of hipDeviceProp_t. What the emulator lacks, such as textures, is zero."""
    model, target = gpu.model(), gpu.model().target
    board = BOARDS[model.name]
    number = target.name.removeprefix("gfx")
    features = f":sramecc+:xnack{'+' if has_xnack() else '-'}" if board.has_features else ""
    lanes = target.waves_per_simd * target.simds_per_cu * target.wave_size
    registers = target.vgprs_per_simd * target.simds_per_cu * target.wave_size
    arch = header.types["hipDeviceArch_t"]
    return dict.fromkeys(TRUE.split(), 1) | {
        "name": f"AMD Instinct {model.name} (emulated)".encode(),
        "uuid": (b"fmha-workbench-0",),
        "gcnArchName": (target.name + features).encode(),
        "gcnArch": int(number),
        "major": int(number[:-2]),
        "minor": int(number[-2]),
        "arch": arch(**{name: name not in ABSENT_FROM_ARCH for name, *_ in arch._fields_}),
        "multiProcessorCount": model.compute_units,
        "clockRate": int(model["peak_mhz"] * 1000),
        "clockInstructionRate": 1_000_000,
        "warpSize": target.wave_size,
        "maxThreadsPerBlock": target.max_block,
        "maxThreadsDim": (target.max_block,) * 3,
        "maxGridSize": (LARGEST_INT, 65536, 65536),
        "maxThreadsPerMultiProcessor": lanes,
        "maxBlocksPerMultiProcessor": lanes // target.max_block,
        "regsPerBlock": registers,
        "regsPerMultiprocessor": registers,
        "sharedMemPerBlock": target.lds_bytes,
        "sharedMemPerBlockOptin": target.lds_bytes,
        "sharedMemPerMultiprocessor": target.lds_bytes,
        "maxSharedMemoryPerMultiProcessor": target.lds_bytes,
        "totalGlobalMem": board.memory_gib * GIB,
        "totalConstMem": LARGEST_INT,
        "memPitch": LARGEST_INT,
        "memoryClockRate": board.memory_khz,
        "memoryBusWidth": board.memory_bits,
        "l2CacheSize": int(model["l2_bytes_per_die"]),
        "textureAlignment": 256,
        "texturePitchAlignment": 256,
        "asyncEngineCount": 1,
    }


@functools.cache
def attributes() -> dict[int, int]:
    values: dict[str, Any] = properties() | {
        "WallClockRate": 100_000,
        "NumberOfXccs": int(gpu.model()["dies"]),
        "MaxAvailableVgprsPerThread": gpu.model().target.vgprs_per_simd,
        "FineGrainSupport": 1,
    }
    values |= {name: values.get(field, 0) for name, field in RENAMED.items()}
    for index, axis in enumerate("XYZ"):
        values[f"MaxBlockDim{axis}"] = values["maxThreadsDim"][index]
        values[f"MaxGridDim{axis}"] = values["maxGridSize"][index]
    numbers = {name.lower(): value for name, value in values.items() if isinstance(value, int)}
    return {
        number: min(numbers.get(name.removeprefix("hipDeviceAttribute").lower(), 0), LARGEST_INT)
        for name, number in header.enums["hipDeviceAttribute_t"].items()
    }
