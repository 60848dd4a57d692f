"""Source beside ISA, with what each line and instruction cost."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.errors import NotCollected
from workbench.toolchain.code_object import SourceLine
from workbench.views import style

if TYPE_CHECKING:
    from workbench.launch import Launch

COSTS = {
    "count": "executed (wave instructions)",
    "lds_conflicts": "bank conflicts (cycles)",
    "stalls": "stalls (modelled wave cycles)",
}
_LONGEST_LABEL = 64


def source_lines(launch: "Launch") -> pd.DataFrame:
    """`launch.lines` with each line's `place` and `source` text."""
    table, code = launch.lines, launch.request.code
    places = [
        None if pd.isna(line) else SourceLine(file, int(line))
        for file, line in zip(table["file"], table["line"], strict=True)
    ]
    return table.assign(
        place=[f"{p.file.rpartition('/')[2]}:{p.line}" if p else "(no line)" for p in places],
        source=[(code.source_text(place) or "") if place else "" for place in places],
    )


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
    labels = [_label(row) for _, row in chosen.iterrows()]
    width = max(map(len, labels))
    bars = ax.barh(range(len(chosen)), chosen[by], 0.7)
    shares = [f"{value / table[by].sum():.0%}" for value in chosen[by]]
    ax.bar_label(bars, shares, padding=3, fontsize=style.FONT_SIZE - 1)
    padded = [style.plain(label.ljust(width)) for label in labels]
    ax.set_yticks(range(len(chosen)), padded, family="monospace")
    ax.set(xlabel=COSTS[by], ylim=(len(chosen) - 0.5, -0.5), xlim=(0, 1.12 * chosen[by].max()))
    ax.locator_params(axis="x", nbins=5)
    return style.figure_of(ax)


def _label(row: "pd.Series[Any]") -> str:
    is_line = "source" in row
    where = row["place"] if is_line else f"{row['pc']:#x}"
    text = row["source"].partition("  //")[0] if is_line else row["text"]
    return f"{where}  {text[:_LONGEST_LABEL]}"
