"""Tables of results in files, and the store behind a sweep."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.experiments.store.columns import RESULT_COLUMNS, records, tidy
from workbench.experiments.store.csv_results import from_csv
from workbench.experiments.store.exports import csv_text, flattened, json_text
from workbench.support.atomic import check_writable, is_stream, resolved, write_atomically
from workbench.support.errors import WorkbenchError
from workbench.support.formats import choose_format
from workbench.toolchain.files import read_bytes

FORMAT_VERSION = 1
_VERSION_KEY = b"fmha_workbench_format"
_TEXTS = {"CSV": csv_text, "JSON": json_text}
_WORK_BETWEEN_WRITES = 10  # In units of the last write's time, so that saving stays a small share.


def save_results(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a table atomically, as the name says: .csv, .json, or else Parquet.

    `-` prints CSV. An index that holds labels, as after a `groupby`, becomes columns.
    """
    check_writable(path)
    offered = ("CSV", "JSON") if is_stream(path) else ("Parquet", "CSV", "JSON")
    form = choose_format(path, *offered)
    write_atomically(path, _parquet(table) if form == "Parquet" else _TEXTS[form](table).encode())


def load_results(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The table in a Parquet, CSV or JSON file that a sweep or `save_results` wrote."""
    data = read_bytes(path)
    if str(path).lower().endswith((".csv", ".tsv", ".txt")) and not data.startswith(b"PAR1"):
        return from_csv(data, os.fspath(path))
    return _from_json(data, path) if data.startswith(b"[") else _from_parquet(data, path)


def is_store(path: str | os.PathLike[str]) -> bool:
    try:
        return not is_stream(path) and _VERSION_KEY in pq.read_schema(resolved(path)).metadata
    except (pa.ArrowException, OSError, TypeError):
        return False


def _parquet(table: pd.DataFrame) -> bytes:
    table = flattened(table)
    check_columns(table, "the table, which only CSV or JSON can hold,")
    try:
        arrow = pa.Table.from_pandas(table, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise WorkbenchError(f"Parquet cannot hold the table: {error}") from None
    metadata = {**arrow.schema.metadata, _VERSION_KEY: str(FORMAT_VERSION)}
    sink = pa.BufferOutputStream()
    pq.write_table(arrow.replace_schema_metadata(metadata), sink, write_page_checksum=True)
    return bytes(sink.getvalue())


def _from_parquet(data: bytes, path: str | os.PathLike[str]) -> pd.DataFrame:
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


def _from_json(data: bytes, path: str | os.PathLike[str]) -> pd.DataFrame:
    try:
        rows = json.loads(data)
        check_columns(pd.DataFrame(rows), str(path))
        return tidy(rows)
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"{path} is damaged, or is not a sweep's JSON: {error}") from None


def check_columns(table: pd.DataFrame, name: str) -> None:
    wanted = ("command", "problem", "target", *RESULT_COLUMNS)
    if missing := [column for column in wanted if column not in table]:
        raise WorkbenchError(f"{name} lacks these columns of a sweep: {', '.join(missing)}")


class Store:
    """The file behind a sweep. It keeps the rows of other points, even from a sweep beside it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        check_writable(path)
        if is_stream(path):
            raise WorkbenchError(f"a store is read back, so it must be a file, and {path} is not")
        if not is_store(path):  # Release 0.1.0 gave stores any name.
            choose_format(path, "Parquet")
        self.path = resolved(path)
        self._unsaved: dict[str, dict[str, Any]] = {}
        self._due = 0.0
        self.saved = self._read()
        if not self.path.exists():
            self._write()

    def add(self, row: dict[str, Any]) -> None:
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
                write_atomically(self.path, _parquet(tidy([*(kept | self._unsaved).values()])))
            except WorkbenchError as error:
                resume = f"; the rows in it ({len(kept)}) are intact, and the sweep resumes there"
                raise WorkbenchError(f"{error}{resume if kept else ''}") from None
        self._unsaved = {}

    def _read(self) -> dict[str, dict[str, Any]]:
        if not self.path.exists():
            return {}
        table = _from_parquet(read_bytes(self.path), self.path)
        return {row["command"]: row for row in records(table)}


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder, since the file is replaced. Where that cannot be done, writes go ahead."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
