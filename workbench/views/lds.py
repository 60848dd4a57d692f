"""LDS as pictures: its map over time, its bytes at one moment, and one access by bank."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from workbench.probes.origins import UNWRITTEN, ZERO_FILL
from workbench.support.errors import WorkbenchError
from workbench.targets import KIB
from workbench.views import style

_FIXED_COLOURS = style.REGION_COLOURS | {UNWRITTEN: style.PALE, ZERO_FILL: style.GREY}
_SPARE_COLOURS = (style.SKY, style.YELLOW, style.VERMILION, style.INK)


class _Classes(NamedTuple):
    """`codes` index `colours`; -1 is a byte to which the question does not apply."""

    codes: Any
    colours: dict[str, str]


class _Scale(NamedTuple):
    values: Any
    label: str


class _Box(NamedTuple):
    """The bytes from `start` to `end`, between two numbers of barriers passed."""

    written: int
    until: int
    start: int
    end: int

    def rectangle(self, **look: Any) -> Rectangle:
        corner = (self.written, self.start)
        return Rectangle(corner, self.until - self.written, self.end - self.start, **look)


def _region_colours(names: Sequence[str]) -> dict[str, str]:
    spare = itertools.cycle(_SPARE_COLOURS)
    return {name: _FIXED_COLOURS.get(name) or next(spare) for name in names}


def _by_region(table: pd.DataFrame) -> _Classes:
    codes, names = pd.factorize(table["region"])
    return _Classes(codes, _region_colours(list(names)))


def _by_coordinate(table: pd.DataFrame, axis: int, label: str) -> _Scale:
    codes, labels = pd.factorize(table["element"])
    # In Arrow, since there are tens of thousands of labels such as K[0,1,17,40].
    found = pc.extract_regex(
        pa.array(np.asarray(labels, object), pa.string()),
        rf"(?P<index>\d+)(?:,\d+){{{-1 - axis}}}\]$",
    )
    values = pc.struct_field(found, "index").cast(pa.float64()).to_numpy(zero_copy_only=False)
    return _Scale(np.append(values, np.nan)[codes], label)


def _by_writer(table: pd.DataFrame, column: str, word: str) -> _Classes:
    codes, writers = pd.factorize(table[column], sort=True)
    names = (f"{word} {writer}" for writer in writers)
    return _Classes(codes, dict(zip(names, itertools.cycle(style.PALETTE))))


def _by_agreement(table: pd.DataFrame) -> _Classes:
    moved = table["same_element"].to_numpy(bool, na_value=False)
    codes = np.where(table["mismatch"].isna(), 0, np.where(moved, 1, 2))
    colours = {"agrees": style.RIGHT, "lies elsewhere": style.YELLOW, "differs": style.WRONG}
    shares = np.bincount(codes, minlength=3) / len(codes)
    named = zip(colours.items(), shares, strict=True)
    return _Classes(codes, {f"{name} ({share:.1%})": colour for (name, colour), share in named})


def _by_flight(table: pd.DataFrame) -> _Classes:
    codes = np.where(table["in_flight"], 1, np.where(table["region"] == UNWRITTEN, -1, 0))
    return _Classes(codes, {"landed": style.SKY, "a write is in flight": style.ORANGE})


COLOURINGS: dict[str, Callable[[pd.DataFrame], _Classes | _Scale]] = {
    "region": _by_region,
    "element": lambda table: _by_coordinate(table, -1, "the element's column in its tensor"),
    "element row": lambda table: _by_coordinate(table, -2, "the element's row in its tensor"),
    "writer": lambda table: _by_writer(table, "writer_wave", "wave"),
    "writer line": lambda table: _by_writer(table, "writer_line", "line"),
    "in flight": _by_flight,
    "bank": lambda table: _Scale(table["bank"], "bank"),
    "value": lambda table: _Scale(table["value"], "the byte's value"),
    "agreement": _by_agreement,
}


def lds_bytes(
    table: pd.DataFrame, colour: str | None = None, row_bytes: int = 512, *, ax: Axes | None = None
) -> Figure:
    """A cell for each byte of `launch.lds(...)` or of `wb.agreement(...)`, `row_bytes` to a row.

    Filter the table to zoom in. `colour` is one of COLOURINGS.
    """
    ax = style.axes(ax, width=style.WIDE, height=4.4)
    colour = colour or ("agreement" if "mismatch" in table else "region")
    if colour not in COLOURINGS:
        raise WorkbenchError(f"cannot colour by {colour!r}; choose from {', '.join(COLOURINGS)}")
    if table.empty:
        return style.nothing_to_draw(ax, "no byte to show")
    try:
        colouring = COLOURINGS[colour](table)
    except KeyError as column:
        raise WorkbenchError(f"colouring by {colour} needs the column {column}") from None
    addresses = table["address"].to_numpy()
    first, end = addresses.min() // row_bytes, addresses.max() // row_bytes + 1
    cells = np.full((end - first) * row_bytes, np.nan)
    cells[addresses - first * row_bytes] = np.asarray(colouring[0], float)
    cells = cells.reshape(-1, row_bytes)
    look: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
    look["extent"] = (0, row_bytes, end * row_bytes, first * row_bytes)
    if isinstance(colouring, _Scale):
        style.colour_bar(ax, ax.imshow(cells, style.SEQUENTIAL, **look), colouring.label)
    else:
        palette = np.array([to_rgb(one) for one in (*colouring.colours.values(), style.PALE)])
        ax.imshow(
            (255 * palette).astype(np.uint8)[np.nan_to_num(cells, nan=-1).astype(int)], **look
        )
        style.legend(ax, handles=style.swatches(colouring.colours), bbox_to_anchor=(1.03, 1.0))
    if colour != "region" and "region" in table:
        _name_regions(ax, table, row_bytes)
    ax.set(xlabel=f"byte within a row of {row_bytes}", ylabel="LDS address (KiB)")
    ax.xaxis.set_major_locator(MultipleLocator(2 ** round(np.log2(row_bytes / 8))))
    _address_ticks(ax, (end - first) * row_bytes)
    return style.figure_of(ax)


def lds_map(
    table: pd.DataFrame,
    requested: int | None = None,
    limit: int | None = None,
    barriers: int | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """`launch.lds_map()`: each region from its write to its last read, over the first `barriers`.

    `requested` and `limit` are bytes, as in `launch.lds_budget`. Bytes that two regions need at
    once, and bytes beyond the request, are hatched.
    """
    ax = style.axes(ax)
    table = table if barriers is None else table[table["written"] < barriers]
    if table.empty:
        return style.nothing_to_draw(ax, "nothing is written to LDS")
    table = table.assign(until=table["last_read"].fillna(table["written"]) + 1)
    colours = _region_colours(table["region"].unique().tolist())
    lives = [(region, _Box(*box)) for region, *box in table[["region", *_Box._fields]].to_numpy()]
    for region, box in lives:
        ax.add_patch(box.rectangle(facecolor=colours[region], edgecolor="white", alpha=0.85))
    handles = style.swatches(colours)
    marks = {"two regions at once": (_clashes(lives), "xxx")}
    if requested is not None:
        outside = [box._replace(start=max(box.start, requested)) for _, box in lives]
        marks["beyond the request"] = ([box for box in outside if box.start < box.end], "///")
    look: dict[str, Any] = {"fill": False, "edgecolor": style.INK, "linewidth": 0}
    for name, (boxes, hatch) in marks.items():
        for box in boxes:
            ax.add_patch(box.rectangle(hatch=hatch, **look))
        handles += [Patch(label=name, hatch=hatch, **look)] if boxes else []
    for name, size, dashes in (("requested", requested, "--"), ("limit", limit, ":")):
        if size is not None:
            label = f"{name}: {size / KIB:g} KiB"
            handles.append(ax.axhline(size, color=style.INK, lw=1, ls=dashes, label=label))
    top = 1.03 * max(table["end"].max(), requested or 0, limit or 0)
    ax.set(xlim=(0, barriers or table["until"].max()), ylim=(top, 0))
    ax.set(xlabel="time (barriers passed)", ylabel="LDS address (KiB)")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    _address_ticks(ax, top)
    style.legend(ax, handles=handles)
    return style.figure_of(ax)


def lane_banks(table: pd.DataFrame, banks: int | None = None, *, ax: Axes | None = None) -> Figure:
    """`launch.banks(pc)`: the banks that each lane touches. A phase is served at once."""
    ax = style.axes(ax, width=style.WIDE, height=4.4)
    if table.empty:
        return style.nothing_to_draw(ax, "no lane is active")
    banks = banks or (64 if table["bank"].max() >= 32 else 32)
    order = lane_order(table)
    rows = pd.MultiIndex.from_frame(order).get_indexer(
        pd.MultiIndex.from_frame(table[order.columns])
    )
    picture = np.ones((len(order), banks, 3))
    picture[(order["phase"] % 2 == 1).to_numpy()] = to_rgb(style.PALE)
    picture[rows, table["bank"]] = to_rgb(style.RIGHT)
    clashing = (table["ways"] > 1).to_numpy()
    picture[rows[clashing], table["bank"][clashing]] = to_rgb(style.WRONG)
    ax.imshow(picture, aspect="auto", interpolation="nearest")
    phases = order.reset_index().groupby("phase")
    cycles = table.groupby("phase")["ways"].max()
    names = [f"lanes {_runs(lanes)}\ncycles: {cycles[n]}" for n, lanes in phases["lane"]]
    ax.set_yticks(
        phases["index"].mean(), [n.replace("\n", ", ") if len(names) > 8 else n for n in names]
    )
    ax.hlines(np.arange(1, len(order)) - 0.5, -0.5, banks, color="white", linewidth=0.4)
    ax.set(xlabel="bank (4 bytes each)", ylabel="lanes, by phase")
    ax.xaxis.set_major_locator(MultipleLocator(4))
    ax.set_xlim(-0.5, banks - 0.5)
    keys = style.swatches({"alone, or broadcast": style.RIGHT, "conflict": style.WRONG})
    style.legend(ax, handles=keys)
    style.title(ax, f"{cycles.sum()} cycles, where {len(cycles)} would do without conflicts")
    return style.figure_of(ax)


def lane_order(table: pd.DataFrame) -> pd.DataFrame:
    """The phase and lane of each row of `lane_banks`, from the top."""
    pairs = table[["phase", "lane"]].drop_duplicates()
    return pairs.sort_values(["phase", "lane"], ignore_index=True)


def _name_regions(ax: Axes, table: pd.DataFrame, row_bytes: int) -> None:
    """At the right edge, each stretch of rows that is tall enough for a name."""
    codes, names = pd.factorize(table["region"])
    written = np.isin(codes, np.flatnonzero(~names.isin([UNWRITTEN, ZERO_FILL])))
    codes, addresses = codes[written], table["address"].to_numpy()[written]
    if not len(codes):
        return
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    lows, highs = addresses[firsts], addresses[np.append(firsts[1:], len(codes)) - 1] + 1
    tall = highs - lows >= max(row_bytes, np.ptp(ax.get_ylim()) / 20)
    edge = ax.secondary_yaxis("right")
    labels = [style.plain(name) for name in names[codes[firsts[tall]]]]
    edge.set_ticks((lows + highs)[tall] / 2, labels, size=style.FONT_SIZE, weight="bold")
    edge.tick_params(length=0)
    edge.spines[:].set_visible(False)
    borders = lows[tall][1:] // row_bytes * row_bytes
    ax.hlines(borders, 0, row_bytes, color="white", linewidth=2)


def _runs(lanes: "pd.Series[Any]") -> str:
    runs = np.split(lanes.to_numpy(), np.flatnonzero(np.diff(lanes) != 1) + 1)
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:3])
    return text + ("..." if len(runs) > 3 else "")


def _clashes(lives: list[tuple[str, _Box]]) -> list[_Box]:
    """`lives` come in the order in which they were written."""
    boxes = []
    for index, (region, box) in enumerate(lives):
        for other, later in lives[index + 1 :]:
            if later.written >= box.until:
                break
            start, end = max(box.start, later.start), min(box.end, later.end)
            if other != region and start < end:
                boxes.append(_Box(later.written, min(box.until, later.until), start, end))
    return boxes


def _address_ticks(ax: Axes, span: float) -> None:
    ax.yaxis.set_major_locator(MultipleLocator(2 ** np.ceil(np.log2(span / 8))))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda address, _: f"{address / KIB:g}"))
