"""Applies an instruction's modifiers. Each family takes the ones that it knows out of the line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from workbench.emulator import lane_maps
from workbench.emulator.cache_policy import take_cache_policy
from workbench.emulator.native import Definition, Slot
from workbench.emulator.operands import FLOAT, Kind, Operand, Rest, parse_operand
from workbench.emulator.syntax import Line, Refusal
from workbench.emulator.waits import QUEUES, wait_limits
from workbench.targets import Feature, Target

SDWA_FIELDS = {
    "DWORD": (0, 0),
    **{f"WORD_{index}": (16 * index, 16) for index in range(2)},
    **{f"BYTE_{index}": (8 * index, 8) for index in range(4)},
}
SDWA_REST = {
    "UNUSED_PAD": Rest.ZEROED,
    "UNUSED_SEXT": Rest.SIGN_FILLED,
    "UNUSED_PRESERVE": Rest.PRESERVED,
}
FLOAT_RESULTS = {"f16": 1, "bf16": 2, "f32": 3, "f64": 4}  # Instruction::Result
WIDENINGS = {"f16": 1, "bf16": 2}  # Operand::Widen
REUSE_HINTS = ("matrix_a_reuse", "matrix_b_reuse")
DESTINATION_INDEXED = 8
# By half of scale_sel: the byte that lanes 0 to 15 take, and the step to that of the others.
FP4_SCALE_BYTES = ((0, 1), (2, 1), (0, 2), (1, 2))
FP8_SCALE_BYTES = ((0, 0), (2, 0), (1, 0), (3, 0), (0, 1))
LAST_FP8_SCALE_CHOICE = 8


@dataclass
class Draft:
    """An instruction while it is decoded. `written` has each source that the text shows."""

    line: Line
    definition: Definition
    target: Target
    dst: list[Operand] = field(default_factory=lambda: [Operand()] * 2)
    src: list[Operand] = field(default_factory=lambda: [Operand()] * 6)
    written: list[tuple[Slot, str]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def change(self, position: int, **changes: Any) -> None:
        self.src[position] = self.src[position]._replace(**changes)

    def select_half(self, slot: Slot, text: str, half: int) -> None:
        # Where op_sel picks the upper half of an inline constant, the constant stands there.
        if half and FLOAT.fullmatch(text):
            self.change(slot.position, value=self.src[slot.position].value << 16 & 0xFFFFFFFF)


def _bit(values: list[int], index: int, default: int = 0) -> int:
    return values[index] if index < len(values) else default


def _packed_sources(draft: Draft) -> None:
    low, high = draft.line.numbers("op_sel"), draft.line.numbers("op_sel_hi")
    negate_low, negate_high = draft.line.numbers("neg_lo"), draft.line.numbers("neg_hi")
    for index, (slot, text) in enumerate(draft.written):
        operand = draft.src[slot.position]
        negated = operand.neg ^ _bit(negate_low, index)
        if not operand.packed:
            draft.change(slot.position, neg=negated)
            continue
        halves = _bit(low, index) | _bit(high, index, 1) << 1
        draft.change(slot.position, halves=halves, neg=negated | _bit(negate_high, index) << 1)
        if operand.element_bits == 16:
            draft.select_half(slot, text, _bit(low, index))


def _selected_halves(draft: Draft) -> None:
    choices = draft.line.numbers("op_sel")
    if len(choices) > len(draft.written) and choices[-1]:
        draft.dst[0] = draft.dst[0]._replace(shift=16, bits=16)
    for half, (slot, text) in zip(choices, draft.written, strict=False):
        if half:
            draft.change(slot.position, shift=16, bits=16)
            draft.select_half(slot, text, half)
    if "byte_sel" in draft.line.modifiers:
        draft.change(0, shift=8 * draft.line.number("byte_sel"), bits=8)


def _sdwa(draft: Draft) -> None:
    modifiers = draft.line.modifiers
    for position in range(2):
        if name := modifiers.pop(f"src{position}_sel", None):
            shift, bits = SDWA_FIELDS[name]
            draft.change(position, shift=shift, bits=bits)
    rest = SDWA_REST[modifiers.pop("dst_unused", "UNUSED_PAD")]
    if name := modifiers.pop("dst_sel", None):
        shift, bits = SDWA_FIELDS[name]
        draft.dst[0] = draft.dst[0]._replace(shift=shift, bits=bits, rest=rest)


def _narrow_result(draft: Draft) -> None:
    """On gfx9 most 16-bit results clear the upper half; all others leave the other half alone."""
    result = draft.dst[0]
    if result.kind != Kind.VECTOR or result.element_bits != 16 or result.packed:
        return
    if result.shift or draft.definition.keeps_half or draft.target.has(Feature.HALF_REGISTERS):
        draft.dst[0] = result._replace(bits=16, rest=Rest.PRESERVED)


def _dpp(draft: Draft) -> None:
    line = draft.line
    if lane_map := lane_maps.dpp_map(line):
        is_dpp8 = "row_mask" not in line.modifiers
        enabled = lane_maps.dpp_enabled_lanes(
            line.number("row_mask", 15), line.number("bank_mask", 15)
        )
        draft.fields |= {
            "lane_map": lane_map,
            "lanes_enabled": enabled,
            "zero_unmapped": line.flag("bound_ctrl") or is_dpp8,
            "fetch_inactive": line.flag("fi"),
        }


def _output_modifiers(draft: Draft) -> None:
    line, definition = draft.line, draft.definition
    result = FLOAT_RESULTS.get(definition.slots[0].type.removeprefix("pk_"), 0)
    if not definition.slots[0].output:
        result = 0
    if definition.pipe == "salu":
        return
    if definition.flow == "mix":
        draft.fields["f32_sources"] = sum(
            1 << slot.position
            for slot in definition.slots
            if not slot.output and slot.type in ("f32", "pk_f32")
        )
    draft.fields["result"] = result
    if result or definition.saturates:
        draft.fields["clamp"] = line.flag("clamp")
    if result:
        draft.fields["output_scale"] = line.number("mul", 1) / line.number("div", 1)


def _alu(draft: Draft) -> None:
    if any(operand.packed for operand in draft.src):
        _packed_sources(draft)
    else:
        _selected_halves(draft)
    _narrow_result(draft)
    _sdwa(draft)
    _dpp(draft)
    _output_modifiers(draft)


def _byte_in_op_sel(draft: Draft) -> None:
    choices = draft.line.numbers("op_sel")
    draft.change(0, shift=8 * (_bit(choices, 0) + 2 * _bit(choices, 1)), bits=8)
    draft.dst[0] = draft.dst[0]._replace(shift=16 * _bit(choices, 2))
    _alu(draft)


def _mixed_precision(narrow: str, result_half: int, draft: Draft) -> None:
    halves, is_narrow = draft.line.numbers("op_sel"), draft.line.numbers("op_sel_hi")
    for index, (slot, text) in enumerate(draft.written):
        if _bit(is_narrow, index):
            value = parse_operand(text, narrow, 1).value
            shift = 16 * _bit(halves, index)
            draft.change(slot.position, value=value, shift=shift, bits=16, widen=WIDENINGS[narrow])
            draft.select_half(slot, text, shift)
    draft.dst[0] = draft.dst[0]._replace(shift=16 * result_half)
    _alu(draft)


def _selected_scales(draft: Draft) -> None:
    """Both halves of the wave take scales from one half, the upper `step` bytes further on."""
    choice = draft.line.number("scale_sel")
    half, is_fp4 = choice % 2, draft.line.mnemonic.endswith("fp4")
    if not is_fp4 and choice > LAST_FP8_SCALE_CHOICE:
        raise Refusal(f"scale_sel:{choice} of {draft.line.mnemonic}")
    byte, step = FP4_SCALE_BYTES[choice // 2 % 4] if is_fp4 else FP8_SCALE_BYTES[choice // 2]
    draft.change(0, shift=8 * byte, bits=8 * (step + 1))
    draft.src[3] = Operand(Kind.CONSTANT, dwords=1, value=8 * step)
    lanes = [16 * half + lane % 16 for lane in range(64)]
    draft.fields |= {"lane_map": lanes, "fetch_inactive": True}


def _integer_signs(draft: Draft) -> None:
    signed = draft.line.numbers("neg_lo")
    draft.fields["format"] = [1 - _bit(signed, side) for side in range(2)]
    draft.line.ignore(*REUSE_HINTS)


def _relative(indexed: int, draft: Draft) -> None:
    draft.fields["indexed"] = indexed


def _permlane(draft: Draft) -> None:
    choices = draft.line.numbers("op_sel")
    draft.fields |= {
        "fetch_inactive": bool(_bit(choices, 0)),
        "zero_unmapped": bool(_bit(choices, 1)),
    }


def _swizzle(draft: Draft) -> None:
    draft.fields["lane_map"] = lane_maps.swizzle_map(draft.line.modifiers.pop("offset", ""))


def _cache_control(draft: Draft, **effects: Any) -> None:
    policy = take_cache_policy(draft.line, draft.definition, draft.target)
    draft.fields["cache_policy"] = policy._replace(**effects)


def _memory(draft: Draft) -> None:
    line = draft.line
    if draft.definition.pipe != "lds" and draft.definition.access != "none":
        _cache_control(draft)
    if draft.definition.access == "atomic":
        draft.fields["result"] = FLOAT_RESULTS.get(line.mnemonic.rpartition("_")[2], 0)
    draft.fields |= {
        "offset": line.number("offset") + line.number("offset0"),
        "offset1": line.number("offset1"),
        **{name: line.flag(name) for name in ("offen", "idxen", "scale_offset")},
    }


def _matrix(draft: Draft) -> None:
    draft.line.ignore(*REUSE_HINTS)
    draft.fields["result"] = FLOAT_RESULTS["f32"]
    if any(operand.neg or operand.abs for operand in draft.src):
        raise Refusal("sign modifiers on a matrix operand")


def _broadcasts(draft: Draft) -> None:
    cbsz, abid, blgp = (draft.line.number(name) for name in ("cbsz", "abid", "blgp"))
    if not abid < 2**cbsz <= draft.definition.matrix_blocks:
        raise Refusal(f"cbsz:{cbsz} abid:{abid}, which {draft.line.mnemonic} leaves undefined")
    draft.fields |= {"cbsz": cbsz, "abid": abid, "blgp": blgp}


def _matrix_broadcasts(draft: Draft) -> None:
    _matrix(draft)
    _broadcasts(draft)


def _wmma_formats(draft: Draft) -> None:
    def codes(modifier: str, names: tuple[str, ...]) -> list[int]:
        chosen = (draft.line.modifiers.pop(modifier.format(side), names[0]) for side in "ab")
        return [names.index(name.rpartition("_")[2]) for name in chosen]

    draft.fields |= {
        "format": codes("matrix_{}_fmt", ("FP8", "BF8", "FP6", "BF6", "FP4")),
        "scale_format": codes("matrix_{}_scale_fmt", ("E8", "E5M3", "E4M3")),
        "upper_scales": codes("matrix_{}_scale", ("ROW0", "ROW1")),
    }
    for slot, text in draft.written[3:]:
        if text == "0":  # This constant stands for a scale of 1.
            draft.src[slot.position] = Operand()


def _matrix_formats(draft: Draft) -> None:
    _matrix(draft)
    if draft.target.has(Feature.WMMA):
        return _wmma_formats(draft)
    line = draft.line
    draft.fields["format"] = [line.number("cbsz"), line.number("blgp")]
    low, high = line.numbers("op_sel"), line.numbers("op_sel_hi")
    for side in range(2):
        scale = draft.src[3 + side]
        if scale.kind == Kind.CONSTANT:  # A float, of which only the exponent counts.
            draft.change(3 + side, value=scale.value >> 23 & 0xFF)
        else:
            draft.change(3 + side, shift=8 * (_bit(low, side) + 2 * _bit(high, side)), bits=8)


def _wait(draft: Draft) -> None:
    limits = wait_limits(draft.line, draft.target)
    draft.fields["wait"] = [limits.get(queue, -1) for queue in QUEUES]


# By the `syntax` of a definition. Any other takes no modifier.
MODIFIER_FAMILIES: dict[str, Callable[[Draft], None]] = {
    "alu": _alu,
    "byte_in_op_sel": _byte_in_op_sel,
    "mix_f16": partial(_mixed_precision, "f16", 0),
    "mix_f16_high": partial(_mixed_precision, "f16", 1),
    "mix_bf16": partial(_mixed_precision, "bf16", 0),
    "mix_bf16_high": partial(_mixed_precision, "bf16", 1),
    "relative_source": partial(_relative, 1),
    "relative_destination": partial(_relative, DESTINATION_INDEXED),
    "permlane": _permlane,
    "lane_swap": lambda draft: draft.line.ignore("bound_ctrl", "fi"),
    "swizzle": _swizzle,
    "memory": _memory,
    "invalidate": partial(_cache_control, invalidates=True),
    "write_back": partial(_cache_control, writes_back=True),
    "write_back_and_invalidate": partial(_cache_control, writes_back=True, invalidates=True),
    "matrix": _matrix,
    "matrix_broadcasts": _matrix_broadcasts,
    "integer_broadcasts": _broadcasts,
    "integer_signs": _integer_signs,
    "selected_scales": _selected_scales,
    "matrix_formats": _matrix_formats,
    "wait": _wait,
    "hint": lambda draft: draft.line.modifiers.clear(),
}
