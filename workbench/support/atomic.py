"""Writes a file whole or not at all."""

import contextlib
import os
import secrets
from pathlib import Path

from workbench.support.errors import WorkbenchError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """A crash or a full disk leaves what was there before."""
    destination = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(destination) and not os.path.isfile(destination):
        raise WorkbenchError(f"cannot write {path}: it is not a regular file")
    partial = destination.with_name(f".{destination.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, destination)
    except OSError as error:
        raise WorkbenchError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
