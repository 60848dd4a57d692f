"""The one style of every figure.

A figure is a function `draw(table, ..., *, ax=None) -> Figure` that begins with `ax = axes(ax)` and
ends with `return figure_of(ax)`. It uses no pyplot and changes no global setting. Axis labels
carry their units, and a time says whether it is modelled.
"""

import io
import re
from typing import Any

import matplotlib.figure
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from workbench.model.devices import CAVEATS

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, VERMILION, YELLOW = "#56b4e9", "#d55e00", "#f0e442"
INK, GREY, PALE = "#222222", "#8c8c8c", "#ececec"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW, GREY)
MARKERS = "osD^vPX*"
RIGHT, WRONG = BLUE, VERMILION
REGION_COLOURS = {"Q": GREEN, "K": BLUE, "V": ORANGE, "P": PURPLE}
SEQUENTIAL = colormaps["viridis"].with_extremes(bad=PALE)
# It jumps at the middle, so that just right and just wrong do not look alike.
DIVERGING = LinearSegmentedColormap.from_list(
    "diverging", [(0, "#eef6fb"), (0.5, RIGHT), (0.5, ORANGE), (1, "#8f2f00")]
).with_extremes(bad=PALE)
WIDTH, WIDE, HEIGHT, DPI = 8.0, 10.0, 3.4, 100
FONT_SIZE = 9


class Figure(matplotlib.figure.Figure):
    """A plain matplotlib figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)

    def __repr__(self) -> str:
        titles = [t.replace("\n", ". ") for ax in self.axes if (t := ax.get_title("left"))]
        return f"<Figure: {'; '.join(titles)}>" if titles else "<Figure>"


def subplots(
    columns: int = 1, rows: int = 1, width: float = WIDTH, height: float = HEIGHT, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    return figure, [axes(ax) for ax in grid.flat]


def axes(ax: Axes | None = None, width: float = WIDTH, height: float = HEIGHT) -> Axes:
    """`ax` in our style, or the axes of a new figure of that size in inches."""
    if ax is None:
        return subplots(width=width, height=height)[1][0]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(labelsize=FONT_SIZE - 1, color=GREY, labelcolor=INK)
    ax.xaxis.label.set(size=FONT_SIZE, color=INK, parse_math=False)
    ax.yaxis.label.set(size=FONT_SIZE, color=INK, parse_math=False)
    ax.set_prop_cycle(color=PALETTE)
    ax.set_axisbelow(True)
    return ax


def figure_of(ax: Axes) -> matplotlib.figure.Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def plain(label: object) -> str:
    """Text that matplotlib will neither read as mathematics nor leave out of a legend."""
    return re.sub("^_", " _", re.sub(r"(?<!\\)\$", r"\\$", str(label)))


def title(ax: Axes, text: str) -> None:
    ax.set_title(plain(text), loc="left", fontsize=FONT_SIZE + 1, color=INK)


def with_caveat(label: str, device: str | None) -> str:
    """The label of an axis in a figure of `device`'s modelled time."""
    return f"{label}\n({CAVEATS[device]})" if device in CAVEATS else label


def legend(ax: Axes, **options: Any) -> None:
    """To the right of the axes, where it hides nothing."""
    placement = {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0), "frameon": False}
    ax.legend(**placement | {"fontsize": FONT_SIZE - 1, "title_fontsize": FONT_SIZE - 1} | options)


def swatches(colours: dict[str, str]) -> list[Any]:
    """A legend's entries, from the colour of each name."""
    return [Patch(color=colour, label=plain(name)) for name, colour in colours.items()]


def colour_bar(ax: Axes, image: Any, label: str, **options: Any) -> None:
    bar = figure_of(ax).colorbar(image, ax=ax, fraction=0.04, pad=0.015, **options)
    bar.set_label(plain(label), fontsize=FONT_SIZE - 1)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1, color=GREY)
    bar.ax.spines[:].set_visible(False)


def nothing_to_draw(ax: Axes, reason: str) -> matplotlib.figure.Figure:
    ax.text(0.5, 0.5, plain(reason), ha="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return figure_of(ax)


def png(figure: matplotlib.figure.Figure) -> bytes:
    buffer = io.BytesIO()
    # savefig would draw it twice.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(buffer, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
