"""A capture on disk: one SQLite file that several processes may write at once.

docs/programs.md describes the format.
"""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from workbench.support.errors import WorkbenchError

FILE_NAME = "capture.sqlite"
APPLICATION_ID = int.from_bytes(b"FMHA")
FORMAT = 1
PIECE_BYTES = 1 << 20
BUSY_SECONDS = 120
SCHEMA = f"""
CREATE TABLE launches (id INTEGER PRIMARY KEY, owner TEXT, row TEXT, findings TEXT, inputs TEXT);
CREATE TABLE pieces (sha256 TEXT PRIMARY KEY, data BLOB);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""


class Full(Exception):
    """The content would take the capture past its limit."""


class Entry(NamedTuple):
    """`findings` is None for a launch that was not checked, or else equal for equal findings."""

    number: int
    row: dict[str, Any]
    findings: str | None


class CaptureFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._connections: dict[int, tuple[sqlite3.Connection, threading.RLock]] = {}
        if not self.path.is_file():
            raise WorkbenchError(f"{folder} is not a capture: it has no {FILE_NAME}")
        with self.transaction() as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise WorkbenchError(f"{self.path} is not a capture of the workbench")
        if version > FORMAT:
            raise WorkbenchError(f"{self.path} has format {version}; a newer workbench opens it")

    @classmethod
    def create(cls, folder: Path, source: "CaptureFile | None" = None) -> "CaptureFile":
        """An empty one, or a copy of `source`. It never replaces another."""
        path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
        except OSError as error:
            reason = "it holds one already" if os.path.exists(path) else error.strerror
            raise WorkbenchError(f"cannot write a capture to {folder}: {reason}") from None
        try:
            with closing(sqlite3.connect(path)) as database:
                if source is None:
                    database.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
                else:
                    with source.transaction() as original:
                        original.backup(database)
        except (sqlite3.Error, WorkbenchError) as error:
            path.unlink()
            raise WorkbenchError(f"cannot write a capture to {folder}: {error}") from None
        return cls(folder)

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """What it writes is there whole or not at all, even if the process is killed."""
        try:
            database, lock = self._connection()
            with lock:
                if not writes:
                    yield database
                elif database.in_transaction:
                    yield from _nested(database)
                else:
                    with database:
                        database.execute("BEGIN IMMEDIATE")
                        yield database
        except sqlite3.Error as error:
            raise WorkbenchError(f"cannot use the capture {self.path}: {error}") from None

    def put(self, content: Any, limit: float = float("inf")) -> list[str]:
        """Stores bytes in pieces, each distinct one once, and gives the keys that `get` takes.

        It belongs within a transaction that writes.
        """
        view, keys = memoryview(content), []
        with self.transaction() as database:
            for start in range(0, len(view), PIECE_BYTES):
                piece = view[start : start + PIECE_BYTES]
                keys.append(key := hashlib.sha256(piece).hexdigest())
                if not database.execute("SELECT 1 FROM pieces WHERE sha256 = ?", [key]).fetchone():
                    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                    if database.execute(size).fetchone()[0] + len(piece) > limit:
                        raise Full
                    database.execute("INSERT INTO pieces VALUES (?, ?)", [key, piece])
        return keys

    def get(self, keys: list[str]) -> bytearray:
        content = bytearray()
        with self.transaction() as database:
            for key in keys:
                found = database.execute("SELECT data FROM pieces WHERE sha256 = ?", [key])
                (piece,) = found.fetchone() or [b""]
                if hashlib.sha256(piece).hexdigest() != key:
                    raise WorkbenchError(f"the capture {self.path} is cut or corrupt")
                content += piece
        return content

    def append(self, owner: str, row: dict[str, Any], inputs: object) -> int:
        with self.transaction(writes=True) as database:
            values = [owner, json.dumps(row), json.dumps(inputs)]
            added = database.execute("INSERT INTO launches VALUES (NULL, ?, ?, NULL, ?)", values)
        return (added.lastrowid or 0) - 1

    def complete(
        self, number: int, row: dict[str, Any], findings: bytes | None, inputs: object
    ) -> None:
        with self.transaction(writes=True) as database:
            keys = None if findings is None else json.dumps(self.put(findings))
            database.execute(
                "UPDATE launches SET row = ?, findings = ?, inputs = ? WHERE id = ?",
                [json.dumps(row), keys, json.dumps(inputs), number + 1],
            )

    def __len__(self) -> int:
        with self.transaction() as database:
            return int(database.execute("SELECT max(id) FROM launches").fetchone()[0] or 0)

    def entries(self, since: int = 0, owner: str | None = None) -> Iterator[Entry]:
        query = """SELECT id, row, findings FROM launches
            WHERE id > :since AND (:owner IS NULL OR owner = :owner) ORDER BY id LIMIT 1000"""
        while True:
            with self.transaction() as database:
                found = database.execute(query, {"since": since, "owner": owner}).fetchall()
            if not found:
                return
            yield from (Entry(id - 1, self._parsed(row), findings) for id, row, findings in found)
            since = found[-1][0]

    def findings(self, entry: Entry) -> list[dict[str, Any]]:
        return list(self._parsed(self.get(self._parsed(entry.findings)))) if entry.findings else []

    def inputs(self, number: int) -> Any:
        with self.transaction() as database:
            found = database.execute("SELECT inputs FROM launches WHERE id = ?", [number + 1])
            return self._parsed((found.fetchone() or [None])[0])

    def _parsed(self, text: Any) -> Any:
        try:
            return json.loads(text)
        except (TypeError, ValueError, RecursionError):
            raise WorkbenchError(f"the capture {self.path} is cut or corrupt") from None

    def _connection(self) -> tuple[sqlite3.Connection, threading.RLock]:
        """A forked child must neither use its parent's connection nor close it."""
        if os.getpid() not in self._connections:
            database = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?mode=rw",
                BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            # The journal alone outlasts a killed process; only a power cut would need fsync.
            # It stays between transactions, as making it anew would cost more than a launch.
            database.executescript(
                "PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST; "
                "PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -256; "
                "PRAGMA trusted_schema = OFF"
            )
            self._connections[os.getpid()] = database, threading.RLock()
        return self._connections[os.getpid()]


def _nested(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    database.execute("SAVEPOINT inner")
    try:
        yield database
    except Full:
        database.execute("ROLLBACK TO inner")
        raise
    finally:
        if database.in_transaction:  # A full disk ends the whole transaction.
            database.execute("RELEASE inner")
