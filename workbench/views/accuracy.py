"""The cycle model beside published figures, and a launch under its roofs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.views import style


def errors(table: pd.DataFrame, by: str, band: float, *, ax: Axes | None = None) -> Figure:
    """A dot for each row's `error`, on a line for each value of `by`, over a band of +-`band`."""
    groups = list(table.groupby(by, sort=False)["error"])
    ax = style.axes(ax, height=0.9 + 0.24 * len(groups))
    ax.axvspan(-100 * band, 100 * band, color=style.PALE)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for row, (_, values) in enumerate(groups):
        ax.plot(100 * values, np.full(len(values), row), "o", ms=5, alpha=0.6, color=style.BLUE)
    ax.set_yticks(range(len(groups)), [style.plain(name) for name, _ in groups])
    ax.set_ylim(len(groups) - 0.5, -0.5)
    ax.set_xlabel(f"modelled against published, % (shaded: within {band * 100:g}%)")
    return style.figure_of(ax)


def roofline(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """`Profile.roofline()`: a slope for each memory level, and the launch's place under each."""
    ax = style.axes(ax)
    limits = table.set_index("resource")
    matrix, levels = limits.loc["matrix"], limits[limits["intensity"] > 0]
    if levels.empty:
        return style.nothing_to_draw(ax, "a roofline needs matrix instructions and memory traffic")
    peak, share = np.array(matrix[["peak", "utilization"]], float)
    marks = np.concatenate([levels["intensity"], peak / levels["peak"]])
    span = np.geomspace(marks.min() / 4, marks.max() * 4, 200)
    # Levels often share an intensity, so each dot is smaller than the one before.
    for size, (name, level) in zip((13, 9, 5), levels.iterrows(), strict=False):
        (roof,) = ax.loglog(span, np.minimum(peak, span * level["peak"]), label=str(name).upper())
        ax.plot(level["intensity"], share * peak, "o", ms=size, color=roof.get_color())
    across = style.with_caveat(
        "matrix FLOP for each byte from that level", table.attrs.get("device")
    )
    ax.set(xlabel=across, ylabel="FLOP a cycle (modelled)")
    style.title(ax, f"Roofline: {share:.0%} of the matrix peak")
    style.legend(ax)
    return style.figure_of(ax)
