"""gfx942 (CDNA3) and gfx950 (CDNA4).

Sources: AMD's instruction set manuals, and LLVM's AMDGPU backend for the scalar registers.
"""

from dataclasses import replace

from workbench.targets.banks import BankRule, Banks, quads, runs
from workbench.targets.traits import KIB, Counter, Feature, InstructionSet, Target

_WAVE = 64
_MISALIGNED_CYCLES = 64
_EIGHTS = quads((0, 20), (4, 16), (8, 28), (12, 24))
_SIXTEENS = quads((0, 12, 20, 24), (4, 8, 16, 28))
_WRITES = {
    1: BankRule(runs(32, _WAVE), 32),
    2: BankRule(runs(16, _WAVE), 32, 8, _MISALIGNED_CYCLES),
    3: BankRule(runs(8, _WAVE), 32, 16, _MISALIGNED_CYCLES),
    4: BankRule(runs(8, _WAVE), 32, 16, _MISALIGNED_CYCLES),
}
_CDNA3_READS = {
    1: BankRule(runs(32, _WAVE), 32),
    2: BankRule(runs(16, _WAVE), 32, 8, _MISALIGNED_CYCLES),
    3: BankRule(_EIGHTS, 32, 16, _MISALIGNED_CYCLES),
    4: BankRule(_EIGHTS, 32, 16, _MISALIGNED_CYCLES),
}
_CDNA4_READS = {
    1: BankRule(runs(64, _WAVE), 64),
    2: BankRule(runs(32, _WAVE), 64, 8, _MISALIGNED_CYCLES),
    3: BankRule(_EIGHTS, 32, 16, _MISALIGNED_CYCLES),
    4: BankRule(_SIXTEENS, 64, 16, _MISALIGNED_CYCLES),
}
_SHARED = Feature.MFMA | Feature.FP8_MATRIX | Feature.ORDERED_COPIES | Feature.ACCUMULATOR_REGISTERS

GFX942 = Target(
    name="gfx942",
    vendor="amd",
    backend="hip",
    compiler="clang",
    devices=("MI300X",),
    features=_SHARED | Feature.XF32_MATRIX | Feature.FNUZ_FP8,
    instruction_set=InstructionSet(
        machine=0x4C,
        encoding="gfx9",
        counters={
            "ds": Counter("s_waitcnt lgkmcnt({})", 15),
            "scalar": Counter("s_waitcnt lgkmcnt({})", 0),
            "load": Counter("s_waitcnt vmcnt({})", 63),
        },
        banks=Banks(_CDNA3_READS, _WRITES),
        memory_model="sc_bits",
        preload_prologue_bytes=256,
    ),
    wave_size=_WAVE,
    waves_per_simd=8,
    vgprs_per_simd=512,
    vgprs_per_lane=512,
    vgpr_granule=8,
    sgprs_per_simd=800,
    lds_bytes=64 * KIB,
    lds_granule=512,
    lds_banks=32,
    matrix_shapes=((32, 32, 16), (16, 16, 32)),  # Here each is two instructions of half the depth.
    copy_lane_bytes=4,
    # Packed f32 arithmetic cannot overlap an MFMA, so scalar code is better left scalar.
    pipeline_flags=("-fno-slp-vectorize",),
)

GFX950 = replace(
    GFX942,
    name="gfx950",
    devices=("MI355X", "MI350X"),
    features=_SHARED
    | Feature.DEEP_MATRIX
    | Feature.SCALED_CONVERSIONS
    | Feature.TRANSPOSING_LOADS
    | Feature.LANE_SWAPS,
    instruction_set=replace(GFX942.isa, machine=0x4F, banks=Banks(_CDNA4_READS, _WRITES)),
    lds_bytes=160 * KIB,
    lds_granule=1280,
    lds_banks=64,
    copy_lane_bytes=16,
)
