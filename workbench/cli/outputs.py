"""Checks, before any work, that a command's outputs can be written and destroy nothing."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TextIO

from workbench.support.atomic import (
    STANDARD_OUTPUT,
    FilePath,
    check_writable,
    descriptor_of,
    resolved,
)
from workbench.support.errors import WorkbenchError
from workbench.support.formats import choose_format


class Output(NamedTuple):
    option: str
    path: FilePath | None  # None where it was not asked for
    format: str


def check_outputs(
    *outputs: Output, inputs: Iterable[FilePath] = (), store: FilePath | None = None
) -> TextIO:
    """Gives the stream for what people read: standard output, unless an output takes that."""
    taken = {_identity(path): f"the input {path}" for path in inputs if resolved(path).is_file()}
    asked = [(option, path, form) for option, path, form in outputs if path is not None]
    if store is not None:
        _take(taken, "--store", store)
    for option, path, form in asked:
        check_writable(path)
        _take(taken, option, path)
        choose_format(path, form)
        if _is_store(path):
            raise WorkbenchError(f"{option} would overwrite {path}, which is a sweep's store")
    return sys.stderr if any(descriptor_of(path) == 1 for _, path, _ in asked) else sys.stdout


def folder(name: str) -> Path:
    """The type of an option that names a folder to write in."""
    if name == STANDARD_OUTPUT:
        raise WorkbenchError("- means standard output, which cannot hold a folder of files")
    return Path(os.path.expanduser(name))


def _is_store(path: FilePath) -> bool:
    from workbench.experiments.store.results import is_store  # Parquet is slow to import.

    return is_store(path)


def _take(taken: dict[object, str], option: str, path: FilePath) -> None:
    if other := taken.get(identity := _identity(path)):
        raise WorkbenchError(f"{option} and {other} are the same file; name another")
    if os.fspath(path) != os.devnull:
        taken[identity] = option


def _identity(path: FilePath) -> object:
    """The same for every name of a file, through links of either kind."""
    descriptor = descriptor_of(path)
    try:
        status = os.stat(resolved(path) if descriptor is None else descriptor)
    except OSError:
        return resolved(path)
    return status.st_dev, status.st_ino
