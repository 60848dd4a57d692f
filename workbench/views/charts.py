"""Bars, lines and heat maps of any tidy table. Column names are the axis labels unless given."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, ScalarFormatter

from workbench.support.table_text import number_text
from workbench.views import style

_MOST_TICKS = 12


def bars(
    table: pd.DataFrame,
    label: str,
    value: str | Sequence[str],
    *,
    unit: str | None = None,
    stacked: bool = False,
    limit: float | None = None,
    reference: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A horizontal bar for each row, or several where `value` lists columns.

    `limit` fixes the end of the axis, so that two charts share a scale; `reference` draws a line.
    """
    columns = [value] if isinstance(value, str) else list(value)
    lanes = 1 if stacked else len(columns)
    ax = style.axes(ax, height=max(1.6, 0.9 + 0.22 * len(table) * lanes))
    rows, left, thickness = np.arange(len(table)), np.zeros(len(table)), 0.75 / lanes
    for index, column in enumerate(columns):
        widths = table[column].to_numpy(float, na_value=np.nan)
        middles = rows + (0 if stacked else (index - (lanes - 1) / 2) * thickness)
        drawn = ax.barh(middles, widths, thickness, left, label=style.plain(column))
        if stacked:
            left = left + np.nan_to_num(widths)
        if not stacked or index == len(columns) - 1:
            texts = _bar_labels(left if stacked else widths)
            ax.bar_label(drawn, texts, padding=3, fontsize=style.FONT_SIZE - 1)
    if reference is not None:
        ax.axvline(reference, color=style.INK, linewidth=0.8, linestyle="--")
    ax.set_yticks(rows, [style.plain(name) for name in table[label]])
    ax.set(xlabel=unit or ", ".join(columns), ylim=(max(1, len(table)) - 0.5, -0.5))
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.set_xlim(0 if not (table[columns] < 0).any(axis=None) else None, limit)
    if len(columns) > 1:
        style.legend(ax)
    return style.figure_of(ax)


def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    by: str | Sequence[str] = (),
    *,
    xlabel: str | None = None,
    ylabel: str | None = None,
    reference: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """`y` against `x`, with a line for each combination of the columns `by`."""
    ax = style.axes(ax)
    ax.set(xlabel=xlabel or x, ylabel=ylabel or y)
    table = table.dropna(subset=[x, y])
    if table.empty:
        return style.nothing_to_draw(ax, f"no {y} to show")
    keys = [by] if isinstance(by, str) else list(by)
    numeric = pd.api.types.is_numeric_dtype(table[x])
    groups = list(table.groupby(keys, sort=False, dropna=False)) if keys else [((), table)]
    for index, (values, group) in enumerate(groups):
        group = group.sort_values(x) if numeric else group
        positions = group[x].to_numpy(float) if numeric else [style.plain(v) for v in group[x]]
        name = ", ".join(map(_series_name, keys, values))
        marker = style.MARKERS[(index + index // len(style.MARKERS)) % len(style.MARKERS)]
        joined = "-" if numeric and group[x].is_unique else "none"
        ax.plot(positions, group[y].to_numpy(float), marker=marker, ms=4.5, ls=joined, label=name)
    if numeric:
        _tick_at_values(ax, np.unique(table[x].to_numpy(float)))
    if reference is not None:
        ax.axhline(reference, color=style.INK, linewidth=0.8, linestyle="--")
    if table[y].min() >= 0 and table[y].max() > 0 and np.isfinite(table[y].max()):
        ax.set_ylim(0, 1.08 * max(table[y].max(), reference or 0))
    ax.grid(axis="y", color=style.PALE)
    if keys:
        style.legend(ax)
    return style.figure_of(ax)


def heatmap(
    table: pd.DataFrame,
    *,
    unit: str,
    limits: tuple[float, float] | None = None,
    annotate: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """A cell for each value of a wide table; the names of its index and columns label the axes."""
    ax = style.axes(ax)
    values = table.to_numpy(float, na_value=np.nan)
    low, high = limits or (None, None)
    image = ax.imshow(
        values, style.SEQUENTIAL, aspect="auto", interpolation="nearest", vmin=low, vmax=high
    )
    _label_cells(ax, table)
    for (row, column), value in np.ndenumerate(values if annotate else values[:0]):
        ink = "white" if float(np.asarray(image.norm(value))) < 0.6 else style.INK
        words = "n/a" if np.isnan(value) else number_text(value)
        ax.text(column, row, words, ha="center", va="center", size=8, color=ink)
    style.colour_bar(ax, image, unit)
    return style.figure_of(ax)


def error_map(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """`Validation.error_map()`: blue is within tolerance and red is wrong."""
    ax = style.axes(ax)
    ratios = np.clip(table.to_numpy(float), 1e-2, 1e2)
    # Where rows outnumber pixels, keep the worst of each band so that no error drops out of sight.
    band = -(-len(ratios) // 256)
    worst = np.maximum.reduceat(ratios, np.arange(0, len(ratios), band))
    extent = (-0.5, ratios.shape[1] - 0.5, len(ratios) - 0.5, -0.5)
    scale = LogNorm(1e-2, 1e2)
    image = ax.imshow(
        worst, style.DIVERGING, scale, aspect="auto", interpolation="nearest", extent=extent
    )
    _label_cells(ax, table)
    ax.set(xlabel="column of O", ylabel="query row")
    if "head" in table.attrs:
        where = f"sequence {table.attrs['sequence']}, head {table.attrs['head']}"
        style.title(ax, f"Errors in {where}: {(ratios > 1).mean():.2%} wrong")
    style.colour_bar(ax, image, "error / tolerance (above 1 is wrong)", format="%g")
    return style.figure_of(ax)


def _bar_labels(values: np.ndarray) -> list[str]:
    """With the decimals that they have, up to those that give the largest three digits."""
    finite = values[np.isfinite(values)]
    most = max(0, 2 - int(np.floor(np.log10(np.abs(finite).max(initial=0) or 1))))
    places = next((n for n in range(most) if (finite.round(n) == finite).all()), most)
    return ["" if np.isnan(value) else f"{value:,.{places}f}" for value in values]


def _series_name(column: str, value: object) -> str:
    named = isinstance(value, str) and len(value) > 1 and value[0].isalpha()
    return style.plain(value if named else f"{column}={value}")


def _tick_at_values(ax: Axes, values: np.ndarray) -> None:
    if values[0] > 0 and values[-1] >= 8 * values[0]:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter(ScalarFormatter())
        ax.xaxis.set_minor_locator(NullLocator())
    if len(values) <= _MOST_TICKS:
        ax.xaxis.set_major_locator(FixedLocator(values.tolist()))


def _label_cells(ax: Axes, table: pd.DataFrame) -> None:
    for axis, labels in ((ax.yaxis, table.index), (ax.xaxis, table.columns)):
        ticks = np.arange(len(labels))
        if len(labels) > _MOST_TICKS and labels.dtype.kind in "iuf":
            locator = MaxNLocator(8, integer=True, steps=[1, 1.6, 2, 3.2, 4, 6.4, 8, 10])
            ticks = np.asarray(locator.tick_values(0, len(labels) - 1), int)
            ticks = ticks[(ticks >= 0) & (ticks < len(labels))]
        axis.set_ticks(ticks, [style.plain(label) for label in labels[ticks]])
        axis.set_label_text(str(labels.name or ""))
