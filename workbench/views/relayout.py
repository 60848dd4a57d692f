"""P in the lanes of a wave."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from workbench.views import style

_IN_PLACE, _MISPLACED = "#cfe6f4", "#f4b98c"


def lane_bytes(table: pd.DataFrame, wave: int = 0, *, ax: Axes | None = None) -> Figure:
    """`track_p`'s table: a cell for each byte of each lane, and the keys of each dword."""
    table = table[table["wave"] == wave]
    right = table.pivot(index="byte", columns="lane", values="right")
    ax = style.axes(ax, height=1.7 + 0.07 * len(right))
    colours = ListedColormap([_MISPLACED, _IN_PLACE])
    ax.imshow(right.to_numpy(float), colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    rows = table["needed_row"].nunique()
    dwords = table.groupby([table["lane"] // rows * rows, table["byte"] // 4 * 4])
    for _, dword in dwords:
        words = f"keys {_span(dword['key'])}"
        if not dword["right"].all():
            words += f", needs {_span(dword['needed_key'])}"
        middle = dword["lane"].mean(), dword["byte"].mean()
        ax.text(*middle, words, ha="center", va="center", size=style.FONT_SIZE - 1, color=style.INK)
    for lane in range(1, len(right.columns)):
        ax.axvline(lane - 0.5, color="white", linewidth=0.3 if lane % rows else 2.5)
    for byte in range(1, len(right)):
        ax.axhline(byte - 0.5, color="white", linewidth=0.3 if byte % 4 else 2.5)
    registers = table.drop_duplicates("register")
    ax.set_yticks(registers["byte"] + 1.5, registers["register"])
    ax.set_xticks(range(0, len(right.columns), 8))
    ax.set(xlabel=f"lane (it holds query row lane mod {rows})", ylabel="four bytes a register")
    keys = style.swatches({"in place": _IN_PLACE, "misplaced": _MISPLACED})
    style.legend(ax, handles=keys, loc="lower right", ncols=2, borderaxespad=0)
    return style.figure_of(ax)


def dword_moves(moves: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """An arrow for each dword of one row, from where QK leaves it to where PV needs it."""
    ax = style.axes(ax, height=2.1)
    for move in moves.to_dict("records"):
        start = move["group"] + 0.44 * (move["dword"] - 0.5)
        end = move["to_group"] + 0.44 * (move["to_dword"] - 0.5)
        stays = move["group"] == move["to_group"]
        box = {"boxstyle": "round", "fc": _IN_PLACE if stays else _MISPLACED, "ec": "none"}
        keys = f"{move['first_key']}-{move['first_key'] + 3}"
        for place in ((start, 1), (end, 0)):
            ax.text(*place, keys, ha="center", va="center", size=style.FONT_SIZE - 1, bbox=box)
        line = {"arrowstyle": "->", "color": style.GREY if stays else style.WRONG}
        ax.annotate("", (end, 0.1), (start, 0.9), arrowprops=line)
    groups = range(moves["group"].max() + 1)
    for group in groups[::2]:
        ax.axvspan(group - 0.5, group + 0.5, color=style.PALE, alpha=0.5, linewidth=0)
    ax.set_xticks(groups)
    ax.set_yticks([1, 0], ["after QK", "for PV"])
    ax.set(xlim=(-0.5, len(groups) - 0.5), ylim=(-0.16, 1.16))
    ax.set_xlabel("lane group, and the keys in its two dwords")
    return style.figure_of(ax)


def _span(keys: "pd.Series[int]") -> str:
    return f"{keys.min()}-{keys.max()}"
