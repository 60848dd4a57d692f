"""Source beside ISA, with what each line and instruction cost."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.api.launch import Launch
from workbench.support.errors import NotCollected
from workbench.toolchain.line_table import SourceLine
from workbench.views import markup, style

COSTS = {
    "count": "executed (wave instructions)",
    "lds_conflicts": "bank conflicts (cycles)",
    "stalls": "stalls (modelled wave cycles)",
}
LISTING_CSS = """<style>
.wb-listing{font:11.5px/1.45 var(--jp-code-font-family,monospace);border-spacing:0;min-width:100%}
.wb-listing td,.wb-listing th{padding:0 5px;white-space:pre;text-align:right}
.wb-listing th{position:sticky;top:0;background:var(--jp-layout-color2,#eee)}
.wb-listing tr>:last-child{text-align:left;width:100%}
.wb-listing td:nth-last-child(2),.wb-listing .idle{color:#888}
.wb-listing tr[data-row]{cursor:pointer}
.wb-listing tr[data-row]:hover{background:#56b4e922}
.wb-listing tr.chosen.chosen{background:#56b4e955}
</style>"""
_HEADINGS = {"count": "runs", "lds_conflicts": "confl.", "stalls": "stalls"}
_LONGEST_LABEL = 56


def source_lines(launch: Launch) -> pd.DataFrame:
    """`launch.lines` with each line's `place` and `source` text."""
    table, code = launch.lines, launch.request.code
    places = [
        None if pd.isna(line) else SourceLine(file, int(line))
        for file, line in zip(table["file"], table["line"], strict=True)
    ]
    table = table.assign(
        place=[f"{p.file.rpartition('/')[2]}:{p.line}" if p else "(no line)" for p in places],
        source=[(code.source_text(place) or "") if place else "" for place in places],
    )
    if "stalls" in table:
        table.attrs["device"] = launch.profile().device
    return table


def cost_chart(
    table: pd.DataFrame, by: str | None = None, top: int = 12, *, ax: Axes | None = None
) -> Figure:
    """The costliest rows of `source_lines(launch)` or `launch.instructions`, in program order."""
    costs = [name for name in COSTS if name in table]
    by = by or costs[-1]
    if by not in table:
        raise NotCollected(f"the launch did not collect {by}")
    chosen = table[table[by] > 0].nlargest(top, by).sort_index()
    ax = style.axes(ax, width=style.WIDE, height=max(1.6, 0.9 + 0.24 * len(chosen)))
    if chosen.empty:
        return style.nothing_to_draw(ax, f"no {COSTS[by].partition(' (')[0]}")
    places, texts = zip(*(_label(row) for _, row in chosen.iterrows()), strict=True)
    labels = [f"{a:<{max(map(len, places))}}  {b}" for a, b in zip(places, texts, strict=True)]
    width = max(map(len, labels))
    bars = ax.barh(range(len(chosen)), chosen[by], 0.7)
    shares = [f"{value / table[by].sum():.0%}" for value in chosen[by]]
    ax.bar_label(bars, shares, padding=3, fontsize=style.FONT_SIZE - 1)
    padded = [style.plain(label.ljust(width)) for label in labels]
    ax.set_yticks(range(len(chosen)), padded, family="monospace")
    label = style.with_caveat(COSTS[by], table.attrs.get("device") if by == "stalls" else None)
    ax.set(xlabel=label, ylim=(len(chosen) - 0.5, -0.5), xlim=(0, 1.12 * chosen[by].max()))
    ax.locator_params(axis="x", nbins=5)
    return style.figure_of(ax)


def listing_html(
    table: pd.DataFrame, by: str, headings: tuple[str, str], clickable: bool = False
) -> str:
    """Each row's costs, `where` and `text`, shaded by the cost `by`. It needs LISTING_CSS."""
    costs = [name for name in COSTS if name in table]
    titles = [f' title="{COSTS[name]}">{_HEADINGS[name]}' for name in costs]
    titles += [f">{markup.text(heading)}" for heading in headings]
    rows = ["<tr>" + "".join(f"<th{title}</th>" for title in titles) + "</tr>"]
    most = table[by].max() if by in table else 0
    for where, text, *values in table[["where", "text", *costs]].itertuples(index=False):
        has_code, cells = not values or pd.notna(values[0]), ""
        for name, value in zip(costs, values, strict=True):
            if not (has_code and value):
                cells += "<td></td>"
                continue
            opacity = round(200 * value / most) if name == by else 0
            cells += f'<td style="background:{style.ORANGE}{opacity:02x}">{value:,.0f}</td>'
        mark = f' data-row="{where}"' if clickable and has_code else ""
        mark += "" if has_code and values[:1] != [0] else ' class="idle"'
        rows.append(f"<tr{mark}>{cells}<td>{where}</td><td>{markup.text(text)}</td></tr>")
    return f'<table class="wb-listing">{"".join(rows)}</table>'


def _label(row: "pd.Series[Any]") -> tuple[str, str]:
    is_line = "source" in row
    where = row["place"] if is_line else f"{row['pc']:#x}"
    text = row["source"].partition("  //")[0] if is_line else row["text"]
    return where, text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
