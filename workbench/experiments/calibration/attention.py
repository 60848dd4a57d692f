"""AMD's assembly attention kernel, modelled on the shapes of its published timings."""

from typing import Any

import numpy as np
import pandas as pd
from ml_dtypes import bfloat16

from workbench.experiments.baselines import amd_attention
from workbench.model.devices import find_device
from workbench.toolchain.discovery import shipped_folder

SHAPE = ["device", "b", "h", "h_k", "s", "d", "causal"]
FITTED = "b == 1 and causal == 0"  # The rows that scripts/fit_clock.py reads.
RECORDED = shipped_folder("data") / "attention-modelled.csv"


def published() -> pd.DataFrame:
    table = pd.read_csv(shipped_folder("data") / "attention.csv")
    rows = table.loc[table["kernel"] == "AITER assembly", [*SHAPE, "tflops"]]
    return rows.rename(columns={"tflops": "published"}).reset_index(drop=True)


def model_shape(
    device: str, b: int, h: int, h_k: int, s: int, d: int, causal: int
) -> dict[str, Any]:
    """The kernel's path does not depend on its data, so untouched zeros stand in for it."""
    q, k, v, out = (np.zeros((b, s, n, d), bfloat16).swapaxes(1, 2) for n in (h, h_k, h_k, h))
    target = find_device(device).target.name
    launch = amd_attention.launch_attention(
        q, k, v, out, causal=bool(causal), target=target, backend="emulator", check=False, sample=1
    )
    profile, flop = launch.profile(device), (2 if causal else 4) * b * h * s * s * d
    return {
        "cycles": profile.cycles,
        "clock_mhz": profile.summary()["clock_mhz"],
        "modelled": round(flop / profile.seconds / 1e12, 1),
    }


def model_shapes(shapes: pd.DataFrame) -> pd.DataFrame:
    figures = [model_shape(*row) for row in shapes[SHAPE].itertuples(index=False)]
    return shapes[SHAPE].join(pd.DataFrame(figures, shapes.index))


def attention_errors() -> pd.DataFrame:
    """TFLOP/s, and the error in time. Without the download, the modelled side is as recorded."""
    shapes = published()
    modelled = model_shapes(shapes) if amd_attention.available() else pd.read_csv(RECORDED)
    table = shapes.merge(modelled, on=SHAPE, validate="one_to_one")
    table["error"] = table["published"] / table["modelled"] - 1
    table["use"] = np.where(table.index.isin(table.query(FITTED).index), "fitted", "held out")
    return table
