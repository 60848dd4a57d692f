"""Reads one operand: a register or a constant, with the modifiers written around it."""

import re
import struct
from enum import IntEnum
from typing import NamedTuple

from workbench.emulator.syntax import Refusal
from workbench.targets import Feature, Target

REGISTER_FILE = 1024
FIRST_ACCUMULATOR = 256  # on gfx9, a0 follows v255
VCC, TTMP, M0, EXEC, SCC, MODE, SHARED_BASE, PRIVATE_BASE = 106, 108, 125, 126, 128, 129, 130, 132


class Kind(IntEnum):
    ABSENT = 0
    VECTOR = 1
    SCALAR = 2
    CONSTANT = 3
    LANE_ID = 4


class Rest(IntEnum):
    """What becomes of the bits beside a field."""

    ZEROED = 0
    SIGN_FILLED = 1
    PRESERVED = 2


class Operand(NamedTuple):
    """The core reads these fields in this order; core/program.hpp explains them."""

    kind: int = Kind.ABSENT
    register: int = 0
    dwords: int = 0
    value: int = 0
    lane_mask: bool = False
    shift: int = 0
    bits: int = 0
    rest: int = Rest.ZEROED
    widen: int = 0
    element_bits: int = 32
    packed: bool = False
    halves: int = 0b10
    abs: int = 0
    neg: int = 0

    @property
    def span(self) -> tuple[int, int] | None:
        """(first, count), with vector registers from 0 and scalar ones from REGISTER_FILE."""
        if self.kind not in (Kind.VECTOR, Kind.SCALAR):
            return None
        return self.register + (REGISTER_FILE if self.kind == Kind.SCALAR else 0), self.dwords


# Name: (register, dwords); 0 dwords is as wide as the instruction reads.
NAMED_SCALARS = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "m0": (M0, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "scc": (SCC, 1),
    "src_scc": (SCC, 1),
    "mode": (MODE, 1),
    "flat_scratch": (102, 2),
    "flat_scratch_lo": (102, 1),
    "flat_scratch_hi": (103, 1),
    "src_shared_base": (SHARED_BASE, 0),
    "src_private_base": (PRIVATE_BASE, 0),
    "src_flat_scratch_base_lo": (PRIVATE_BASE, 0),
    "src_flat_scratch_base_hi": (PRIVATE_BASE + 1, 1),
}
FILES = {
    "v": (Kind.VECTOR, 0),
    "a": (Kind.VECTOR, FIRST_ACCUMULATOR),
    "s": (Kind.SCALAR, 0),
    "ttmp": (Kind.SCALAR, TTMP),
}
ELEMENT_BITS = {"b8": 16, "b16": 16, "f16": 16, "bf16": 16, "b64": 64, "i64": 64, "f64": 64}
FLOAT_LAYOUTS = {"f16": "<e", "b64": "<d", "i64": "<d", "f64": "<d"}
REGISTER = re.compile(r"(v|a|s|ttmp)(?:(\d+)|\[(\d+):(\d+)\])(?:\.([lh]))?")
INTEGER = re.compile(r"-?(0x[0-9a-fA-F]+|\d+)")
FLOAT = re.compile(r"-?\d+\.\d+")
WRAPPED = re.compile(r"(neg|abs|sext|lit|lit64)\((.*)\)")


def parse_operand(text: str, type_name: str, dwords: int) -> Operand:
    element = type_name.removeprefix("pk_")
    typed = Operand(
        dwords=dwords,
        lane_mask=type_name == "mask",
        element_bits=ELEMENT_BITS.get(element, 32),
        packed=element != type_name,
    )
    return _parse(text, type_name, typed)


def _parse(text: str, type_name: str, operand: Operand) -> Operand:
    if text in ("off", "null"):
        return operand._replace(kind=Kind.ABSENT)
    if INTEGER.fullmatch(text):
        return operand._replace(kind=Kind.CONSTANT, value=_integer_bits(text, type_name))
    if FLOAT.fullmatch(text):
        return operand._replace(kind=Kind.CONSTANT, value=float_bits(float(text), type_name))
    if text in NAMED_SCALARS:
        register, dwords = NAMED_SCALARS[text]
        dwords = dwords or operand.dwords
        return operand._replace(kind=Kind.SCALAR, register=register, dwords=dwords)
    if match := REGISTER.fullmatch(text):
        return _register(match, operand)
    if text.startswith("-"):
        return _parse(text[1:], type_name, operand._replace(neg=1))
    if text.startswith("|") and text.endswith("|"):
        return _parse(text[1:-1], type_name, operand._replace(abs=1))
    if match := WRAPPED.fullmatch(text):
        wrapper, inner = match.groups()
        changed = {
            "neg": operand._replace(neg=1),
            "abs": operand._replace(abs=1),
            "sext": operand._replace(rest=Rest.SIGN_FILLED),
        }
        inner_type = "b64" if wrapper == "lit64" else type_name
        return _parse(inner, inner_type, changed.get(wrapper, operand))
    raise Refusal(f"the operand {text}")


def _register(match: re.Match[str], operand: Operand) -> Operand:
    file, single, first, last, half = match.groups()
    kind, base = FILES[file]
    dwords = 1 if single else int(last) - int(first) + 1
    operand = operand._replace(kind=kind, register=base + int(single or first), dwords=dwords)
    return operand._replace(shift=16 * (half == "h"), bits=16) if half else operand


def _integer_bits(text: str, type_name: str) -> int:
    value = int(text, 0)
    is_literal_dword = text.startswith("0x") and value < 2**32
    if type_name == "short":
        value = (value + 2**15) % 2**16 - 2**15
    elif type_name == "f64" and is_literal_dword:
        value <<= 32
    elif type_name == "i64" and is_literal_dword:
        value = (value + 2**31) % 2**32 - 2**31
    return value % (2**64 if ELEMENT_BITS.get(type_name) == 64 else 2**32)


def float_bits(value: float, type_name: str) -> int:
    """An inline constant takes the format of the operand that it stands in."""
    element = type_name.removeprefix("pk_")
    bits = int.from_bytes(struct.pack(FLOAT_LAYOUTS.get(element, "<f"), value), "little")
    return bits >> 16 if element == "bf16" else bits


def register_name(index: int, target: Target) -> str:
    """The inverse of `Operand.span`."""
    if index >= REGISTER_FILE:
        names = {(number, 1): name for name, (number, size) in NAMED_SCALARS.items() if size == 1}
        return names.get((index - REGISTER_FILE, 1), f"s{index - REGISTER_FILE}")
    is_accumulator = target.has(Feature.ACCUMULATOR_REGISTERS) and index >= FIRST_ACCUMULATOR
    return f"a{index - FIRST_ACCUMULATOR}" if is_accumulator else f"v{index}"
