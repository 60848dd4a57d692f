"""Reads rocprofv3's CSV and SQLite files and rocprof-compute's pmc_perf.csv."""

import contextlib
import math
import os
import re
import sqlite3
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.support.errors import WorkbenchError
from workbench.support.tables import (
    Table,
    heading_key,
    may_be_rounded,
    plain_text,
    read_number,
    read_table,
    warn,
)
from workbench.toolchain.files import decode_text, read_bytes

SQLITE = b"SQLite format 3\0"
DISPATCH = ["file", "process", "dispatch", "kernel", "grid_lanes", "block_lanes"]
_TIMES = ("starttimestamp", "endtimestamp")
_OLD_NAMES = {"pid": "processid", "grd": "gridsize", "wgr": "workgroupsize"}
_OLD_NAMES |= {"beginns": "starttimestamp", "endns": "endtimestamp"}
# These describe a dispatch. In a file with no Counter_Name, any other column is a counter.
_DESCRIPTION = re.compile(
    r"(dispatch|correlation|agent|gpu|node|queue|stream|process|thread|kernel|t|gu)id|(queue)?index"
    r"|kernelname|counter(name|value)|(start|end)timestamp|(dispatch|complete)ns|duration(ns)?"
    r"|(grid|workgroup)size[xyz]?|(ldsblock|scratch|groupsegment|privatesegment|wave)size"
    r"|lds(perworkgroup)?|scr(atchperworkitem)?|(arch|accum)?[vs]gpr(count)?|kind|fbar|sig|obj|"
)
# The views of a rocpd database, under the headings of the CSV files.
_QUERIES = (
    "SELECT pid, dispatch_id, kernel_name, grid_size, workgroup_size, counter_name,"
    " value AS counter_value, start AS start_timestamp, [end] AS end_timestamp"
    " FROM counters_collection",
    "SELECT pid, dispatch_id, name AS kernel_name, grid_x * grid_y * grid_z AS grid_size,"
    " workgroup_x * workgroup_y * workgroup_z AS workgroup_size,"
    " start AS start_timestamp, [end] AS end_timestamp FROM kernels",
)


def read_rocprof(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each dispatch and quantity: a counter, or `seconds`."""
    if not paths:
        raise WorkbenchError("name at least one of rocprofv3's files")
    rows = [row for path in dict.fromkeys(paths) for row in _read(path)]
    table = pd.DataFrame(rows, columns=[*DISPATCH, "quantity", "value"])
    return table.astype({"grid_lanes": "Int64", "block_lanes": "Int64"}).assign(origin="measured")


class _Record:
    def __init__(self, table: Table, columns: list[str], position: int, line: int) -> None:
        self.table, self.columns, self.line = table, columns, line
        row = table.rows[line]
        if len(row) < len(columns):
            raise WorkbenchError(f"{table.place(line)} has {len(row)} fields, not {len(columns)}")
        self.cells = cells = dict(zip(columns, row, strict=True))
        if not cells["kernelname"]:
            raise self.refusal("kernelname", "is empty; if this row holds totals, delete it")
        self.times = tuple(self.number(name, whole=True) for name in _TIMES if name in cells)
        self.dispatch = (
            table.source,
            self.label("processid"),
            self.label("dispatchid") or self.label("correlationid") or str(position),
            " ".join(cells["kernelname"].split()),
            self.lanes("gridsize"),
            self.lanes("workgroupsize"),
        )

    def label(self, column: str) -> str:
        text = self.cells.get(column, "")
        number = read_number(text, "", whole=True)
        return text if number is None else str(int(number))

    def number(self, column: str, whole: bool = False) -> Decimal:
        try:
            number = read_number(self.cells[column], self.table.delimiter, whole)
        except WorkbenchError:
            raise self.refusal(column, "may be thousands or a fraction; use no separator") from None
        if number is None:
            raise self.refusal(column, "is not a number")
        return number

    def lanes(self, column: str) -> int | None:
        """Counter files give the total, and kernel traces each axis."""
        axes = [column] if column in self.cells else [column + axis for axis in "xyz"]
        sizes = {name: self.number(name, whole=True) for name in axes if name in self.cells}
        total = math.prod(sizes.values())
        if not 0 <= total < 2**63 or total % 1 or any(map(may_be_rounded, sizes.values())):
            raise self.refusal(next(iter(sizes)), "is not an exact number of lanes")
        return int(total) if sizes else None

    def seconds(self) -> float | None:
        """None where a spreadsheet has rounded the timestamps, as in 9.33139E+13."""
        start, end = self.times
        if may_be_rounded(start) or may_be_rounded(end):
            return None
        if end < start:
            raise self.refusal("endtimestamp", "is before the start")
        return float(end - start) / 1e9

    def refusal(self, column: str, reason: str) -> WorkbenchError:
        cell = f"{self.table.headings[self.columns.index(column)]} {self.cells[column][:60]!r}"
        return WorkbenchError(f"{self.table.place(self.line)}: {cell} {reason}")


def _read(path: str | os.PathLike[str]) -> list[tuple[Any, ...]]:
    data, source = read_bytes(path), os.fspath(path)
    tables = _database(source) if data.startswith(SQLITE) else [_csv(decode_text(data), source)]
    # Two runs in one file may number their dispatches alike, but differ in their times.
    counts: dict[tuple[Any, ...], float] = {}
    times: dict[tuple[Any, ...], float | None] = {}
    rounded = []
    for table in tables:
        counters = _counter_columns(table)
        for record in _once_each(table):
            cells, key = record.cells, (record.dispatch, record.times)
            values = {name: column for column, name in counters.items() if cells[column]}
            if "countername" in cells:
                values[cells["countername"]] = "countervalue"
            for name, column in values.items():
                number = record.number(column)
                # A counter may have a row for each hardware instance.
                counts[*key, name] = counts.get((*key, name), 0) + float(number)
                if number >= 10**6 and len(number.as_tuple().digits) <= 6:  # rocprofv3 writes nine
                    rounded.append(record.line)
            if len(record.times) == 2:
                times[*key, "seconds"] = record.seconds()
    warn(source, "a spreadsheet has rounded some counters", rounded)
    if None in times.values():
        loss = "a spreadsheet has rounded the timestamps; use the file that rocprofv3 wrote"
        if not counts:
            raise WorkbenchError(f"{source}: {loss}")
        warn(source, f"{loss} for times")
        times.clear()
    if not counts and not times:
        raise WorkbenchError(f"{source} holds no dispatch")
    return [(*dispatch, name, value) for (dispatch, _, name), value in (counts | times).items()]


def _column(heading: str) -> str:
    name = heading_key(heading).replace("_", "")
    return _OLD_NAMES.get(name, name)


def _heading_score(cells: Sequence[str], delimiter: str) -> int:
    names = set(map(_column, cells))
    pair = {"countername", "countervalue"}
    has_data = names >= pair if names & pair else names >= set(_TIMES) or "dispatchid" in names
    return "kernelname" in names and has_data


def _csv(text: str, source: str) -> Table:
    table = read_table(plain_text(text), source, _heading_score)
    if table is None:
        raise WorkbenchError(
            f"{source} is not a profile of dispatches: no row names Kernel_Name with Counter_Name "
            "and Counter_Value, or with Start_ and End_Timestamp. Give rocprofv3's results.db, "
            "counter_collection.csv or kernel_trace.csv, and save from a spreadsheet as CSV"
        )
    columns = Counter(filter(None, map(_column, table.headings)))
    if twice := [heading for heading in table.headings if columns[_column(heading)] > 1]:
        raise WorkbenchError(f"{source}: two columns give {twice[0]}")
    notes = [n for n, row in table.rows.items() if not any(row[1:]) and not row[0][:1].isdigit()]
    warn(source, "skipped, as they hold no dispatch", notes)
    last = _column(table.headings[-1])
    if not text.endswith("\n") and (last == "countervalue" or not _DESCRIPTION.fullmatch(last)):
        warn(source, f"the last line has no end, so its {table.headings[-1]} may be cut")
    for line in notes:
        del table.rows[line]
    return table


def _database(source: str) -> list[Table]:
    address = f"{Path(source).expanduser().resolve().as_uri()}?mode=ro"
    tables = []
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            for cursor in map(database.execute, _QUERIES):
                rows = {number: list(map(str, row)) for number, row in enumerate(cursor)}
                tables.append(Table(source, [column[0] for column in cursor.description], rows))
    except sqlite3.Error as error:
        raise WorkbenchError(f"{source} is damaged, or is not rocprofv3's: {error}") from None
    return tables


def _counter_columns(table: Table) -> dict[str, str]:
    """The counters that have a column each, with their names."""
    counters, is_long = {}, "countername" in map(_column, table.headings)
    for index, heading in enumerate(table.headings):
        if not _DESCRIPTION.fullmatch(column := _column(heading)):
            cells = (cell for row in table.rows.values() for cell in row[index : index + 1])
            if not is_long and any(cell[:1].isdigit() for cell in cells):
                counters[column] = heading
            else:
                warn(table.source, f"the column {heading!r} is ignored")
    return counters


def _once_each(table: Table) -> Iterator[_Record]:
    """Leaves out rows that were pasted again. A counter's instances may be equal, but adjoin."""
    columns = list(map(_column, table.headings))
    records = (_Record(table, columns, *entry) for entry in enumerate(table.rows))
    seen: set[tuple[str, ...]] = set()
    repeats, twins = [], []

    def subject(record: _Record) -> tuple[Any, ...]:
        counter = record.cells.get("countername", record.line)
        return record.dispatch, counter, bisect(table.restarts, record.line)

    for _, adjoining in groupby(records, subject):
        run = [(tuple(record.cells.values()), record) for record in adjoining]
        repeats += [record.line for cells, record in run if cells in seen]
        yield from (record for cells, record in run if cells not in seen)
        if len(run) == 2 and run[0][0] == run[1][0] and run[0][0] not in seen:
            twins.append(run[1][1].line)
        seen.update(cells for cells, _ in run)
    warn(table.source, "skipped, as they repeat earlier rows", repeats)
    warn(table.source, "added as hardware instances, though they equal the row above", twins)
