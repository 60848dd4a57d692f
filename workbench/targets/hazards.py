"""The terms in which a target says how far apart dependent instructions must stand."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Literal, NamedTuple


class Role(IntEnum):
    """What a register is to an instruction; probes/register_roles.py says which play each."""

    MATRIX_RESULT = auto()
    MATRIX_FACTOR = auto()
    MATRIX_ADDEND = auto()
    MATRIX_INPUT = auto()
    VALU_RESULT = auto()
    VALU_SOURCE = auto()
    VALU_CONSTANT = auto()
    VALU_SCALAR_RESULT = auto()
    VALU_EXEC_RESULT = auto()
    NON_TRANS_RESULT = auto()
    NON_TRANS_SOURCE = auto()
    TRANS_RESULT = auto()
    TRANS_SOURCE = auto()
    DOT_RESULT = auto()
    SHIFTED_RESULT = auto()
    DPP_INPUT = auto()
    LANE_SWAP_INPUT = auto()
    LANE_ACCESS_INPUT = auto()
    LANE_SELECT = auto()
    DIVISION_FLAG = auto()
    MEMORY_SOURCE = auto()
    VMEM_SCALAR = auto()
    WIDE_STORE_DATA = auto()
    SALU_RESULT = auto()
    SALU_M0_RESULT = auto()
    LDS_BASE = auto()


VALU_USES = (Role.VALU_SOURCE, Role.VALU_RESULT)


class MatrixOp(NamedTuple):
    """`blocks` products of size x depth by depth x size.

    `inputs` is the type as the mnemonic spells it, or "mixed" where modifiers choose the formats.
    `bits` are those of the wider input.
    """

    size: int
    depth: int
    blocks: int
    inputs: str
    bits: int


class MatrixWaits(NamedTuple):
    """The wait states after a matrix instruction until each of these may happen."""

    next_matrix: int  # another one issues
    result: int  # a vector or memory instruction uses its result
    as_factor: int  # its result is A or B
    overwritten: int  # an input that it reads late is overwritten
    as_f32_addend: int = 0  # its result is C of an op on f32
    as_other_addend: int = 0  # or of any other op
    accumulated: int = 0  # its result is C, in exactly the same registers

    @property
    def as_addend(self) -> int:
        return max(self.as_f32_addend, self.as_other_addend)


class Rule(NamedTuple):
    """`waits` is a count, or names one of the first instruction's MatrixWaits."""

    pattern: str
    first: Role
    seconds: tuple[Role, ...]
    waits: int | Literal["result", "as_factor", "as_addend", "overwritten"]


class Hazards(NamedTuple):
    rules: tuple[Rule, ...]
    # Fields of a MatrixOp, and the waits of the ops that have them. The first row to fit holds.
    matrix: tuple[tuple[Mapping[str, int | str], MatrixWaits], ...]
    no_op: str  # that makes one wait state
    counts_only_vector: bool  # or else every instruction is a wait state
    overlooked_after: str  # how the mnemonics start after which LLVM may leave a hazard

    def matrix_waits(self, op: MatrixOp) -> MatrixWaits:
        fields = op._asdict().items()
        return next(waits for wanted, waits in self.matrix if wanted.items() <= fields)
