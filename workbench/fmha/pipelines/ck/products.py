"""What is downloaded or built: a folder in the cache that is there whole, or not at all."""

import contextlib
import fcntl
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from workbench.support.errors import WorkbenchError
from workbench.toolchain.cache import cache_folder, key_of


def place(kind: str, *inputs: object) -> Path:
    """Where the product of these inputs lies, if it has been made."""
    return cache_folder().absolute() / "ck" / kind / key_of(*inputs)[:24]


def made(folder: Path, make: Callable[[Path], object], doing: str = "") -> Path:
    """`make` fills an empty folder. Processes that want one product wait for the first."""
    if folder.is_dir():
        return folder
    partial = folder.with_suffix(".partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(folder.with_suffix(".lock"), doing):
            if not folder.is_dir():
                shutil.rmtree(partial, ignore_errors=True)  # A killed process leaves one.
                try:
                    partial.mkdir()
                    with _progress(doing):
                        make(partial)
                    _flush(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise WorkbenchError(
            f"cannot write to {folder.parent}: {error.strerror or error}; "
            "make room, or set WORKBENCH_CACHE to another folder"
        ) from None
    return folder


def say(words: str) -> None:
    print(f"workbench: {words}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _progress(doing: str) -> Iterator[None]:
    started = time.monotonic()
    if doing:
        say(f"{doing} ...")
    yield
    if doing:
        say(f"... done in {time.monotonic() - started:.0f} s")


@contextlib.contextmanager
def _locked(path: Path, doing: str) -> Iterator[None]:
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if doing:
                say(f"another process is {doing} ...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _flush(folder: Path) -> None:
    """Some file systems report a full disk only now."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
