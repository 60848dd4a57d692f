"""The columns of a table of results."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from workbench.fmha.problem import Problem
from workbench.fmha.problem.definition import FOLLOWERS
from workbench.model.devices import CAVEATS
from workbench.support.displays import show

# They follow the columns that say what was asked. Missing means not collected, never zero.
RESULT_COLUMNS = {
    "status": "string",
    "reason": "string",
    "sampled": "boolean",
    "findings": "Int64",
    "max_error": "float64",
    "error_ratio": "float64",
    "wrong_share": "float64",
    "cycles": "Int64",
    "ms": "float64",
    "tflops": "float64",
    "gb_per_s": "float64",
    "time_origin": "string",
    "lds_conflict_cycles": "Int64",
    "lds_bytes": "Int64",
    "vgprs": "Int64",
    "sgprs": "Int64",
    "scratch_bytes": "Int64",
    "kernel": "string",
    "backend": "string",
    "device": "string",
    "compiler": "string",
    "source_hash": "string",
    "code_hash": "string",
    "workbench_hash": "string",
    "fingerprint": "string",
}
_DTYPES = {"boolean": "boolean", "floating": "float64", "mixed-integer-float": "float64"}
_INTEGERS = {"Int64": range(-(2**63), 2**63), "UInt64": range(2**64)}
_FLAGS = [field.name for field in fields(Problem)]
SHAPE_COLUMNS = ["prec", "b", "h", "h_k", "s", "s_k", "d", "d_v", "mask"]
_LAST = ["seed", "problem", "command"]


def tidy(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows as a table with a fixed order of columns and one type in each."""
    seen = dict.fromkeys(name for row in rows for name in row)
    flags = [name for name in _FLAGS if name in seen and name not in _LAST]
    asked = dict.fromkeys([*SHAPE_COLUMNS, *flags, "target", "pipeline", *seen])
    names = [n for n in asked if n not in RESULT_COLUMNS and n not in _LAST]
    columns = {}
    for name in [*names, *RESULT_COLUMNS, *_LAST]:
        # A row lists only the flags that it changed; the others are at their defaults.
        default = _default(name) if name in flags and name not in SHAPE_COLUMNS else None
        values = [default if row.get(name) is None else row[name] for row in rows]
        columns[name] = _column(values, RESULT_COLUMNS.get(name))
    table = pd.DataFrame(columns)
    # pandas would hide the middle columns, which are the results. What is derived from this
    # table shows as any other.
    object.__setattr__(table, "_repr_html_", partial(_as_html, table))
    return table


def _as_html(table: pd.DataFrame) -> str:
    if not RESULT_COLUMNS.keys() <= set(table):
        return table.to_html(notebook=True, max_rows=60)
    return str(show("sweep", table))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows that `tidy` would make this table from."""
    plain = table.astype(object).where(table.notna(), None)
    return [dict(zip(table.columns, row, strict=True)) for row in plain.to_numpy()]


def _default(flag: str) -> Any:
    value = getattr(Problem(), flag)
    return "" if value == () else value


def _column(values: list[Any], dtype: str | None) -> "pd.Series[Any]":
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if dtype is None and kind == "integer":
        present = [int(value) for value in values if value is not None]
        dtype = next((t for t, fits in _INTEGERS.items() if all(n in fits for n in present)), None)
    if (dtype := dtype or _DTYPES.get(kind, "string")) == "string":
        return pd.Series([None if value is None else str(value) for value in values], dtype=str)
    return pd.Series(values, dtype=dtype)


def varying(table: pd.DataFrame) -> list[str]:
    """The columns that say what was asked and differ between rows, without mere followers."""
    asked = [name for name in table if name not in RESULT_COLUMNS and name not in _LAST[1:]]
    names = [str(name) for name in asked if table[name].nunique(dropna=False) > 1]
    return [n for n in names if n not in FOLLOWERS or not table[n].equals(table[FOLLOWERS[n]])]


def brief(table: pd.DataFrame) -> pd.DataFrame:
    """What tells the rows apart, and the main results, with the origin of the time in its name."""
    origins = table["time_origin"].dropna().unique()
    names = [*(varying(table) or ["problem"]), "status", "findings", "error_ratio", "ms", "tflops"]
    names += ["sampled"] * bool(table["sampled"].any()) + ["time_origin"] * (len(origins) > 1)
    names += ["reason"] * bool(table["reason"].any())
    marked = {name: f"{name} ({origins[0]})" for name in ("ms", "tflops") if len(origins) == 1}
    return table[names].rename(columns=marked | {"error_ratio": "error / tolerance"})


def tally(table: pd.DataFrame) -> str:
    """Such as "5 valid, 1 unsupported"."""
    parts = [f"{count} {status}" for status, count in table["status"].value_counts().items()]
    if hazardous := int((table["findings"] > 0).sum()):
        parts.append(f"{hazardous} with findings")
    return ", ".join(parts)


def caveats(table: pd.DataFrame) -> list[str]:
    """What to know before trusting the table's modelled times."""
    devices = set(table.loc[table["time_origin"] == "modelled", "device"])
    return [caveat for device, caveat in CAVEATS.items() if device in devices]
