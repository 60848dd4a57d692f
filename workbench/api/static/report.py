"""The static report of one kernel: resources, loops, waits and work that a loop repeats."""

import re
from collections import Counter
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from workbench.api.static import markdown
from workbench.api.static.flow import Flow, Loop
from workbench.api.static.invariants import invariant_work
from workbench.api.static.operations import PIPES, operations_of
from workbench.support.errors import Unsupported
from workbench.toolchain.code_object import CodeObject, KernelInfo
from workbench.toolchain.names import spellings

ROWS_SHOWN = 40
LDS_ACCESS = re.compile(r"ds_(read|write|load|store)")
UNKNOWN_LDS = (
    "The kernel uses dynamic LDS, whose size a code object does not record, so its occupancy may "
    "be lower than shown. Give the size as `--lds` or `lds=`."
)
OPTIONAL_INTEGERS = ("line", "first_line", "last_line", "loop", "invariant")


class Report:
    """Every number here is static. Loops are numbered from 1 in the order of the code."""

    def __init__(self, code: CodeObject, kernel: KernelInfo, lanes: int, dynamic_lds: int) -> None:
        if not code.target.is_emulated:
            raise Unsupported(
                f"reports and diffs read only AMD code; for {code.target.name}, "
                "see the kernel's `info` and `isa`"
            )
        self.name = spellings(kernel.name).instance
        self.target = code.target.name
        self._code, self._kernel = code, kernel
        self._lanes, self._lds_bytes = lanes, kernel.lds_bytes + dynamic_lds
        self._flow = Flow(operations_of(code, kernel))

    @cached_property
    def resources(self) -> "pd.Series[Any]":
        """Registers, spills, LDS, and the occupancy of one compute unit with what limits it."""
        kernel, operations = self._kernel, self._flow.operations
        held = self._code.occupancy(kernel, self._lanes, self._lds_bytes - kernel.lds_bytes)
        figures = {
            "instructions": len(operations),
            "code_bytes": sum(operation.size for operation in operations),
            "vgprs": kernel.vgprs,
            "agprs": kernel.agprs,
            "sgprs": kernel.sgprs,
            "vgpr_spills": kernel.vgpr_spills,
            "sgpr_spills": kernel.sgpr_spills,
            "scratch_bytes": kernel.scratch_bytes,
            "lds_bytes": self._lds_bytes,
            "block": self._lanes,
            "workgroups_per_cu": held.workgroups,
            "waves_per_simd": held.waves_per_simd,
            "limiter": held.limiter,
        }
        return pd.Series(figures, dtype=object, name="static")

    @property
    def notes(self) -> list[str]:
        """Where the resources say less than they seem to."""
        mnemonics = (operation.mnemonic for operation in self._flow.operations)
        uses_lds = any(LDS_ACCESS.match(mnemonic) for mnemonic in mnemonics)
        notes = [UNKNOWN_LDS] if uses_lds and not self._lds_bytes else []
        if added := sum(one.pc in self._code.added_no_ops for one in self._flow.operations):
            notes.append(f"The workbench added {added} of the no-ops, which the compiler left out.")
        return notes

    @cached_property
    def instructions(self) -> pd.DataFrame:
        """One row an instruction, with its pipe, its innermost loop and its source line."""
        loops = self._flow.innermost_loop
        rows = [
            (
                *(operation.pc, operation.text, operation.mnemonic, operation.pipe),
                loops[index] + 1 if index in loops else None,
                *(self._code.source_line(operation.pc) or (None, None)),
            )
            for index, operation in enumerate(self._flow.operations)
        ]
        return _frame(rows, ["pc", "text", "mnemonic", "pipe", "loop", "file", "line"])

    @cached_property
    def loops(self) -> pd.DataFrame:
        """One row a loop, with its instructions by pipe. Counts include those of inner loops."""
        rows = []
        for number, loop in enumerate(self._flow.loops):
            pipes = Counter(self._flow.operations[index].pipe for index in loop.body)
            repeated = self._invariants[number]
            rows.append(
                (
                    *(number + 1, loop.depth, self._flow.operations[loop.header].pc),
                    *(*self._extent(loop), len(loop.body), *(pipes[pipe] for pipe in PIPES)),
                    None if repeated is None else len(repeated),
                )
            )
        place = ["loop", "depth", "pc", "file", "first_line", "last_line"]
        return _frame(rows, [*place, "instructions", *PIPES, "invariant"])

    @cached_property
    def waits(self) -> pd.DataFrame:
        """Waits and barriers, counted by source line."""
        table = self.instructions[self.instructions["pipe"].isin(["wait", "barrier"])]
        keys = ["file", "line", "loop", "text"]
        counts = table.groupby(keys, dropna=False, sort=False, as_index=False).size()
        return counts.rename(columns={"size": "count"})

    @cached_property
    def invariants(self) -> pd.DataFrame:
        """Arithmetic whose result is the same on every trip of its innermost loop."""
        indices = [index for work in self._invariants for index in work or ()]
        columns = ["loop", "pc", "text", "pipe", "file", "line"]
        return self.instructions.loc[indices, columns].reset_index(drop=True)

    @cached_property
    def unsupported(self) -> pd.DataFrame:
        """Instructions that the emulator lacks: reaching one stops a launch."""
        reasons = pd.Series([operation.refusal for operation in self._flow.operations], dtype=str)
        table = self.instructions.assign(reason=reasons)[reasons != ""]
        return table[["pc", "text", "file", "line", "reason"]].reset_index(drop=True)

    def to_markdown(self, whole: bool = False) -> str:
        """Long tables are cut short, unless `whole`."""
        most_rows = None if whole else ROWS_SHOWN
        loops = self.loops.loc[:, [not _all_zero(self.loops, name) for name in self.loops]]
        tables = {
            "Resources": self.resources.rename_axis("quantity").reset_index(),
            "Loops": loops,
            "Waits and barriers": self.waits,
            "Work in a loop that never changes": self.invariants,
            "Instructions that the emulator lacks": self.unsupported,
        }
        parts = [f"## {markdown.escape(self.name)} ({self.target})", *self.notes]
        for title, table in tables.items():
            parts += [f"### {title}", markdown.table(for_reading(table), most_rows)]
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    @cached_property
    def _invariants(self) -> list[list[int] | None]:
        innermost = self._flow.innermost_loop
        found = (invariant_work(self._flow, loop) for loop in self._flow.loops)
        return [
            work and [index for index in work if innermost[index] == number]
            for number, work in enumerate(found)
        ]

    def _extent(self, loop: Loop) -> tuple[str | None, int | None, int | None]:
        """The file that most of the loop comes from, and its first and last line there."""
        places = self.instructions.loc[list(loop.body), ["file", "line"]].dropna()
        if places.empty:
            return None, None, None
        file = places["file"].mode()[0]
        lines = places.loc[places["file"] == file, "line"]
        return file, lines.min(), lines.max()


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """Addresses in hexadecimal, files without their folders, and no column that is empty."""
    shorten = {"pc": hex, "file": lambda file: PurePosixPath(file).name, "line": str}
    shorten |= {"first_line": str, "last_line": str}
    table = table.dropna(axis="columns", how="all").astype(object)
    return table.assign(
        **{
            name: table[name].map(change, na_action="ignore")
            for name, change in shorten.items()
            if name in table
        }
    )


def _all_zero(loops: pd.DataFrame, name: object) -> bool:
    return name in PIPES and not loops[name].any()


def _frame(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    optional = {name: "Int64" for name in OPTIONAL_INTEGERS if name in columns}
    return pd.DataFrame(rows, columns=columns).astype(optional)
