"""Reads files however an editor or a spreadsheet saved them."""

import codecs
import os
from pathlib import Path

from workbench.support.errors import WorkbenchError


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise WorkbenchError(f"cannot read {os.fspath(path)[:300]}: {error.strerror}") from None
    except (TypeError, ValueError, RuntimeError):
        raise WorkbenchError(f"{path!r:.80} is not a path") from None


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 with its mark, or else Windows-1252; every line ends in a line feed."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    return normalize_text(text)


def normalize_text(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
