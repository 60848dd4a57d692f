"""What changed between two sets of results."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from workbench.experiments.store.columns import caveats, records, tidy
from workbench.experiments.store.results import check_columns, load_results
from workbench.support.errors import WorkbenchError

Results = pd.DataFrame | str | os.PathLike[str]
Row = dict[str, Any]
Change = tuple[str, Any, Any, str]  # what, old, new, verdict

_COLUMNS = ["problem", "verdict", "what", "old", "new", "ratio", "command"]
_VERDICTS = ("regression", "improvement", "change")
_STATUS_CHANGES = {("unsupported", now): "regression" for now in ("invalid", "error")}
_STATUS_CHANGES |= {(was, "valid"): "improvement" for was in ("invalid", "error", "unsupported")}


def compare(old: Results, new: Results, tolerance: float = 0.02) -> pd.DataFrame:
    """A row for each difference, with regressions first. No row means no difference.

    A regression is a valid point that is no longer valid or no longer there, more findings, more
    scratch memory, a check that is no longer made, or a time longer by more than `tolerance`.
    """
    if not 0 <= tolerance < float("inf"):
        raise WorkbenchError(f"tolerance={tolerance} must be a share, such as 0.02")
    pairs = _pair(_rows(old, "old"), _rows(new, "new"))
    if not any(before and after for before, after in pairs):
        raise WorkbenchError("the two sets of results have no point in common")
    changes = [
        (row["problem"], verdict, what, was, now, _ratio(was, now), row["command"])
        for before, after in pairs
        if (row := after or before)
        for what, was, now, verdict in _changes(before, after, tolerance)
    ]
    changes.sort(key=lambda change: _VERDICTS.index(change[1]))
    table = pd.DataFrame(changes, columns=_COLUMNS, dtype=object).astype({"ratio": float})
    table.attrs["caveats"] = caveats(tidy([after for _, after in pairs if after]))
    table.attrs["points"] = sum(bool(before and after) for before, after in pairs)
    return table


def _ratio(old: Any, new: Any) -> float | None:
    are_numbers = {type(old), type(new)} <= {int, float}
    return new / old if are_numbers and old else None


def _rows(results: Results, name: str) -> dict[str, Row]:
    table = results if isinstance(results, pd.DataFrame) else load_results(results)
    check_columns(table, name)
    if (versions := table["workbench_hash"].nunique()) > 1:
        warnings.warn(
            f"the {name} results come from {versions} versions of the workbench or its kernels: "
            "a sweep leaves the rows of its store that it does not run",
            stacklevel=3,
        )
    return {row["command"]: row for row in records(table)}


def _pair(old: dict[str, Row], new: dict[str, Row]) -> list[tuple[Row | None, Row | None]]:
    """By command; then by problem and target where that is unambiguous, to compare two knobs."""
    pairs: list[tuple[Row | None, Row | None]] = [(old[c], new[c]) for c in old if c in new]
    gone = [row for command, row in old.items() if command not in new]
    added = [row for command, row in new.items() if command not in old]
    was, now = Counter(map(_question, gone)), Counter(map(_question, added))
    partners = {_question(r): r for r in added if was[_question(r)] == now[_question(r)] == 1}
    pairs += [(row, partners.get(_question(row))) for row in gone]
    return pairs + [(None, row) for row in added if _question(row) not in partners]


def _question(row: Row) -> tuple[str, str]:
    return row["problem"], row["target"]


def _changes(old: Row | None, new: Row | None, tolerance: float) -> Iterator[Change]:
    was, now = (row["status"] if row else "absent" for row in (old, new))
    if was != now:
        verdict = "regression" if was == "valid" else _STATUS_CHANGES.get((was, now), "change")
        yield "status", was, now, verdict
    if old is None or new is None or not {was, now} <= {"valid", "invalid"}:
        return
    for count in ("findings", "scratch_bytes"):
        if old[count] is not None and new[count] is None:
            yield count, old[count], "not checked", "regression"
        elif new[count] is not None and (old[count] or 0) != new[count]:
            worse = new[count] > (old[count] or 0)
            yield count, old[count], new[count], "regression" if worse else "improvement"
    yield from _time_changes(old, new, tolerance)
    for fact in ("kernel", "sampled", "lds_conflict_cycles", "lds_bytes", "vgprs", "compiler"):
        if old[fact] != new[fact]:
            yield fact, old[fact], new[fact], "change"


def _time_changes(old: Row, new: Row, tolerance: float) -> Iterator[Change]:
    was, now = (f"{r['time_origin']} for {r['device']}" if r["ms"] else "none" for r in (old, new))
    if was != now:
        yield "time (not comparable)", was, now, "regression" if now == "none" else "change"
    elif old["ms"] and abs(ratio := new["ms"] / old["ms"] - 1) > tolerance:
        verdict = "regression" if ratio > 0 else "improvement"
        yield f"{old['time_origin']} ms", old["ms"], new["ms"], verdict
