"""What there is to say about a target. Each family's file says it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal, NamedTuple

from workbench.support.errors import Unsupported
from workbench.targets.banks import Banks
from workbench.targets.hazards import Hazards

KIB = 1024
_OCP_TO_FNUZ = {"float8_e4m3fn": "float8_e4m3fnuz", "float8_e5m2": "float8_e5m2fnuz"}
_FNUZ_TO_OCP = {fnuz: ocp for ocp, fnuz in _OCP_TO_FNUZ.items()}


class Feature(Flag):
    """What a target has or lacks. The emulator's core reads those that it needs by name."""

    NONE = 0

    MFMA = auto()  # CDNA's matrix instructions
    WMMA = auto()  # those of gfx11 and later
    GROUP_MATRIX = auto()  # four waves multiply as one, from LDS (wgmma)
    XF32_MATRIX = auto()
    DEEP_MATRIX = auto()  # 16x16x32 at 16 bits, and the mixed formats of 8, 6 and 4 bits
    FP8_MATRIX = auto()  # an 8-bit op with the lanes of the 16-bit one, at twice its depth
    FNUZ_FP8 = auto()  # the same bits mean half as much as in the OCP formats
    SCALED_CONVERSIONS = auto()

    ORDERED_COPIES = auto()  # from memory into LDS, where lanes land one after another
    SCATTERED_COPIES = auto()  # the same, where each lane has its own LDS address
    TENSOR_COPIES = auto()  # of a box that registers describe (TDM)
    BOX_COPIES = auto()  # of a box that the host describes (TMA)
    TRANSPOSING_LOADS = auto()  # from LDS
    GLOBAL_TRANSPOSING_LOADS = auto()
    LANE_SWAPS = auto()  # two registers trade rows of lanes, with no trip through LDS

    ACCUMULATOR_REGISTERS = auto()  # a0 follows v255
    BANKED_REGISTERS = auto()  # a mode supplies the high bits of a vector register's number
    HALF_REGISTERS = auto()  # every 16-bit result leaves the other half alone
    IDS_IN_TRAP_REGISTERS = auto()  # a workgroup's ids; otherwise they follow the user's SGPRs
    SIZED_MNEMONICS = auto()  # global_load_b64, not global_load_dwordx2
    STORE_COUNTER = auto()  # stores count apart from loads
    UNMARKED_GROUP_SCOPE = auto()  # a workgroup's atomic loads and stores look like plain ones
    SIGNED_OFFSETS = auto()  # a lane's offset from a scalar base
    WIDE_LDS_BASE = auto()  # 20 bits of M0, not 16
    WIDE_BUFFERS = auto()  # buffer descriptors have 57-bit bases and 45-bit sizes


class Counter(NamedTuple):
    """What counts a queue's operations. `wait` has a {} for how many may remain.

    `capacity` is how many it holds, or 0 where a full counter proves nothing.
    """

    wait: str
    capacity: int


@dataclass(frozen=True, kw_only=True)
class InstructionSet:
    """What it takes to read, run and check an AMD target's code."""

    machine: int  # EF_AMDGPU_MACH, in the ELF header
    encoding: Literal["gfx9", "gfx12"]
    counters: Mapping[str, Counter]  # by queue
    banks: Banks
    hazards: Hazards
    memory_model: Literal["sc_bits", "scopes"]  # how an access says how far it is coherent
    preload_prologue_bytes: int = 0  # of code that hardware skips when it preloads arguments
    disassembler_features: str = ""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Target:
    name: str
    vendor: Literal["amd", "nvidia"]
    backend: Literal["hip", "cuda"]  # that runs its code on a GPU
    compiler: Literal["clang", "nvrtc"]
    devices: tuple[str, ...] = ()  # that the cycle model knows; the first is the usual one
    compute_units: int = 0  # of the usual device
    features: Feature
    instruction_set: InstructionSet | None = None

    wave_size: int
    waves_per_simd: int
    simds_per_cu: int = 4
    max_block: int = 1024
    workgroups_per_cu: int = 32
    vgprs_per_simd: int
    vgprs_per_lane: int  # the most that one kernel can have
    vgpr_granule: int
    sgprs_per_simd: int = 0  # 0 where every wave slot has its own
    lds_bytes: int
    lds_granule: int
    lds_banks: int  # of 4 bytes

    # What the target's header in kernels/arch offers.
    matrix_shapes: tuple[tuple[int, int, int], ...]  # at 16 bits, the largest first
    copy_lane_bytes: int = 16  # that one instruction copies into LDS
    pipeline_flags: tuple[str, ...] = ()  # for the compiler

    def __repr__(self) -> str:
        return f"Target({self.name})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def has(self, features: Feature) -> bool:
        return features in self.features

    @property
    def is_emulated(self) -> bool:
        """Whether the workbench can read and run its instructions."""
        return self.instruction_set is not None

    @property
    def isa(self) -> InstructionSet:
        if self.instruction_set is None:
            raise Unsupported(f"the workbench reads only AMD instructions, not {self.name}'s")
        return self.instruction_set

    @property
    def fp8(self) -> str:
        return "FNUZ" if self.has(Feature.FNUZ_FP8) else "OCP"

    def lds_allocation(self, requested: int) -> int:
        """The bytes that the hardware sets aside for a workgroup that asks for `requested`."""
        return -(-requested // self.lds_granule) * self.lds_granule

    def check_fp8(self, name: str, dtype: str) -> None:
        """Refuses 8-bit floats that this target's instructions would read as other numbers."""
        other, wanted = ("OCP", _OCP_TO_FNUZ) if self.fp8 == "FNUZ" else ("FNUZ", _FNUZ_TO_OCP)
        if dtype in wanted:
            raise Unsupported(
                f"{name} holds {other} bytes ({dtype}), which {self.name} would misread as "
                f"{self.fp8}; convert it to ml_dtypes.{wanted[dtype]}"
            )
