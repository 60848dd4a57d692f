"""Figures show the values that they were given."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb

from workbench.experiments.store.columns import tidy
from workbench.support.errors import WorkbenchError
from workbench.views import charts, lds, sweeps, timeline


@pytest.mark.parametrize(
    ("colour", "wanted"),
    [("element", [40, 7, np.nan, 3]), ("element row", [17, np.nan, np.nan, 2])],
)
def test_bytes_are_coloured_by_their_element(colour, wanted):
    table = pd.DataFrame(
        {
            "address": range(4),
            "element": pd.Categorical(["K[0,1,17,40]", "x[7]", None, "V[2,3]"]),
            "region": ["K", "x", lds.UNWRITTEN, "V"],
        }
    )
    (image,) = lds.lds_bytes(table, colour, row_bytes=4).axes[0].images
    np.testing.assert_array_equal(image.get_array().filled(np.nan), [wanted])


def test_stalls_shorter_than_a_pixel_keep_their_share():
    steps = 3600
    table = pd.DataFrame(
        {
            "start": np.cumsum([0, *[3, 1] * steps])[:-1],
            "cycles": [3, 1] * steps,
            "cause": ["matrix issue", "lds wait"] * steps,
        }
    ).assign(workgroup=0, wave=0)
    pixels = timeline.wave_timeline(table).axes[0].images[0].get_array()
    working, waiting = (
        np.isclose(pixels, to_rgb(timeline.ACTIVITIES[name])).all(axis=2).sum()
        for name in ("issuing a matrix op", "waiting for LDS")
    )
    assert working == 3 * waiting > 0


def test_a_sweep_plots_only_sound_points():
    points = [(1, "valid", 0), (2, "invalid", 0), (3, "valid", 5), (4, "valid", None)]
    table = tidy([{"s": s, "status": status, "findings": n, "ms": 1.0} for s, status, n in points])
    figure = sweeps.sweep_plot(table, y="ms")
    assert figure.axes[0].lines[0].get_xdata().tolist() == [1, 4]
    assert "3 valid, 1 invalid, 1 with findings" in repr(figure)
    with pytest.raises(WorkbenchError, match="no column 'speed'"):
        sweeps.sweep_plot(table, y="speed")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0.27271, 0.00167], ["0.273", "0.002"]),
        ([-0.36, -0.4], ["-0.36", "-0.40"]),
        ([12288, 0, np.nan], ["12,288", "0", ""]),
    ],
)
def test_bars_are_labelled_without_false_digits(values, labels):
    figure = charts.bars(pd.DataFrame({"name": "a", "value": values}), "name", "value")
    assert [text.get_text() for text in figure.axes[0].texts] == labels
