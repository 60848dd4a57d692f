"""A sweep's table as a figure."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.experiments.store.columns import caveats, tally, varying
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion
from workbench.views import charts, style

MEASURES = {
    "tflops": "TFLOP/s",
    "ms": "time (ms)",
    "gb_per_s": "GB/s",
    "cycles": "cycles (modelled)",
    "lds_conflict_cycles": "cycles lost to bank conflicts",
    "error_ratio": "worst error / tolerance",
    "lds_bytes": "LDS a workgroup (bytes)",
    "vgprs": "vector registers a lane",
}
_TIMES = ("tflops", "ms", "gb_per_s")
_AXES = {
    "b": "batch size b (sequences)",
    "h": "query heads h",
    "h_k": "key heads h_k",
    "s": "sequence length s (tokens)",
    "s_k": "key length s_k (tokens)",
    "d": "head size d (elements)",
    "d_v": "value head size d_v (elements)",
}


def sweep_plot(
    table: pd.DataFrame, x: str | None = None, y: str = "tflops", *, ax: Axes | None = None
) -> Figure:
    """`y` against `x`, with a line for each combination of whatever else varies.

    A point that is invalid or has a finding is not drawn, since its speed means nothing; the title
    counts it. Modelled and measured times never share a line.
    """
    ax = style.axes(ax)
    axes = varying(table)
    x = x or next((name for name in axes if name in _AXES), next(iter(axes), "s"))
    if unknown := [name for name in (x, y) if name not in table]:
        raise WorkbenchError(
            f"the table has no column {unknown[0]!r}{suggestion(unknown[0], table)}"
        )
    valid = table[(table["status"] == "valid") & (table["findings"].fillna(0) == 0)]
    by, label = [name for name in axes if name != x], MEASURES.get(y, y)
    if y in _TIMES:
        origins = valid[["time_origin", "device"]].dropna().drop_duplicates()
        by += [name for name in ("time_origin", "device") if origins[name].nunique() > 1]
        label += f", {' or '.join(origins['time_origin'].unique())}" if len(origins) else ""
        label += f" ({origins['device'].iloc[0]})" if len(origins) == 1 else ""
    by = by or ["pipeline"]
    charts.lines(valid, x, y, by, xlabel=_AXES.get(x, x), ylabel=label, ax=ax)
    style.title(ax, "\n".join([f"Points: {tally(table)}", *caveats(table)]))
    return style.figure_of(ax)
