"""Turns one line of disassembly into the typed instruction that the core runs."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.emulator.modifiers import MODIFIER_FAMILIES, Draft
from workbench.emulator.native import Definition, Slot, definitions
from workbench.emulator.operands import EXEC, REGISTER_FILE, Kind, Operand, parse_operand
from workbench.emulator.syntax import Line, Refusal, mnemonic_of, parse_line
from workbench.targets import Target
from workbench.targets.hazards import MatrixOp
from workbench.toolchain.disassembler import find_disassembler

Span = tuple[int, int]

INDEX_MODE_BITS = {"SRC0": 1, "SRC1": 2, "SRC2": 4, "DST": 8}
WORKGROUP_BARRIER = ("-1", "0xffff")
MODE_REGISTERS = ("HW_REG_MODE", "HW_REG_WAVE_MODE")
# Writes to these only steer scheduling, and IB_STS2 reads as 0: the wave is in no cluster.
INERT_REGISTERS = ("HW_REG_SCHED_MODE", "HW_REG_WAVE_SCHED_MODE", "HW_REG_IB_STS2")
WIDEST_OPERAND = 32
FORMAT_BITS = (8, 8, 6, 6, 4)  # of a mixed matrix op's FP8, BF8, FP6, BF6 and FP4


class Modes(NamedTuple):
    """State that earlier instructions set, and that changes the registers that a text names."""

    msb: int = 0  # s_set_vgpr_msb
    indexed: int = 0  # s_set_gpr_idx_on


class Decoded(NamedTuple):
    """`fields` go to the core. A refused instruction has no definition."""

    mnemonic: str
    definition: Definition | None
    fields: dict[str, Any]
    reads: tuple[Span, ...] = ()
    writes: tuple[Span, ...] = ()
    immediate: int = 0
    displacement: int | None = None  # of a branch, in bytes from the next instruction

    @property
    def refusal(self) -> str | None:
        return self.fields.get("refusal")

    @property
    def matrix(self) -> MatrixOp | None:
        if self.definition is None or self.definition.pipe != "matrix":
            return None
        size, _, depth, bits = self.definition.matrix
        inputs = self.mnemonic.rpartition("_")[2]
        if self.definition.syntax == "matrix_formats":
            inputs, bits = "mixed", FORMAT_BITS[min(*self.fields["format"], len(FORMAT_BITS) - 1)]
        return MatrixOp(size, depth, self.definition.matrix_blocks, inputs, bits)


def refused(text: str, reason: str) -> Decoded:
    return Decoded(mnemonic_of(text), None, {"refusal": reason})


@lru_cache(maxsize=1 << 16)
def decode(text: str, target: Target, modes: Modes = Modes()) -> Decoded:  # noqa: B008
    if text.startswith("."):
        return refused(text, find_disassembler().unknown_word)
    try:
        halves = [parse_line(half) for half in text.split("::")]
        if len(halves) == 1:
            return _decode_line(halves[0], target, modes)
        return _decode_dual(halves, target, modes)
    except Refusal as refusal:
        return refused(text, f"the emulator lacks {refusal}")
    except (ValueError, KeyError, IndexError, OverflowError):
        return refused(text, "the emulator cannot read this instruction's operands")


def _decode_dual(halves: list[Line], target: Target, modes: Modes) -> Decoded:
    name = halves[0].mnemonic
    for half in halves:
        half.mnemonic = half.mnemonic.replace("v_dual_", "v_")
        if half.mnemonic == "v_cndmask_b32" and len(half.operands) == 3:
            half.operands.append("vcc_lo")
        if half.mnemonic == "v_bitop2_b32":
            half.mnemonic = "v_bitop3_b32"
            half.operands.append("0")
    first, second = (_decode_line(half, target, modes) for half in halves)
    if not all(half.definition and half.definition.syntax == "alu" for half in (first, second)):
        raise Refusal(f"the dual instruction {name}")
    return first._replace(
        mnemonic=name,
        fields=first.fields | {"partner": second.fields},
        reads=first.reads + second.reads,
        writes=first.writes + second.writes,
    )


def _decode_line(line: Line, target: Target, modes: Modes) -> Decoded:
    name = line.mnemonic
    if line.flag("lds"):
        name = name.replace("buffer_load_", "buffer_load_lds_")
    definition = definitions(target.name).get(name)
    if definition is None:
        raise Refusal(f"the instruction {name}")
    if not definition.slots:
        line.move_operands_to_modifiers()

    draft = Draft(line, definition, target, fields={"name": name})
    _read_operands(draft, target, modes.msb)
    if apply_modifiers := MODIFIER_FAMILIES.get(definition.syntax):
        apply_modifiers(draft)
    if line.modifiers:
        raise Refusal(f"the modifier {next(iter(line.modifiers))} of {name}")
    if modes.indexed and definition.pipe in ("valu", "trans"):
        draft.fields["indexed"] = modes.indexed
    if definition.pipe in ("lds", "vmem") and definition.lane_bytes:
        draft.fields |= target.isa.banks.rule(definition.access, definition.lane_bytes)._asdict()

    values = {slot.type: draft.src[slot.position].value for slot, _ in draft.written}
    writes = [operand.span for operand in draft.dst]
    if definition.writes_exec:
        writes.append((REGISTER_FILE + EXEC, target.wave_size // 32))
    return Decoded(
        line.mnemonic,
        definition,
        draft.fields | {"dst": tuple(draft.dst), "src": tuple(draft.src)},
        reads=tuple(span for operand in draft.src if (span := operand.span)),
        writes=tuple(span for span in writes if span),
        immediate=values.get("immediate", values.get("index_mode", 0)),
        displacement=_displacement(values["label"]) if "label" in values else None,
    )


def _displacement(dwords: int) -> int:
    return 4 * ((dwords + 2**15) % 2**16 - 2**15)


def _returns_old_value(line: Line) -> bool:
    flagged = "sc0" in line.modifiers or "glc" in line.modifiers
    return flagged or "RETURN" in line.modifiers.get("th", "")


def _read_operands(draft: Draft, target: Target, msb: int) -> None:
    slots = draft.definition.slots
    required = ("text", "returned") if _returns_old_value(draft.line) else ("text",)
    texts = list(draft.line.operands)
    spare = len(texts) - sum(slot.given in required for slot in slots)
    for slot in slots:
        is_extra = slot.given == "optional" and spare > 0
        spare -= is_extra
        if slot.given in required or is_extra:
            text = texts.pop(0)
            operand = _written_operand(draft, slot, text)
            if operand.kind == Kind.VECTOR and slot.msb_field >= 0:
                bank = msb >> 2 * slot.msb_field & 3
                operand = operand._replace(register=operand.register + 256 * bank)
            _check_width(operand, slot, text)
            if not slot.output:
                draft.written.append((slot, text))
        else:
            operand = _supplied_operand(draft, slot, target)
        (draft.dst if slot.output else draft.src)[slot.position] = operand
    if texts:
        raise Refusal(f"the operand {texts[0]} of {draft.line.mnemonic}")


def _check_width(operand: Operand, slot: Slot, text: str) -> None:
    fits = (
        0 <= operand.dwords <= WIDEST_OPERAND and operand.register + operand.dwords <= REGISTER_FILE
    )
    is_register = operand.span is not None
    if not fits or (is_register and (operand.dwords < max(slot.dwords, 1))):
        raise Refusal(f"the operand {text}")


def _written_operand(draft: Draft, slot: Slot, text: str) -> Operand:
    match slot.type:
        case "hwreg":
            name, *field = re.findall(r"\w+", text)[1:]
            offset, width = map(int, field or (0, 32))
            draft.fields |= {"offset": offset, "offset1": width}
            if name not in MODE_REGISTERS + INERT_REGISTERS:
                raise Refusal(f"the hardware register {name}")
            text = "mode" if name in MODE_REGISTERS else "null"
        case "index_mode":
            text = str(sum(INDEX_MODE_BITS[name] for name in re.findall(r"[A-Z]\w+", text)))
        case "barrier" if text not in WORKGROUP_BARRIER:
            raise Refusal(f"barriers other than the workgroup's, such as {text}")
    return parse_operand(text, slot.type, slot.dwords)


def _supplied_operand(draft: Draft, slot: Slot, target: Target) -> Operand:
    """An operand that the text does not show."""
    match slot.given:
        case "destination":
            return draft.dst[0]._replace(packed=slot.type.startswith("pk_"))
        case "second_destination":
            return draft.dst[1]
        case "returned_in_data" if _returns_old_value(draft.line):
            return draft.src[0]._replace(dwords=draft.definition.lane_bytes // 4)
        case "lane":
            return Operand(Kind.LANE_ID, dwords=1)
        case "bitop3":
            return Operand(Kind.CONSTANT, dwords=1, value=draft.line.number("bitop3"))
        case "vcc" | "exec":
            dwords = target.wave_size // 32 if slot.type in ("mask", "registers") else slot.dwords
            return parse_operand(slot.given + ("_lo" if dwords == 1 else ""), slot.type, dwords)
        case "scc" | "m0" | "mode":
            return parse_operand(slot.given, slot.type, 1)
    return Operand()
