"""Tables as CSV for spreadsheets, and as JSON for programs."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from workbench.experiments.store.columns import records
from workbench.support.errors import WorkbenchError
from workbench.support.table_text import has_labels


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula, CK's flags included, gets an apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    table = flattened(table)
    texts = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    safe = table.assign(**{str(name): table[name].map(inert) for name in texts})
    return safe.rename(columns=inert).to_csv(index=False)


def json_text(value: pd.DataFrame | Mapping[str, Any]) -> str:
    """An object, or an array of one for each row. What is missing or not finite is null."""

    def finite(row: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: None if isinstance(cell, float) and not math.isfinite(cell) else cell
            for name, cell in row.items()
        }

    plain = (
        finite(value) if isinstance(value, Mapping) else [*map(finite, records(flattened(value)))]
    )
    return json.dumps(plain, indent=2, default=str) + "\n"


def flattened(table: pd.DataFrame | pd.Series[Any]) -> pd.DataFrame:
    """With one row of distinct headings, and the index as columns if it holds labels."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise WorkbenchError(f"expected a DataFrame, not {type(table).__name__}")
    flat = pd.DataFrame(table)
    flat = flat.set_axis([_heading(name) for name in flat.columns], axis="columns")
    if has_labels(flat):
        labels = flat[[]].reset_index(allow_duplicates=True).rename(columns=str)
        flat = flat.reset_index(drop=True)
        # set_index(drop=False) leaves the same column in both places.
        copies = [name for name in labels if name in flat and flat[name].equals(labels[name])]
        labels = labels.drop(columns=copies).rename(
            columns=lambda n: f"{n} (index)" if n in flat else n
        )
        flat = pd.concat([labels, flat], axis="columns")
    if flat.columns.has_duplicates:
        raise WorkbenchError(f"two columns are named {flat.columns[flat.columns.duplicated()][0]}")
    return flat


def _heading(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
