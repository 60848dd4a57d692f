"""Copies of a kernel with one wait or barrier deleted or loosened.

A mutant is the code object with one instruction word changed, which is several times as fast as
assembling it again and leaves every pc and wait state as it was. Its disassembly is checked.
"""

import io
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from workbench.api.kernel import Kernel, load
from workbench.toolchain.code_object import Instruction

S_NOP = 0xBF800000
# The bits of each counter in a wait's immediate, lowest first (the ISA manuals' SOPP chapter).
SIX_BITS = range(6)
COUNTER_BITS: dict[str, Mapping[str, Sequence[int]]] = {
    "s_waitcnt": {"vmcnt": (0, 1, 2, 3, 14, 15), "lgkmcnt": range(8, 12)},
    "s_wait_loadcnt_dscnt": {"loadcnt": range(8, 14), "dscnt": SIX_BITS},
    "s_wait_storecnt_dscnt": {"storecnt": range(8, 14), "dscnt": SIX_BITS},
    "s_wait_kmcnt": {"kmcnt": range(5)},
    **{
        f"s_wait_{counter}": {counter: SIX_BITS}
        for counter in ("loadcnt", "storecnt", "dscnt", "asynccnt", "tensorcnt")
    },
}
# These guard the replay of a faulting access and the ALU's own pipeline, which are not emulated.
NOT_MUTATED = ("s_wait_xcnt", "s_wait_alu", "s_barrier_wait")


class Mutant(NamedTuple):
    pc: int
    change: str
    words: dict[int, int]  # The new instruction word at each pc.

    def build(self, kernel: Kernel) -> Kernel:
        data = bytearray(kernel.code.data)
        for pc, word in self.words.items():
            struct.pack_into("<I", data, pc + _file_shift(kernel), word)
        mutated = load(bytes(data), kernel.name)
        pairs = zip(_instructions(kernel), _instructions(mutated), strict=True)
        changed = {new.pc: new.text for old, new in pairs if old != new}
        assert changed.keys() == self.words.keys()
        assert all(re.match("s_nop|s_wait", text) for text in changed.values()), changed
        return mutated

    def describe(self, kernel: Kernel) -> str:
        text = next(one.text for one in _instructions(kernel) if one.pc == self.pc)
        line = kernel.code.source_line(self.pc)
        return f"`{text}` at {self.pc:#x} ({line and f'{line.file}:{line.line}'}): {self.change}"


def mutants_of(kernel: Kernel) -> Iterator[Mutant]:
    instructions, shift = _instructions(kernel), _file_shift(kernel)
    for index, (pc, _, text) in enumerate(instructions):
        mnemonic = text.split()[0]
        if mnemonic in COUNTER_BITS:
            (word,) = struct.unpack_from("<I", kernel.code.data, pc + shift)
            yield from _wait_mutants(pc, word, COUNTER_BITS[mnemonic])
        elif mnemonic == "s_barrier":
            yield Mutant(pc, "barrier deleted", {pc: S_NOP})
        elif mnemonic == "s_barrier_signal":
            wait = next(i for i in instructions[index:] if i.text.startswith("s_barrier_wait"))
            yield Mutant(pc, "barrier deleted", {pc: S_NOP, wait.pc: S_NOP})
        else:
            assert mnemonic in NOT_MUTATED or not re.match("s_wait|s_barrier", mnemonic), text


def _wait_mutants(pc: int, word: int, counters: Mapping[str, Sequence[int]]) -> Iterator[Mutant]:
    for counter, bits in counters.items():
        count = sum((word >> bit & 1) << place for place, bit in enumerate(bits))
        no_wait = 2 ** len(bits) - 1
        if count < no_wait:
            yield Mutant(pc, f"{counter} deleted", {pc: _with_count(word, bits, no_wait)})
        if count + 1 < no_wait:
            yield Mutant(pc, f"{counter} loosened", {pc: _with_count(word, bits, count + 1)})


def _with_count(word: int, bits: Sequence[int], count: int) -> int:
    for place, bit in enumerate(bits):
        word = word & ~(1 << bit) | (count >> place & 1) << bit
    return word


def _instructions(kernel: Kernel) -> Sequence[Instruction]:
    return kernel.code.instructions(kernel.info)


def _file_shift(kernel: Kernel) -> int:
    elf: Any = ELFFile(io.BytesIO(kernel.code.data))
    text = elf.get_section_by_name(".text")
    return int(text["sh_offset"] - text["sh_addr"])
