"""gfx942 (CDNA3) and gfx950 (CDNA4).

Sources: AMD's instruction set manuals (for hazards, 4.5 and "Required Independent Instructions"),
and LLVM's AMDGPU backend for the scalar registers.
"""

from dataclasses import replace

from workbench.targets.banks import BankRule, Banks, quads, runs
from workbench.targets.hazards import VALU_USES, Hazards, MatrixWaits, Role, Rule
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

_LANE_USES = (Role.LANE_ACCESS_INPUT, Role.LANE_SWAP_INPUT)
_DOT_USES = (*VALU_USES, Role.MEMORY_SOURCE, Role.MATRIX_INPUT)
_RULES = (
    Rule("MFMA result to VALU", Role.MATRIX_RESULT, VALU_USES, "result"),
    Rule("MFMA result to memory", Role.MATRIX_RESULT, (Role.MEMORY_SOURCE,), "result"),
    Rule("MFMA result to MFMA A or B", Role.MATRIX_RESULT, (Role.MATRIX_FACTOR,), "as_factor"),
    Rule("MFMA result to MFMA C", Role.MATRIX_RESULT, (Role.MATRIX_ADDEND,), "as_addend"),
    Rule("MFMA's C overwritten", Role.MATRIX_ADDEND, (Role.VALU_RESULT,), "overwritten"),
    Rule("VALU result to MFMA", Role.VALU_RESULT, (Role.MATRIX_INPUT,), 2),
    Rule("dot product result", Role.DOT_RESULT, _DOT_USES, 3),
    Rule("VALU result to DPP", Role.VALU_RESULT, (Role.DPP_INPUT,), 2),
    Rule("VALU result to lane swap", Role.VALU_RESULT, (Role.LANE_SWAP_INPUT,), 2),
    Rule("VALU result to readlane", Role.VALU_RESULT, (Role.LANE_ACCESS_INPUT,), 1),
    Rule("trans result to VALU", Role.TRANS_RESULT, (Role.NON_TRANS_SOURCE,), 1),
    Rule("shifted result to VALU", Role.SHIFTED_RESULT, (Role.VALU_SOURCE,), 1),
    Rule("VALU's SGPR to memory", Role.VALU_SCALAR_RESULT, (Role.VMEM_SCALAR,), 5),
    Rule("VALU's SGPR to VALU", Role.VALU_SCALAR_RESULT, (Role.VALU_CONSTANT,), 2),
    Rule("VALU's SGPR to lane select", Role.VALU_SCALAR_RESULT, (Role.LANE_SELECT,), 4),
    Rule("VALU's VCC to div_fmas", Role.VALU_SCALAR_RESULT, (Role.DIVISION_FLAG,), 4),
    Rule("VALU's EXEC to DPP", Role.VALU_EXEC_RESULT, (Role.DPP_INPUT,), 5),
    Rule("VALU's EXEC to lanes", Role.VALU_EXEC_RESULT, (*_LANE_USES, Role.MATRIX_INPUT), 4),
    Rule("M0 to LDS address", Role.SALU_M0_RESULT, (Role.LDS_BASE,), 1),
    Rule("store data overwritten", Role.WIDE_STORE_DATA, (Role.VALU_RESULT,), 2),
)


def _hazards(later: int) -> Hazards:
    """A pass is one wait state. Most results come `later` ones after gfx942's."""

    def f32(passes: int) -> MatrixWaits:
        return MatrixWaits(passes, passes + 2, passes + 2, 0, as_f32_addend=passes)

    def narrow(passes: int) -> MatrixWaits:
        done, forwarded = passes + 3 + later, passes + 1 + later
        return MatrixWaits(passes, done, done, passes - 1, forwarded, forwarded)

    return Hazards(
        _RULES,
        matrix=(
            # A 4x4 op is too short to forward an accumulation.
            ({"size": 4, "inputs": "f32"}, f32(2)._replace(accumulated=2)),
            ({"size": 16, "inputs": "f32"}, f32(8)),
            ({"size": 32, "inputs": "f32"}, f32(16)),
            ({"size": 4}, MatrixWaits(2, 5, 5, 1, 3, 3 + later, accumulated=2)),
            ({"size": 16, "blocks": 4}, narrow(8)),
            ({"size": 32, "blocks": 2}, narrow(16)),
            ({"size": 16, "inputs": "mixed", "bits": 8}, narrow(8)),
            ({"size": 32, "inputs": "mixed", "bits": 8}, narrow(16)),
            ({"size": 16}, narrow(4)),
            ({"size": 32}, narrow(8)),
        ),
        no_op="s_nop 0",
        counts_only_vector=False,
        # Of two paths that join, LLVM can pad the longer and miss the shorter.
        overlooked_after="v_mfma_",
    )


_SHARED = Feature.MFMA | Feature.FP8_MATRIX | Feature.ORDERED_COPIES | Feature.ACCUMULATOR_REGISTERS

GFX942 = Target(
    name="gfx942",
    vendor="amd",
    backend="hip",
    compiler="clang",
    devices=("MI300X",),
    compute_units=304,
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
        hazards=_hazards(later=0),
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
    compute_units=256,
    features=_SHARED
    | Feature.DEEP_MATRIX
    | Feature.SCALED_CONVERSIONS
    | Feature.TRANSPOSING_LOADS
    | Feature.LANE_SWAPS,
    instruction_set=replace(
        GFX942.isa, machine=0x4F, banks=Banks(_CDNA4_READS, _WRITES), hazards=_hazards(later=1)
    ),
    lds_bytes=160 * KIB,
    lds_granule=1280,
    lds_banks=64,
    copy_lane_bytes=16,
)
