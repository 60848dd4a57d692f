"""HTML fragments. Every value is escaped, and nothing depends on the run, so nbval can compare."""

import base64
import re
from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from workbench.support.table_text import ROWS_SHOWN, cell_text, has_labels

# The colours of style.py, repeated so that showing a table does not import matplotlib.
_RIGHT, _WRONG = "#0072b2", "#d55e00"
_TABLE_CSS = (
    "<style>.wb{border-collapse:collapse;font-size:12px;line-height:1.35;margin:2px 0 8px}"
    ".wb.wb.wb td,.wb.wb.wb th{padding:2px 8px;text-align:left;vertical-align:top;"
    "border-bottom:1px solid #8884;max-width:44em}"
    ".wb.wb.wb .n{text-align:right;font-variant-numeric:tabular-nums}</style>"
)


def text(value: object) -> str:
    """Escaped, with each dollar sign and backslash on its own: Jupyter then finds no formula."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(str(value)))


def paragraph(words: str, lead: str = "") -> str:
    start = f"<b>{text(lead)}</b> " if lead else ""
    return f'<p style="max-width:60em;line-height:1.45;margin:4px 0">{start}{text(words)}</p>'


def verdict(good: bool, lead: str, words: str, claim: str = "") -> str:
    colour = _RIGHT if good else _WRONG
    box = f"border-left:4px solid {colour};background:{colour}14;padding:2px 10px;margin:6px 0"
    above = paragraph(claim, "Claim.") if claim else ""
    return f'<div style="{box}">{above}{paragraph(words, lead)}</div>'


def code(words: str) -> str:
    return f'<pre style="white-space:pre-wrap;line-height:1.3;margin:4px 0">{text(words)}</pre>'


def table(frame: pd.DataFrame, caption: str = "", rows: int = ROWS_SHOWN) -> str:
    heading = paragraph("", caption) if caption else ""
    if frame.empty:
        return heading + paragraph("None.")
    shown = frame.head(rows)
    shown = shown.reset_index(allow_duplicates=True) if has_labels(frame) else shown
    kinds = [' class="n"' if _is_numeric(column) else "" for _, column in shown.items()]
    names = (" ".join(map(str, n)) if isinstance(n, tuple) else n for n in shown.columns)
    lines = [_row("th", kinds, ("" if name == "index" else text(name) for name in names))]
    for row in shown.itertuples(index=False):
        lines.append(_row("td", kinds, map(text, map(cell_text, row, shown.columns))))
    more = paragraph(f"... and {len(frame) - rows:,} more rows") if len(frame) > rows else ""
    body = f'<table class="wb">{"".join(lines)}</table>'
    return f'{_TABLE_CSS}{heading}<div style="overflow-x:auto">{body}</div>{more}'


def side_by_side(fragments: Iterable[str]) -> str:
    cells = "".join(f'<div style="min-width:0">{fragment}</div>' for fragment in fragments)
    return f'<div style="display:flex;flex-wrap:wrap;gap:0 32px">{cells}</div>' if cells else ""


def image(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width:100%;display:block">'


def _row(tag: str, kinds: list[str], cells: Iterable[str]) -> str:
    pairs = zip(kinds, cells, strict=True)
    return f"<tr>{''.join(f'<{tag}{kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float")
