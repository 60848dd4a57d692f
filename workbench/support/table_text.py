"""Numbers and tables as text for reading."""

from numbers import Integral, Real

import numpy as np
import pandas as pd

ROWS_SHOWN = 30


def number_text(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def cell_text(value: object, column: object = "") -> str:
    """A table's cell, the same in a terminal and in HTML. A missing value is blank."""
    if value is None or value is pd.NA or (isinstance(value, Real) and value != value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:#x}" if str(column).rpartition("_")[2] == "pc" else _whole_text(int(value))
    return number_text(float(value)) if isinstance(value, Real) else str(value)


def _whole_text(value: int) -> str:
    return f"{value:,}" if abs(value) >= 10_000 else str(value)


def has_labels(table: pd.DataFrame) -> bool:
    """Whether the index says more than the rows' positions."""
    return any(table.index.names) or table.index.dtype.kind not in "iu"


def table_text(table: pd.DataFrame, rows: int = ROWS_SHOWN) -> str:
    if table.empty:
        return "(none)"
    shown = table.head(rows)
    cells = [list(map(cell_text, row, shown.columns)) for row in shown.itertuples(index=False)]
    text = pd.DataFrame(cells, shown.index, shown.columns).to_string(index=has_labels(table))
    hidden = len(table) - rows
    return text + (f"\n... and {hidden:,} more rows" if hidden > 0 else "")
