"""Small tables that put a conclusion's figures among its exhibits."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from workbench.studies.framework import Exhibit


def labelled(rows: Mapping[str, Mapping[str, object]], label: str) -> pd.DataFrame:
    """A row for each key, in a column called `label`."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=label))


def facts(caption: str, values: Mapping[Any, object]) -> Exhibit:
    return Exhibit(caption, pd.DataFrame([values]))
