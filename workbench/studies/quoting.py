"""How a conclusion quotes its exhibits, and the check that it quotes nothing else."""

import math
import re
from collections.abc import Iterable

# A number that stands alone: the digits of MI355X and 32x32x16 belong to names.
_FIGURE = re.compile(r"(?<![\w.])(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(?!\w|\.\d)(%?)")


def extent(values: Iterable[float], form: str = "{:.2f}") -> str:
    """From the lowest to the highest: one figure where they print alike."""
    ordered = sorted(values) or [math.nan]
    return " to ".join(dict.fromkeys(map(form.format, (ordered[0], ordered[-1]))))


def unsupported_figures(words: str, evidence: str) -> list[str]:
    """The numbers in `words` that `evidence` lacks, signs aside.

    A decimal or a percentage may be a rounded one. Any other number must be there exactly.
    """
    shown = [_value(figure) for figure in _FIGURE.finditer(evidence)]

    def is_shown(figure: re.Match[str]) -> bool:
        _, fraction, percent = figure.groups("")
        slack = 0.5 / 10 ** len(fraction[1:]) if fraction or percent else 0
        return any(abs(_value(figure) - value) <= slack + 1e-9 for value in shown)

    return [figure[0] for figure in _FIGURE.finditer(words) if not is_shown(figure)]


def _value(figure: re.Match[str]) -> float:
    return float(figure[0].rstrip("%").replace(",", ""))
