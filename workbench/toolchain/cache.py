"""An on-disk cache that many processes may share.

An entry is one file, renamed into place, that starts with the digest of the rest. A damaged entry
is a miss, and a cache that cannot be written only costs time.
"""

import contextlib
import hashlib
import os
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Any

import msgpack
import platformdirs

DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("fmha-workbench"))


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def read(kind: str, key: str) -> Any:
    """The value that `write` stored, or None."""
    try:
        entry = (cache_folder() / kind / key).read_bytes()
    except OSError:
        return None
    digest, body = entry[:DIGEST_BYTES], entry[DIGEST_BYTES:]
    if digest != _digest(key, body):
        return None
    return msgpack.unpackb(zlib.decompress(body), unicode_errors="surrogateescape")


def write(kind: str, key: str, value: object) -> None:
    folder = cache_folder() / kind
    body = zlib.compress(msgpack.packb(value, unicode_errors="surrogateescape"), level=1)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=folder, suffix=".partial")
        try:
            with open(handle, "wb") as file:
                file.write(_digest(key, body) + body)
            os.replace(partial, folder / key)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(partial)
    except OSError as error:
        warnings.warn(
            f"cannot write to the cache {cache_folder()}: {error.strerror}. "
            "Set WORKBENCH_CACHE to another folder",
            stacklevel=1,
        )


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
