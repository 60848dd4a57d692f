"""Where in a kernel's code the wave's number is worked out."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from workbench.studies.warp_id.sites import LOAD, READ, SHIFT
from workbench.views import style

HEIGHTS = {READ: -0.2, SHIFT: 0, LOAD: 0.2}  # of each kind's marks, within its build's row
_MARKS = {READ: ("v", style.WRONG), SHIFT: ("o", style.BLUE), LOAD: ("|", style.INK)}


def code_map(sites: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """`sites_both_ways`: a row for each build, with its loops shaded."""
    ax = style.axes(ax, width=style.WIDE, height=2.3)
    builds = dict(list(sites.groupby("warp_id", sort=False)))
    for row, table in enumerate(builds.values()):
        hidden = "_" * row  # The legend leaves out labels that start so.
        band, loops = (table["pc"], row - 0.36, row + 0.36), table["in_loop"].tolist()
        ax.fill_between(*band, color=style.PALE, linewidth=0)
        ax.fill_between(*band, loops, color=style.YELLOW, alpha=0.5, lw=0, label=f"{hidden}a loop")
        for kind, (marker, colour) in _MARKS.items():
            pcs = table.loc[table["kind"] == kind, "pc"]
            ax.plot(
                pcs, [row + HEIGHTS[kind]] * len(pcs), marker, color=colour, label=hidden + kind
            )
    ax.set_yticks(range(len(builds)), map(str, builds))
    ax.set(xlabel="address in the code object", ylim=(len(builds) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MultipleLocator(0x400))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda pc, _: hex(int(pc))))
    style.legend(ax)
    return style.figure_of(ax)
