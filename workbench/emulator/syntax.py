"""Splits a line of LLVM's assembly into its mnemonic, operands and modifiers."""

import re
from dataclasses import dataclass

ENCODING = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")
COMMENT = re.compile(r"/\*.*?\*/|(;|//).*")
WORD = re.compile(r"(,?)\s*((?:[^\s,\[(]|\[[^\]]*\]|\([^)]*\))+)")


class Refusal(Exception):
    """The emulator lacks an instruction, or one of its operands or modifiers."""


@dataclass
class Line:
    """`modifiers` maps each name to the text after its colon. Decoding takes them out."""

    mnemonic: str
    operands: list[str]
    modifiers: dict[str, str]

    def flag(self, name: str) -> bool:
        return self.modifiers.pop(name, "0") != "0"

    def number(self, name: str, default: int = 0) -> int:
        return int(self.modifiers.pop(name), 0) if name in self.modifiers else default

    def numbers(self, name: str) -> list[int]:
        return [int(part, 0) for part in re.findall(r"\w+", self.modifiers.pop(name, ""))]

    def ignore(self, *names: str) -> None:
        for name in names:
            self.modifiers.pop(name, None)

    def move_operands_to_modifiers(self) -> None:
        self.modifiers |= dict(map(_modifier, self.operands))
        self.operands = []


def mnemonic_of(text: str) -> str:
    """Without the suffix that names the encoding."""
    return ENCODING.sub("", text.partition(" ")[0], count=1)


def parse_line(text: str) -> Line:
    text = COMMENT.sub("", text).strip()
    words = WORD.findall(text.partition(" ")[2])
    operands = [word for index, (comma, word) in enumerate(words) if comma or not index]
    modifiers = dict(_modifier(word) for comma, word in words[1:] if not comma)
    return Line(mnemonic_of(text), operands, modifiers)


def _modifier(word: str) -> tuple[str, str]:
    name, _, value = word.partition(":")
    return name, value
