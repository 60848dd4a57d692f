"""What a kernel prints. core/console.hpp explains how it is collected."""

import sys
from collections.abc import Sequence
from typing import Any

from workbench.toolchain.code_object import CodeObject

# The hidden arguments that printf uses, with addresses below the zones of all other memory.
ADDRESSES = {"hidden_hostcall_buffer": 1 << 37, "hidden_printf_buffer": 3 << 37}
DROPPED = b"workbench: the launch printed more than 64 MiB, and the rest is left out\n"


def for_core(code: CodeObject) -> dict[str, Any]:
    return {
        "hostcall_address": ADDRESSES["hidden_hostcall_buffer"],
        "printf_address": ADDRESSES["hidden_printf_buffer"],
        "printf_hashes": list(code.printf_formats),
        "printf_formats": list(code.printf_formats.values()),
    }


def echo(printed: Sequence[tuple[bool, bytes]], has_dropped: bool) -> None:
    """Each piece of text is for stderr or not."""
    for is_error, text in [*printed, *[(True, DROPPED)] * has_dropped]:
        print(
            text.decode(errors="replace"),
            end="",
            file=sys.stderr if is_error else sys.stdout,
            flush=True,
        )


def last_words(printed: Sequence[tuple[bool, bytes]]) -> str:
    """A failed assertion prints to stderr, and then traps."""
    lines = (text.partition(b"\n")[0] for is_error, text in printed if is_error)
    return next(lines, b"")[:1000].decode(errors="replace")
