"""Which keys each query row sees, spelled as Composable Kernel's `-mask` flag spells it."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workbench.support.errors import WorkbenchError

NO_LIMIT = 1 << 29  # Beyond any sequence, yet a row index can be added to it in 32 bits.
_FORMS = "0, t (or 1), b (or 2), t:left,right[,sinks], b:left,right[,sinks], xt:w, xb:w or g:y,x"
_PLAIN = {"0": "n", "1": "t", "t": "t", "2": "b", "b": "b"}


@dataclass(frozen=True)
class Mask:
    """Row i sees key j when i + o - left <= j <= i + o + right.

    o is s_k - s for kind "b" (bottom-right) and 0 for "t" (top-left), "g" (generic) and "n"
    (none). An open side is NO_LIMIT. The first `sinks` keys are also seen by `sink_rows`.
    """

    kind: str = "n"
    left: int = NO_LIMIT
    right: int = NO_LIMIT
    sinks: int = 0

    @classmethod
    def parse(cls, value: object) -> Mask:
        if isinstance(value, Mask):
            return value
        text = "0" if value is None else str(value).strip().lower()
        if text in _PLAIN:
            return cls() if text == "0" else cls(_PLAIN[text], right=0)
        if match := re.fullmatch(r"(t|b|xt|xb|g):(-?\d{1,10}(?:,-?\d{1,10})*)", text):
            numbers = [max(-NO_LIMIT, min(int(n), NO_LIMIT)) for n in match[2].split(",")]
            match match[1], numbers:
                case "t" | "b" as kind, [left, right]:
                    return cls(kind, _side(left), _side(right))
                case "t" | "b" as kind, [left, right, sinks] if sinks >= 0:
                    return cls(kind, _side(left), _side(right), sinks)
                case "xt" | "xb" as kind, [width] if width > 0:
                    return cls(kind[1], width // 2, width - 1 - width // 2)
                case "xt" | "xb" as kind, [_]:
                    return cls(kind[1], right=0)
                case "g", [y, x]:
                    return cls("g", y - 1, x - 1)
        raise WorkbenchError(f"mask={value!r} is not a mask; write {_FORMS}")

    @property
    def active(self) -> bool:
        return self.kind != "n"

    @property
    def bottom_right(self) -> bool:
        return self.kind == "b"

    @property
    def causal(self) -> bool:
        return self.left == NO_LIMIT and self.right == 0 and self.kind != "g"

    @property
    def flag(self) -> str:
        """The text that `parse` turns back into this mask."""
        if self.kind == "n":
            return "0"
        if self.kind == "g":
            return f"g:{self.left + 1},{self.right + 1}"
        if self.causal and not self.sinks:
            return self.kind
        sinks = f",{self.sinks}" if self.sinks else ""
        return f"{self.kind}:{_written(self.left)},{_written(self.right)}{sinks}"

    @property
    def printed(self) -> str:
        """As in CK's result line, which leaves the sink keys out."""
        if self.kind == "n":
            return "n"
        if self.kind == "g":
            return f"g({self.left + 1}:{self.right + 1})"
        return f"{self.kind}({_written(self.left)}:{_written(self.right)})"

    def __str__(self) -> str:
        return self.flag

    def diagonal(self, s_q: int, s_k: int) -> int:
        """The key that row 0 is aligned with."""
        return s_k - s_q if self.bottom_right else 0

    def alibi_diagonal(self, s_q: int, s_k: int) -> int:
        """ALiBi follows the mask's alignment, and is bottom-right where there is no mask."""
        return self.diagonal(s_q, s_k) if self.active else s_k - s_q

    def sink_rows(self, s_q: int, s_k: int) -> range:
        """The rows that see the sink keys, by the rule of ck_tile's block_masking.hpp."""
        diagonal = self.diagonal(s_q, s_k)
        if not self.sinks or 1 + self.left - diagonal >= s_q:
            return range(0)
        return range(max(0, 1 - self.right - diagonal), min(s_q, s_k))

    def window(
        self, rows: NDArray[np.int64], s_q: int, s_k: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each row, the first key of its window and the one after the last."""
        centre = rows + self.diagonal(s_q, s_k)
        first = np.clip(centre - self.left, 0, s_k)
        return first, np.clip(centre + self.right + 1, first, s_k)

    def visible(
        self, rows: NDArray[np.int64], keys: NDArray[np.int64], s_q: int, s_k: int
    ) -> NDArray[np.bool_]:
        first, end = self.window(rows, s_q, s_k)
        seen = (keys >= first[:, None]) & (keys < end[:, None])
        if sink_rows := self.sink_rows(s_q, s_k):
            sinking = (rows >= sink_rows.start) & (rows < sink_rows.stop)
            seen |= sinking[:, None] & (keys < min(self.sinks, s_k))
        return seen

    def area(self, s_q: int, s_k: int) -> int:
        """The visible pairs, sink keys not counted, as in CK's FLOP count."""
        first, end = self.window(np.arange(s_q), s_q, s_k)
        return int((end - first).sum())


def _side(size: int) -> int:
    return NO_LIMIT if size < 0 else size


def _written(size: int) -> int:
    return -1 if size == NO_LIMIT else size
