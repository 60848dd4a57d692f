"""What changed between two builds, as tables and as Markdown for a pull request."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pandas as pd

from workbench.api.static import markdown
from workbench.api.static.alignment import align
from workbench.api.static.operations import PIPES
from workbench.api.static.report import ROWS_SHOWN, Report, for_reading

CONTEXT = 2
LINES_SHOWN = 400  # GitHub takes 65,536 characters in one comment


class Side(NamedTuple):
    """A build, and what a launch of it gave: each quantity's value and origin."""

    report: Report
    launched: Mapping[str, tuple[Any, str]]
    caveat: str | None = None  # About its modelled cycles.


class Difference:
    """`old` and `new` are the two static reports."""

    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old.report, new.report
        self._launched = old.launched, new.launched
        self._cautions = [f"Caution: {side.caveat}." for side in (old, new) if side.caveat]

    @property
    def identical(self) -> bool:
        """Whether the instructions are the same, but for the numbers of their registers."""
        return bool((self.instructions["change"] == "same").all())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Resources, and the cycles and counters that both launches have."""
        old, new = self._launched
        rows = [
            (name, value, self.new.resources[str(name)], "static")
            for name, value in self.old.resources.items()
        ]
        rows += [
            (name, value, new[name][0], origin)
            for name, (value, origin) in old.items()
            if name in new
        ]
        table = pd.DataFrame(rows, columns=["quantity", "old", "new", "origin"], dtype=object)
        changes = [b - a if isinstance(a, Real) else None for _, a, b, _ in rows]
        table.insert(3, "change", pd.Series(changes, dtype=object))
        return table.set_index("quantity")

    @cached_property
    def loops(self) -> pd.DataFrame:
        """Each count that differs between two loops of the same number."""
        counts = ["instructions", *PIPES, "invariant"]
        old, new = (
            report.loops.melt("loop", counts, "quantity").set_index(["loop", "quantity"])["value"]
            for report in (self.old, self.new)
        )
        changed = _changed(old.dropna(), new.dropna()).reset_index()
        return changed.sort_values("loop", kind="stable", ignore_index=True)

    @cached_property
    def mnemonics(self) -> pd.DataFrame:
        """Each mnemonic whose count differs, the largest change first."""
        old, new = (
            report.instructions["mnemonic"].value_counts() for report in (self.old, self.new)
        )
        changed = _changed(old, new).sort_index().reset_index()
        return changed.sort_values(
            "change", key=lambda c: -c.abs(), kind="stable", ignore_index=True
        )

    @cached_property
    def instructions(self) -> pd.DataFrame:
        """Both listings side by side; `change` is same, removed, added or rewired."""
        pairs = pd.DataFrame(
            align(self.old._flow, self.new._flow), columns=["change", "old", "new"]
        )
        sides = [
            report.instructions[["pc", "text", "file", "line"]]
            .astype({"pc": "Int64"})
            .reindex(pairs[side])
            .reset_index(drop=True)
            .add_prefix(f"{side}_")
            for side, report in (("old", self.old), ("new", self.new))
        ]
        return pd.concat([pairs["change"], *sides], axis="columns")

    def to_markdown(self, whole: bool = False) -> str:
        """Long tables and the listing are cut short, unless `whole`."""
        names = (f"{markdown.escape(r.name)} ({r.target})" for r in (self.old, self.new))
        counts = self.instructions["change"].value_counts()
        verdict = ", ".join(f"{counts.get(c, 0):,} {c}" for c in ("removed", "added", "rewired"))
        parts = [
            f"## {' → '.join(dict.fromkeys(names))}",
            "The instructions are the same, register numbers aside."
            if self.identical
            else f"Instructions, register numbers aside: {verdict}.",
            *dict.fromkeys([*self.old.notes, *self.new.notes, *self._cautions]),
            markdown.table(self.summary.reset_index()),
        ]
        lacking = pd.concat([self.old.unsupported, self.new.unsupported]).drop_duplicates("text")
        tables = {"Loops": self.loops, "Mnemonics": self.mnemonics}
        for title, table in (tables | {"Instructions that the emulator lacks": lacking}).items():
            if not table.empty:
                shown = markdown.table(for_reading(table), None if whole else ROWS_SHOWN)
                parts += [f"### {title}", shown]
        if not self.identical:
            lines = self._listing()
            if not whole and len(lines) > LINES_SHOWN:
                lines[LINES_SHOWN:] = [f"... and {len(lines) - LINES_SHOWN:,} more lines"]
            opening = "<details><summary>Instructions</summary>"
            parts += [opening, markdown.fenced(lines, "diff"), "</details>"]
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _listing(self) -> list[str]:
        table = self.instructions
        is_changed = (table["change"] != "same").rolling(2 * CONTEXT + 1, 1, center=True).max()
        lines = []
        rows = zip(is_changed, table.to_dict("records"), strict=True)
        for is_shown, group in itertools.groupby(rows, key=lambda row: row[0]):
            hunk = [row for _, row in group] if is_shown else []
            lines += [_heading(row) for row in hunk if row["change"] != "same"][:1]
            for row in hunk:
                if row["change"] in ("removed", "rewired"):
                    lines.append(f"- {row['old_text']}")
                if row["change"] != "removed":
                    lines.append(f"{' ' if row['change'] == 'same' else '+'} {row['new_text']}")
        return lines


def _heading(row: Mapping[Any, Any]) -> str:
    side = "old" if row["change"] == "removed" else "new"
    pc, file, line = (row[f"{side}_{column}"] for column in ("pc", "file", "line"))
    return f"@@ {side} {pc:#x}{'' if pd.isna(file) else f' {PurePosixPath(file).name}:{line}'} @@"


def _changed(old: "pd.Series[Any]", new: "pd.Series[Any]") -> pd.DataFrame:
    table = pd.concat({"old": old, "new": new}, axis="columns").astype(float).fillna(0).astype(int)
    table["change"] = table["new"] - table["old"]
    return table[table["change"] != 0]
