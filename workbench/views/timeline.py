"""What each wave is doing, cycle by cycle, from `Profile.timeline()`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from workbench.views import style

# The colour and the causes of each layer of a strip, from the bottom. The last has the rest.
_LAYERS = {
    "issuing a matrix op": (style.BLUE, "matrix issue"),
    "issuing a vector op": (style.GREEN, "vector issue"),
    "issuing anything else": (style.GREY, "lds issue, memory issue, scalar issue, branch, nop"),
    "waiting for the matrix pipe": ("#a9d3ee", "matrix pipe"),
    "waiting for LDS": (style.PURPLE, "lds wait, lds queue"),
    "waiting for memory": (
        style.ORANGE,
        "memory wait, store wait, scalar load wait, async copy wait, tensor wait, memory queue",
    ),
    "waiting at a barrier": ("#f6eea0", "barrier"),
    "waiting for a result or a pipe": ("#e0e0e0", ""),
}
ACTIVITIES = {name: colour for name, (colour, _) in _LAYERS.items()}
_ACTIVITY_OF = {
    cause: name for name, (_, causes) in _LAYERS.items() for cause in causes.split(", ")
}
_ISSUES = [cause for cause, activity in _ACTIVITY_OF.items() if activity.startswith("issuing")]
_COLUMNS, _ROWS = 720, 24


class Access(NamedTuple):
    wave: int
    pc: int


def race_ends(table: pd.DataFrame, first: Access, second: Access) -> list[tuple[int, int]]:
    """(cycle, wave) of the two executions that lie closest in time; empty if one never ran."""
    issues = table[table["cause"].isin(_ISSUES)]
    one, other = (
        issues.loc[(issues["wave"] == end.wave) & (issues["pc"] == end.pc), "start"].to_numpy()
        for end in (first, second)
    )
    if not (len(one) and len(other)):
        return []
    gaps = np.abs(one[:512, None] - other[:512])
    at, to = np.unravel_index(gaps.argmin(), gaps.shape)
    return [(int(one[at]), first.wave), (int(other[to]), second.wave)]


def wave_timeline(
    table: pd.DataFrame,
    start: int | None = None,
    end: int | None = None,
    workgroup: Any = None,
    race: tuple[Access, Access] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """The waves of one workgroup (by default the first), with an arrow between racing accesses."""
    device = table.attrs.get("device", "")
    if table.empty:
        return style.nothing_to_draw(style.axes(ax), "no wave ran")
    workgroup = table["workgroup"].iloc[0] if workgroup is None else workgroup
    table = table[table["workgroup"] == workgroup]
    waves = int(table["wave"].max()) + 1
    ax = style.axes(ax, width=style.WIDE, height=max(2.6, 1.4 + 0.36 * waves))
    start = int(table["start"].min()) if start is None else start
    end = int((table["start"] + table["cycles"]).max()) if end is None else end
    gap = np.ones((3, _COLUMNS, 3), np.float32)
    strips = (_strip(table[table["wave"] == wave], start, end) for wave in range(waves))
    ax.imshow(
        np.vstack([part for strip in strips for part in (gap, strip, gap)]),
        aspect="auto",
        interpolation="nearest",
        extent=(start, end, waves - 0.5, -0.5),
    )
    origin = f"modelled for {device}" if device else "modelled"
    ax.set(xlabel=style.with_caveat(f"time (cycles, {origin})", device), ylabel="wave")
    ax.set_yticks(range(waves))
    heading = f"Cycles {start:,} to {end:,}"
    if race and (ends := race_ends(table, *race)):
        texts = (table.loc[table["pc"] == access.pc, "text"].iloc[0] for access in race)
        _draw_race(ax, ends, [text.split()[0] for text in texts])
        heading += "; the arrow joins the two accesses of the finding"
    style.title(ax, heading)
    ax.set_xlim(start, end)
    style.legend(ax, handles=style.swatches(ACTIVITIES))
    return style.figure_of(ax)


def stretch_at(table: pd.DataFrame, wave: int, cycle: float) -> "pd.Series[Any] | None":
    own = table[(table["wave"] == wave) & (table["start"] <= cycle)]
    if own.empty or cycle >= own["start"].iloc[-1] + own["cycles"].iloc[-1]:
        return None
    return own.iloc[-1]


def _strip(wave: pd.DataFrame, start: int, end: int) -> np.ndarray:
    """One wave as pixels. A column that spans several activities stacks them by their shares."""
    colours = np.array([to_rgb(colour) for colour in (*ACTIVITIES.values(), "white")], np.float32)
    shares = np.zeros((len(ACTIVITIES), _COLUMNS))
    if not wave.empty:
        activity = wave["cause"].map(lambda cause: _ACTIVITY_OF.get(cause, _ACTIVITY_OF[""]))
        starts, cycles = wave["start"].to_numpy(), wave["cycles"].to_numpy()
        edges = np.linspace(start, end, _COLUMNS + 1)
        times = np.stack([starts, starts + cycles], axis=1).ravel()
        for index, name in enumerate(ACTIVITIES):
            own = np.where(activity == name, cycles, 0)
            spent = np.stack([own.cumsum() - own, own.cumsum()], axis=1).ravel()
            shares[index] = np.diff(np.interp(edges, times, spent)) / np.diff(edges)
    heights = 1 - (np.arange(_ROWS) + 0.5) / _ROWS
    return np.asarray(colours[(shares.cumsum(axis=0)[:, None] < heights[:, None]).sum(axis=0)])


def _draw_race(ax: Axes, ends: list[tuple[int, int]], names: list[str]) -> None:
    look = {"arrowstyle": "-|>", "color": style.INK, "linewidth": 2, "mutation_scale": 16}
    bend = {"connectionstyle": "arc3,rad=-0.15", "shrinkA": 4, "shrinkB": 4}
    ax.annotate("", ends[1], ends[0], arrowprops=look | bend, annotation_clip=True)
    ax.plot(*zip(*ends, strict=True), "o", color=style.WRONG, markeredgecolor="white", markersize=8)
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": style.WRONG}
    # Each label lies on the side that the arrow leaves free.
    earlier, later = sorted(zip(ends, names, strict=True))
    for (end, name), offset, edge in ((earlier, -10, "right"), (later, 10, "left")):
        label = ax.annotate(name, end, (offset, 0), textcoords="offset points", bbox=box)
        label.set(ha=edge, va="center", size=8, in_layout=False)
