"""Tables of results in Parquet files, and as CSV for spreadsheets."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.experiments.store.columns import RESULT_COLUMNS, records, tidy
from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError
from workbench.toolchain.files import read_bytes

FORMAT_VERSION = 1
_VERSION_KEY = b"fmha_workbench_format"
_WORK_BETWEEN_WRITES = 10  # In units of the last write's time, so that saving stays a small share.


def save_results(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a sweep's table atomically: as CSV if the name ends in .csv, else as Parquet."""
    if Path(path).suffix.lower() == ".csv":
        write_atomically(path, csv_text(table).encode())
        return
    check_columns(table, "the table")
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    metadata = {**arrow.schema.metadata, _VERSION_KEY: str(FORMAT_VERSION)}
    sink = pa.BufferOutputStream()
    pq.write_table(arrow.replace_schema_metadata(metadata), sink, write_page_checksum=True)
    write_atomically(path, sink.getvalue().to_pybytes())


def load_results(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The table in a Parquet file that a sweep or `save_results` wrote."""
    data = read_bytes(path)
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        version = (file.schema_arrow.metadata or {}).get(_VERSION_KEY, b"").decode()
        rows = file.read(use_threads=False).to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise WorkbenchError(f"{path} is damaged, or is not a Parquet file: {error}") from None
    if not version:
        raise WorkbenchError(f"{path} was not written by a sweep or by save_results")
    if version != str(FORMAT_VERSION):
        raise WorkbenchError(f"{path} has format {version}; this version reads {FORMAT_VERSION}")
    return tidy(rows)


def check_columns(table: pd.DataFrame, name: str) -> None:
    wanted = ("command", "problem", "target", *RESULT_COLUMNS)
    if missing := [column for column in wanted if column not in table]:
        raise WorkbenchError(f"{name} lacks these columns of a sweep: {', '.join(missing)}")


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula, CK's flags included, gets an apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    texts = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    safe = table.assign(**{str(name): table[name].map(inert) for name in texts})
    return safe.rename(columns=inert).to_csv(index=False)


class Store:
    """The file behind a sweep. It keeps the rows of other points, even from a sweep beside it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if self.path.suffix.lower() == ".csv":
            raise WorkbenchError(
                f"a store is a Parquet file, not {path}; export CSV from its table"
            )
        self._unsaved: dict[str, Mapping[str, Any]] = {}
        self._due = 0.0
        self.saved = self._read()
        if not os.path.exists(self.path):
            self._write()  # A path that cannot be written should fail before the work, not after.

    def add(self, row: Mapping[str, Any]) -> None:
        self._unsaved[row["command"]] = row
        self.flush_if_due()

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            started = time.monotonic()
            self._write()
            self._due = time.monotonic() + _WORK_BETWEEN_WRITES * (time.monotonic() - started)

    def _write(self) -> None:
        with _locked(self.path.parent):
            kept = self._read()
            try:
                save_results(tidy(list({**kept, **self._unsaved}.values())), self.path)
            except WorkbenchError as error:
                resume = f"; the rows in it ({len(kept)}) are intact, and the sweep resumes there"
                raise WorkbenchError(f"{error}{resume if kept else ''}") from None
        self._unsaved = {}

    def _read(self) -> dict[str, dict[str, Any]]:
        rows = records(load_results(self.path)) if os.path.exists(self.path) else []
        return {row["command"]: row for row in rows}


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder, since the file is replaced. Where that cannot be done, writes go ahead."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
