"""gfx1250 (CDNA5).

Sources: AMD's instruction set manual (for hazards, 5.7.2), and LLVM for the waits after a WMMA.
"""

from workbench.targets.banks import BankRule, Banks, runs
from workbench.targets.hazards import VALU_USES, Hazards, MatrixWaits, Role, Rule
from workbench.targets.traits import KIB, Counter, Feature, InstructionSet, Target

_WAVE = 32
_LANES_AT_ONCE = {1: 32, 2: 32, 3: 16, 4: 16}  # by the dwords that each moves
_BANK_RULES = {dwords: BankRule(runs(lanes, _WAVE), 64) for dwords, lanes in _LANES_AT_ONCE.items()}


def _wmma(beside: int) -> MatrixWaits:
    """So many vector instructions can issue while it runs."""
    return MatrixWaits(beside + 1, beside, beside + 1, beside)


_HAZARDS = Hazards(
    rules=(
        Rule("WMMA result to VALU", Role.MATRIX_RESULT, VALU_USES, "result"),
        Rule("WMMA result to WMMA A or B", Role.MATRIX_RESULT, (Role.MATRIX_FACTOR,), "as_factor"),
        Rule("WMMA's A or B overwritten", Role.MATRIX_FACTOR, (Role.VALU_RESULT,), "overwritten"),
        Rule("trans result to VALU", Role.TRANS_RESULT, (Role.NON_TRANS_SOURCE,), 1),
        Rule("trans source overwritten", Role.TRANS_SOURCE, (Role.NON_TRANS_RESULT,), 1),
    ),
    matrix=(
        ({"inputs": "f32"}, MatrixWaits(0, 0, 0, 0)),
        ({"inputs": "iu8"}, _wmma(beside=8)),
        ({"depth": 64, "bits": 8}, _wmma(beside=1)),
        ({"bits": 4}, _wmma(beside=1)),
        ({}, _wmma(beside=4)),
    ),
    no_op="v_nop",
    counts_only_vector=True,
    # LLVM 22 overlooks dual-issue and transcendental instructions (llvm/llvm-project pull
    # requests 183573 and 186269).
    overlooked_after="v_",
)

GFX1250 = Target(
    name="gfx1250",
    vendor="amd",
    backend="hip",
    compiler="clang",
    devices=("MI455X",),
    compute_units=256,
    features=Feature.WMMA
    | Feature.DEEP_MATRIX
    | Feature.FP8_MATRIX
    | Feature.SCALED_CONVERSIONS
    | Feature.SCATTERED_COPIES
    | Feature.TENSOR_COPIES
    | Feature.TRANSPOSING_LOADS
    | Feature.GLOBAL_TRANSPOSING_LOADS
    | Feature.LANE_SWAPS
    | Feature.BANKED_REGISTERS
    | Feature.HALF_REGISTERS
    | Feature.IDS_IN_TRAP_REGISTERS
    | Feature.SIZED_MNEMONICS
    | Feature.STORE_COUNTER
    | Feature.UNMARKED_GROUP_SCOPE
    | Feature.SIGNED_OFFSETS
    | Feature.WIDE_LDS_BASE
    | Feature.WIDE_BUFFERS,
    instruction_set=InstructionSet(
        machine=0x49,
        encoding="gfx12",
        counters={
            "ds": Counter("s_wait_dscnt {}", 63),
            "scalar": Counter("s_wait_kmcnt {}", 0),
            "load": Counter("s_wait_loadcnt {}", 63),
            "store": Counter("s_wait_storecnt {}", 63),
            "async": Counter("s_wait_asynccnt {}", 63),
            "tensor": Counter("s_wait_tensorcnt {}", 63),
        },
        banks=Banks(_BANK_RULES, _BANK_RULES),
        hazards=_HAZARDS,
        memory_model="scopes",
        # LLVM 23 names the halves of a register (v1.l, v1.h) by itself; LLVM 22 must be asked to.
        disassembler_features="+real-true16",
    ),
    wave_size=_WAVE,
    waves_per_simd=16,
    vgprs_per_simd=1024,
    vgprs_per_lane=1024,
    vgpr_granule=16,
    lds_bytes=320 * KIB,
    lds_granule=2048,
    lds_banks=64,
    matrix_shapes=((16, 16, 32),),
    pipeline_flags=("-fno-slp-vectorize",),
)
