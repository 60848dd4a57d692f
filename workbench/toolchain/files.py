"""Reads files however an editor or a spreadsheet saved them."""

import os
from pathlib import Path

from workbench.support.errors import WorkbenchError

ENCODINGS = ("utf-8", "cp1252", "latin-1")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise WorkbenchError(f"cannot read {os.fspath(path)[:300]}: {error.strerror}") from None
    except (TypeError, ValueError, RuntimeError):
        raise WorkbenchError(f"{path!r:.80} is not a path") from None


def decode_text(data: bytes) -> str:
    """By its byte-order mark, else as the first encoding that fits; lines end in a line feed."""
    from bs4 import UnicodeDammit

    text = data and UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup
    return normalize_text(str(text or ""))


def normalize_text(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
