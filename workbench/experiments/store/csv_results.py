"""Reads a sweep's CSV export back, even after a spreadsheet has saved it."""

from decimal import Decimal
from typing import Any

import pandas as pd

from workbench.experiments.store.columns import RESULT_COLUMNS, tidy
from workbench.support.errors import WorkbenchError
from workbench.support.tables import heading_key, located, read_number, read_table
from workbench.toolchain.files import decode_text

_TEXTS = ("prec", "mask", "bias", "init", "target", "pipeline", "problem", "command")
_BOOLEANS = {"true": True, "false": False}


def from_csv(data: bytes, source: str) -> pd.DataFrame:
    table = read_table(
        decode_text(data),
        source,
        lambda cells, _: {"command", "status"} <= {*map(heading_key, cells)},
    )
    if table is None:
        raise WorkbenchError(f"{source} is not a sweep's table: no row names command and status")
    names = list(map(heading_key, table.headings))
    if missing := [name for name in (*RESULT_COLUMNS, "target", "problem") if name not in names]:
        raise WorkbenchError(f"{source} lacks these columns of a sweep: {', '.join(missing)}")
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise WorkbenchError(f"{source}: two columns give {twice[0]}")
    rows = []
    for line, cells in table.rows.items():
        with located(table.place(line)):
            pairs = zip(names, cells, strict=False)
            row = {name: _value(name, cell, table.delimiter) for name, cell in pairs if name}
            if len(cells) < len(names) or "--target=" not in (row["command"] or ""):
                raise WorkbenchError("the row is cut, or is no point of a sweep")
        rows.append(row)
    return tidy(rows)


def _value(name: str, cell: str, delimiter: str) -> Any:
    dtype = "string" if name in _TEXTS else RESULT_COLUMNS.get(name)
    if not cell:
        return "" if name == "reason" else None
    if dtype == "string":
        return cell
    if dtype in ("boolean", None) and cell.lower() in _BOOLEANS:
        return _BOOLEANS[cell.lower()]
    if dtype == "float64" and cell == "inf":
        return float(cell)
    if dtype is None and delimiter == "," and "," in cell:  # a list of lengths
        return cell
    number = read_number(cell, delimiter, whole=dtype != "float64")
    if number is None and dtype is None:
        return cell
    if number is None or dtype == "boolean" or (dtype == "Int64" and not _is_count(number)):
        raise WorkbenchError(f"cannot read {name}={cell!r:.80}")
    is_real = dtype == "float64" or (dtype is None and not cell.lstrip("-").isdigit())
    return float(number) if is_real else int(number)


def _is_count(number: Decimal) -> bool:
    return 0 <= number < 2**63 and number == int(number)
