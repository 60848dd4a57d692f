"""An on-disk cache that many processes may share.

An entry is one file, renamed into place, that starts with the digest of the rest. A damaged entry
is a miss, and a cache that cannot be written only costs time.
"""

import hashlib
import os
import warnings
import zlib
from pathlib import Path
from typing import Any

import msgpack
import platformdirs

from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError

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
    body = zlib.compress(msgpack.packb(value, unicode_errors="surrogateescape"), level=1)
    try:
        write_atomically(cache_folder() / kind / key, _digest(key, body) + body)
    except WorkbenchError as error:
        cause = str(error).rpartition(": ")[2]
        advice = "set WORKBENCH_CACHE to another folder"
        warnings.warn(f"cannot write to {cache_folder()}: {cause}; {advice}", stacklevel=1)


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
