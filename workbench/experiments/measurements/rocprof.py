"""Reads rocprofv3's counter_collection.csv and kernel_trace.csv, even after a spreadsheet has."""

import csv
import functools
import io
import math
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from workbench.support.errors import WorkbenchError
from workbench.toolchain.files import decode_text, read_bytes

DELIMITERS = ",;\t|"
COUNTER_COLUMNS = {"kernelname", "countername", "countervalue"}
TRACE_COLUMNS = {"kernelname", "starttimestamp", "endtimestamp"}
DISPATCH = ["file", "process", "dispatch", "kernel", "grid_lanes", "block_lanes"]
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
ROUNDED_NUMBER = re.compile(r"\d([.,]\d{1,5})?E\+(0[6-9]|[1-9]\d)")  # rocprofv3 writes nine digits
GROUPED_NUMBER = re.compile(r"(\d{1,3}(?:([,.' ])\d{3})(?:\2\d{3})*)(?:(?!\2)[,.](\d+))?", re.ASCII)


def read_rocprof(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each dispatch and quantity: a counter, or `seconds`."""
    if not paths:
        raise WorkbenchError("name at least one of rocprofv3's CSV files")
    rows = [row for path in dict.fromkeys(paths) for row in _read(path)]
    table = pd.DataFrame(rows, columns=[*DISPATCH, "quantity", "value"])
    # A counter may have a row for each hardware instance.
    totals = table.groupby([*DISPATCH, "quantity"], sort=False, dropna=False, as_index=False).sum()
    return totals.astype({"grid_lanes": "Int64", "block_lanes": "Int64"}).assign(origin="measured")


class _Record:
    def __init__(self, place: str, header: list[str], row: list[str], delimiter: str) -> None:
        self.place, self.delimiter = place, delimiter
        self.titles = {_plain(title): title for title in header}
        self.cells = {_plain(title): cell for title, cell in zip(header, row, strict=False)}

    def number(self, column: str) -> float:
        text = re.sub(r"\s", " ", self.cells[column])
        grouped = GROUPED_NUMBER.fullmatch(text)
        if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", text) and ("," in text or self.delimiter == ";"):
            raise self.refusal(column, "may be thousands or a fraction; save it with no separator")
        if not PLAIN_NUMBER.fullmatch(text):
            if grouped and not text.startswith("0"):
                text = re.sub(r"\D", "", grouped[1]) + (f".{grouped[3]}" if grouped[3] else "")
            text = text.replace(",", ".")
        if not PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise self.refusal(column, "is not a number")
        return int(text) if text.isdigit() and int(text) < 2**63 else float(text)

    def lanes(self, column: str) -> int | None:
        """Counter files give the total, and kernel traces each axis."""
        axes = [name for name in (column, *(column + axis for axis in "xyz")) if name in self.cells]
        total = math.prod(map(self.number, axes))
        if not 0 <= total < 2**63 or total % 1:
            raise self.refusal(axes[0], "is not a number of lanes")
        return int(total) if axes else None

    def seconds(self) -> float | None:
        """None where a spreadsheet has rounded the timestamps, as in 9.33139E+13."""
        start, end = self.number("starttimestamp"), self.number("endtimestamp")
        if "e" in (self.cells["starttimestamp"] + self.cells["endtimestamp"]).lower():
            return None
        if end < start:
            raise self.refusal("endtimestamp", "is before the start")
        return (end - start) / 1e9

    def refusal(self, column: str, reason: str) -> WorkbenchError:
        cell = f"{self.titles[column]} {self.cells[column][:60]!r}"
        return WorkbenchError(f"{self.place}: {cell} {reason}")


def _read(path: str | os.PathLike[str]) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = []
    times: dict[tuple[Any, ...], float | None] = {}
    for index, record in enumerate(_records(path)):
        cells = record.cells
        if not cells["kernelname"]:
            raise record.refusal("kernelname", "is empty; if this row holds totals, delete it")
        number = cells.get("dispatchid") or cells.get("correlationid") or str(index)
        dispatch = (
            os.fspath(path),
            cells.get("processid", "").removesuffix(".0"),
            number.removesuffix(".0"),
            " ".join(cells["kernelname"].split()),
            record.lanes("gridsize"),
            record.lanes("workgroupsize"),
        )
        if "countervalue" in cells:
            if ROUNDED_NUMBER.fullmatch(cells["countervalue"]):
                warnings.warn(f"{path}: a spreadsheet has rounded some counters", stacklevel=1)
            rows.append((*dispatch, cells["countername"], float(record.number("countervalue"))))
        if "starttimestamp" in cells and "endtimestamp" in cells:
            times[dispatch] = record.seconds()
    if None in times.values():
        loss = (
            f"{path}: a spreadsheet has rounded the timestamps; use the file that rocprofv3 wrote"
        )
        if not rows:
            raise WorkbenchError(loss)
        warnings.warn(f"{loss} for times", stacklevel=1)
        times.clear()
    if not rows and not times:
        raise WorkbenchError(f"{path} holds no dispatch")
    return rows + [(*dispatch, "seconds", seconds) for dispatch, seconds in times.items()]


def _records(path: str | os.PathLike[str]) -> Iterator[_Record]:
    lines = decode_text(read_bytes(path)).split("\n")
    first, delimiter, header = _find_header(path, lines)
    reader = csv.reader(
        io.StringIO("\n".join(lines[first + 1 :])), delimiter=delimiter, skipinitialspace=True
    )
    try:
        for row in reader:
            place, cells = f"{path}, line {first + 1 + reader.line_num}", [c.strip() for c in row]
            if sum(map(bool, cells)) <= 1 and not "".join(cells)[:1].isdigit():
                continue  # an empty row, a title or a note
            if list(map(_plain, cells)) == list(map(_plain, header)):
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise WorkbenchError(f"{place} has {len(cells)} fields, not {len(header)}")
            yield _Record(place, header, cells, delimiter)
    except csv.Error as error:
        raise WorkbenchError(f"{path}, line {first + 1 + reader.line_num}: {error}") from None


def _find_header(path: str | os.PathLike[str], lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's index among the lines, its delimiter and its column names."""
    for index, line in enumerate(lines):
        for delimiter in DELIMITERS if "kernelname" in _plain(line) else ():
            header = [cell.strip('" ') for cell in line.split(delimiter)]
            names = set(map(_plain, header))
            has_counters = "countername" in names or "countervalue" in names
            if names >= (COUNTER_COLUMNS if has_counters else TRACE_COLUMNS):
                return index, delimiter, header
    raise WorkbenchError(
        f"{path} is not a counter_collection or kernel_trace CSV of rocprofv3: no row names "
        "Kernel_Name with Counter_Name and Counter_Value, or with Start_ and End_Timestamp. "
        "Profile with --output-format csv, and save from a spreadsheet as CSV"
    )


@functools.lru_cache(maxsize=256)
def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
