"""What the emulator's decoder declares about each instruction, in the form that analyses want."""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.emulator import operands
from workbench.emulator.decoder import Decoded, Span
from workbench.emulator.operands import REGISTER_FILE, Rest
from workbench.emulator.program import program_of
from workbench.toolchain.code_object import CodeObject, KernelInfo

ARITHMETIC_PIPES = ("matrix", "valu", "trans", "salu")
PIPES = (
    *ARITHMETIC_PIPES,
    "lds",
    "vmem",
    "tensor",
    "smem",
    "wait",
    "barrier",
    "branch",
    "nop",
    "misc",
)
SCALAR_COPIES = ("s_mov_b32", "s_mov_b64", "s_movk_i32")
# These reach registers that their text does not name.
CALLS = ("s_swappc_b64", "s_swap_pc_i64", "s_call_b64", "s_call_i64")
RELATIVE = ("relative_source", "relative_destination")

# Registers are numbered as in the decoder: the vector ones from 0, then the scalar ones.
M0 = REGISTER_FILE + operands.M0
EXEC = frozenset(REGISTER_FILE + operands.EXEC + half for half in range(2))
# Where a kernel finds its inputs: the lane's index, the user SGPRs and the workgroup's index.
PRESET = frozenset(
    [0, *(REGISTER_FILE + first + n for first in (0, operands.TTMP) for n in range(16))]
)


class Operation(NamedTuple):
    """`target` is the index of the instruction that it may jump to.

    An opaque operation may write any register; an arithmetic one only computes on its `reads`.
    """

    pc: int
    size: int
    text: str
    mnemonic: str
    pipe: str = "misc"
    reads: tuple[int, ...] = ()
    writes: tuple[int, ...] = ()
    target: int | None = None
    falls_through: bool = True
    is_arithmetic: bool = False
    is_copy: bool = False
    is_opaque: bool = False
    refusal: str = ""


def is_vector(register: int) -> bool:
    return register < REGISTER_FILE


def operations_of(code: CodeObject, kernel: KernelInfo) -> list[Operation]:
    program = program_of(code, kernel)
    rows = zip(program.instructions, program.decoded, program.targets, strict=True)
    return [_operation(*instruction, decoded, target) for instruction, decoded, target in rows]


def _operation(pc: int, size: int, text: str, decoded: Decoded, target: int | None) -> Operation:
    mnemonic, definition, fields = decoded.mnemonic, decoded.definition, decoded.fields
    if definition is None:
        return Operation(pc, size, text, mnemonic, is_opaque=True, refusal=decoded.refusal or "")

    reads, writes = _registers(decoded.reads), _registers(decoded.writes)
    crosses_lanes = definition.flow == "route" or "lanes_enabled" in fields
    keeps_part = definition.keeps_half or any(
        result.rest == Rest.PRESERVED for result in fields["dst"]
    )
    if crosses_lanes or keeps_part:
        reads += tuple(filter(is_vector, writes))
    if definition.pipe == "valu" and (crosses_lanes or not all(map(is_vector, writes))):
        reads += tuple(sorted(EXEC))
    inputs = sum(not slot.output for slot in definition.slots)
    is_vector_copy = definition.flow == "move" and inputs == 1 and not crosses_lanes
    is_indexed = "indexed" in fields or definition.syntax in RELATIVE
    return Operation(
        *(pc, size, text, mnemonic, definition.pipe, reads, writes, target),
        falls_through=definition.syntax != "leaves",
        is_arithmetic=definition.pipe in ARITHMETIC_PIPES and definition.flow != "none",
        is_copy=is_vector_copy or mnemonic in SCALAR_COPIES,
        is_opaque=is_indexed or mnemonic in CALLS,
    )


def _registers(spans: Iterable[Span]) -> tuple[int, ...]:
    return tuple(first + step for first, count in spans for step in range(count))
