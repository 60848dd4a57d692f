"""Writes a file whole or not at all, and a stream where it stands."""

import contextlib
import errno
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from workbench.support.errors import WorkbenchError

FilePath = str | os.PathLike[str]
STANDARD_OUTPUT = "-"
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")


def write_atomically(path: FilePath, data: bytes) -> None:
    """A crash or a full disk leaves what was there before. A file keeps its mode and its owner.

    `-` is standard output. It, a pipe, and the log behind /dev/stdout are added to.
    """
    check_writable(path)
    with _naming(path):
        if os.fspath(path) == STANDARD_OUTPUT:
            print(data.decode(), end="", flush=True)
        elif (descriptor := descriptor_of(path)) is not None:
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        elif is_stream(path):
            resolved(path).write_bytes(data)
        else:
            _replace(resolved(path), data)


def check_writable(path: FilePath) -> None:
    """Refuses what `write_atomically` would, so that a command can fail before its work."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise WorkbenchError(f"{path!r:.80} is not a path")
    with _naming(path):
        if is_stream(path):
            return
        file = resolved(path)
        folder = next(parent for parent in (*file.parents, file) if parent.exists())
        if os.fspath(path).endswith(os.sep) or (file.exists() and not file.is_file()):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if not folder.is_dir():
            raise OSError(errno.ENOTDIR, f"{folder} is not a folder")
        # Renaming would get past a file's own protection.
        for place in filter(Path.exists, (file, folder)):
            if not os.access(place, os.W_OK):
                raise OSError(errno.EACCES, f"{place} is read-only")


def resolved(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def is_stream(path: FilePath) -> bool:
    """Whether what is written there cannot be replaced, or read back."""
    file = resolved(path)
    return descriptor_of(path) is not None or file.is_fifo() or file.is_char_device()


def descriptor_of(path: FilePath) -> int | None:
    """The open descriptor that `path` names, or whose file it is, as after `>> log`."""
    name = os.path.expanduser(path)
    if name == STANDARD_OUTPUT:
        return 1
    if numbered := _DESCRIPTOR.fullmatch(name):
        return int(numbered[1])
    for descriptor in (2, 1) if name == "/dev/stderr" else (1, 2):
        with contextlib.suppress(OSError):
            if name != os.devnull and os.path.samestat(os.stat(name), os.fstat(descriptor)):
                return descriptor
    return None


def _replace(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name[:50]}.{secrets.token_hex(4)}.partial")
    before = file.stat() if file.exists() else None
    mode = stat.S_IMODE(before.st_mode) if before else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as new:
            if before:
                _copy_access(before, new.fileno())
            new.write(data)
            new.flush()
            os.fsync(new.fileno())
        os.replace(partial, file)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _copy_access(before: os.stat_result, descriptor: int) -> None:
    """As far as we may: only root can give a file away, and some file systems have no modes."""
    for owner in ((-1, before.st_gid), (before.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, *owner)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(before.st_mode))


@contextlib.contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, as `head` does.
    except OSError as error:
        raise WorkbenchError(f"cannot write {path}: {error.strerror}") from None
