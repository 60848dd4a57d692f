"""Names places in a kernel: instructions with their source lines, and where a probe stops."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench.emulator.recording import Recording
from workbench.emulator.sampling import flat_index
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject, Instruction

Place = str | int
Workgroup = int | Sequence[int]

SOURCE_LINE = re.compile(r"(.*):(\d+)")


def place_table(code: CodeObject, instructions: Iterable[Instruction]) -> pd.DataFrame:
    """One row an instruction: pc, text, file and line."""
    rows = [(pc, text, *(code.source_line(pc) or (None, None))) for pc, _, text in instructions]
    return pd.DataFrame(rows, columns=["pc", "text", "file", "line"]).astype({"line": "Int64"})


def describe_instruction(recording: Recording, index: int, prefix: str = "") -> dict[str, Any]:
    """Its pc, text, file and line, each under a name that starts with `prefix`."""
    pc, _, text = recording.program.instructions[index]
    file, line = recording.dispatch.code.source_line(pc) or (None, None)
    return {f"{prefix}pc": pc, f"{prefix}text": text, f"{prefix}file": file, f"{prefix}line": line}


def cite_instruction(recording: Recording, index: int) -> str:
    pc, _, _ = recording.program.instructions[index]
    line = recording.dispatch.code.source_line(pc)
    where = f"{line.file}:{line.line}" if line else f"pc {pc:#x}"
    return f"{recording.program.decoded[index].mnemonic} at {where}"


def workgroup_index(recording: Recording, workgroup: Workgroup) -> int:
    """From a flat index, or from (x, y, z) with trailing zeros left out."""
    return index_in_grid(recording.dispatch.grid, workgroup)


def index_in_grid(grid: tuple[int, int, int], workgroup: Workgroup) -> int:
    if isinstance(workgroup, (int, np.integer)):
        if 0 <= workgroup < grid[0] * grid[1] * grid[2]:
            return int(workgroup)
    elif isinstance(workgroup, (tuple, list, np.ndarray)) and 1 <= len(workgroup) <= 3:
        x, y, z = (*workgroup, 0, 0)[:3]
        is_whole = all(isinstance(value, (int, np.integer)) for value in (x, y, z))
        if is_whole and all(0 <= a < b for a, b in zip((x, y, z), grid, strict=True)):
            return flat_index((int(x), int(y), int(z)), grid)
    raise WorkbenchError(f"there is no workgroup {workgroup!r} in the grid {grid}")


def barrier_instructions(recording: Recording) -> list[int]:
    definitions = [decoded.definition for decoded in recording.program.decoded]
    return [index for index, found in enumerate(definitions) if found and found.syntax == "arrives"]


def stops_at(recording: Recording, at: Place) -> list[int]:
    """The instructions before which a probe at `at` stops.

    `at` is "barrier", "end", a probe point's name, "file:line" (":line" in any file), or a pc.
    """
    program, code = recording.program, recording.dispatch.code
    if isinstance(at, (int, np.integer)):
        if at not in program.index_of:
            raise WorkbenchError(f"no instruction starts at pc {at:#x}; a source line is ':{at}'")
        return [program.index_of[int(at)]]
    points = [point for point in code.probe_points if point.pc in program.index_of]
    if named := {program.index_of[point.pc] for point in points if point.name == at}:
        return sorted(named)
    if at == "barrier":
        return barrier_instructions(recording)
    if at == "end":
        return [index for index, one in enumerate(program.decoded) if one.mnemonic == "s_endpgm"]
    if isinstance(at, str) and (match := SOURCE_LINE.fullmatch(at)):
        return [_first_of_line(recording, match[1], int(match[2]))]
    names = ", ".join(repr(name) for name in sorted({point.name for point in points})) or "none"
    raise WorkbenchError(
        f"cannot stop at {at!r}: give 'barrier', 'end', 'file:line', a pc or a probe point "
        f"(this kernel has {names})"
    )


def _first_of_line(recording: Recording, file: str, number: int) -> int:
    """The first of the line's instructions that ran most often, which is one in its loop."""
    code = recording.dispatch.code
    lines = [code.source_line(pc) for pc, _, _ in recording.program.instructions]
    in_file = {
        index: line
        for index, line in enumerate(lines)
        if line and (not file or f"/{line.file}".endswith(f"/{file.lstrip('/')}"))
    }
    matches = [index for index, line in in_file.items() if line.line == number]
    if not matches:
        near = sorted({line.line for line in in_file.values()}, key=lambda n: abs(n - number))[:3]
        hint = f"the nearest lines with code are {sorted(near)}" if near else "that file has none"
        raise WorkbenchError(f"no instruction belongs to {file}:{number}; {hint}")
    if len(files := {in_file[index].file for index in matches}) > 1:
        raise WorkbenchError(f"line {number} has code in {sorted(files)}; name the file")
    return max(matches, key=lambda index: recording.counts[index])
