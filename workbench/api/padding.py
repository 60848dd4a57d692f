"""Adds the no-ops that a compiler has left out of its own code.

Each target says what LLVM overlooks there. Inline assembly stays as its author wrote it.
"""

from collections import defaultdict
from functools import lru_cache

from workbench.emulator.program import Program, program_of
from workbench.emulator.syntax import mnemonic_of
from workbench.probes.wait_states import Hazard, hazards_in
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.compiler import build
from workbench.toolchain.stages import Build, Source

NO_OP_BYTES = 4


@lru_cache(maxsize=16)
def padded(built: Build, report: bool = False) -> tuple[CodeObject, Build]:
    """The code object comes too, so that a launch reuses what was decoded here.

    With `report` it knows which no-ops are ours, and the checker looks past them.
    """
    code = CodeObject(built.code)
    hazards = code.target.isa.hazards
    if hazards.overlooked_after not in built.assembly:
        return code, built
    try:
        programs = [program_of(code, kernel) for kernel in code.kernels.values()]
    except WorkbenchError:  # With no disassembler, the build is still of use on a GPU.
        return code, built
    if not any(map(_all_hazards, programs)):
        return code, built
    lines = built.assembly.split("\n")
    line_of = _compiled_lines(code, lines)
    nops = {line: count for one in programs for line, count in _nops(one, line_of).items()}
    if not nops:
        return code, built
    nop = hazards.no_op
    assembly = "\n".join(f"\t{nop}\n" * nops.get(n, 0) + text for n, text in enumerate(lines))
    note = f"note: {sum(nops.values())} {nop} added for hazards that this compiler left unpadded\n"
    mended = CodeObject(build(Source(assembly)).code)
    if report:
        mended.added_no_ops = frozenset(
            pc - NO_OP_BYTES * (1 + nth)
            for pc, line in _compiled_lines(mended, lines).items()
            for nth in range(nops.get(line, 0))
        )
    return mended, Build(mended.data, assembly, built.log + note)


def _all_hazards(program: Program) -> list[Hazard]:
    return hazards_in(program, [True] * len(program.instructions))


def _compiled_lines(code: CodeObject, lines: list[str]) -> dict[int, int]:
    """The line of each pc, outside inline assembly, by counting each mnemonic's occurrences."""
    written = defaultdict(list)
    is_inline = False
    for number, line in enumerate(lines):
        is_inline = ";;#ASMSTART" in line or (is_inline and ";;#ASMEND" not in line)
        written[mnemonic_of(" ".join(line.split()))].append(None if is_inline else number)
    found = defaultdict(list)
    for pc, _, text in sorted(
        {one for kernel in code.kernels.values() for one in code.instructions(kernel)}
    ):
        found[mnemonic_of(text)].append(pc)
    return {
        pc: number
        for mnemonic, pcs in found.items()
        if len(pcs) == len(written[mnemonic])
        for pc, number in zip(pcs, written[mnemonic], strict=True)
        if number is not None
    }


def _nops(program: Program, line_of: dict[int, int]) -> dict[int, int]:
    """How many to put before each line."""
    before: dict[int, int] = defaultdict(int)
    lines = [line_of.get(instruction.pc) for instruction in program.instructions]
    for hazard in sorted(_all_hazards(program), key=lambda hazard: hazard.second):
        if lines[hazard.first] is None or lines[hazard.second] is None:
            continue
        between = range(hazard.first + 1, hazard.second)
        is_straight = hazard.first < hazard.second and all(
            program.targets[index] is None for index in between
        )
        added = sum(before[index] for index in between) if is_straight else 0
        before[hazard.second] = max(before[hazard.second], hazard.missing() - added)
    return {line: before[index] for index, line in enumerate(lines) if line and before[index]}
