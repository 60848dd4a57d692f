"""Small tables that put a conclusion's figures among its exhibits."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from workbench.studies.framework import Exhibit


def labelled(rows: Mapping[str, Mapping[str, object]], label: str) -> pd.DataFrame:
    """A row for each key, in a column called `label`."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=label))


def bars(caption: str, table: pd.DataFrame, unit: str | None = None, **options: Any) -> Exhibit:
    """The first column labels the rows. Each of the others is a bar, unless `value` names some."""
    label, *values = table.columns
    options = {"label": label, "value": values, "unit": unit} | options
    return Exhibit(caption, table, "charts.bars", options)


def facts(caption: str, values: Mapping[Any, object]) -> Exhibit:
    return Exhibit(caption, pd.DataFrame([values]))
