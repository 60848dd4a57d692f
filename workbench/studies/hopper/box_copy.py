"""A box copy (TMA, the counterpart of gfx1250's TDM) against asynchronous loads (cp.async)."""

from __future__ import annotations

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.api.kernel import Kernel, compile
from workbench.backends.interface import TensorMap
from workbench.experiments.timing import TARGET, time_ab
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.binding import tensor_fields
from workbench.fmha.pipelines.variant import Binding
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array
from workbench.probes.comparison import agreement

COPIES = ("async", "box")
SHAPES = (
    "-b=1 -h=32 -h_k=8 -s=1024 -d=128",
    "-b=1 -h=32 -h_k=8 -s=4096 -d=128",
    "-b=1 -h=32 -h_k=8 -s=4096 -d=128 -mask=t",
    "-b=1 -h=32 -h_k=2 -s=4096 -d=256 -mask=t",
)
_PIPELINE, _KNOBS = "tma_wgmma", {copy: {"consumers": 2, "copy": copy} for copy in COPIES}
_SOURCE = Path(__file__).with_suffix(".hip")
_ROWS, _COLS, _PANEL_COLS, _THREADS = 64, 128, 64, 128
_VIEWS = {
    "a whole tile": np.s_[:_ROWS, :_COLS],
    "every third row": np.s_[: 3 * _ROWS : 3, :_COLS],
    "37 rows of 104": np.s_[:37, :104],
}


def times() -> pd.DataFrame:
    """tma_wgmma with each copy. The consumers differ only by the fence that cp.async needs."""
    choices = {copy: {"pipeline": _PIPELINE, **knobs} for copy, knobs in _KNOBS.items()}
    tables = [time_ab(_problem(shape), choices).assign(shape=shape) for shape in SHAPES]
    return pd.concat(tables, ignore_index=True)


def timed_sources() -> list[str]:
    pairs = product(map(_problem, SHAPES), _KNOBS.values())
    return [dispatch(problem, TARGET, _PIPELINE, knobs).source for problem, knobs in pairs]


def _problem(shape: str) -> Problem:
    return Problem.from_flags(f"-prec=bf16 -v=0 -repeat=51 {shape}")


def landed_bytes() -> pd.DataFrame:
    """Dumps of one tile, against the documented swizzle and against plain rows."""
    source = np.random.default_rng(0).integers(1, 2**16, (3 * _ROWS, 2 * _COLS), np.uint16)
    rows = []
    for view, index in _VIEWS.items():
        part = source[index]
        for copy in COPIES:
            dump = tile_kernel(copy).dump_lds(*tile_binding(part), at="landed")
            shares = {
                name: agreement(dump, _panels(part, period))["same_byte"].mean()
                for name, period in (("as_swizzled", 8), ("as_plain", 1))
            }
            rows.append({"view": view, "copy": copy, **shares})
    return pd.DataFrame(rows)


def dumping_sources() -> list[str]:
    return [_SOURCE.read_text(encoding="utf-8")]


def tile_kernel(copy: str) -> Kernel:
    defines = {"COPIER": f"{copy.title()}Copier", "ROWS": _ROWS, "COLS": _COLS, "WB_DUMP_LDS": 1}
    return compile(_SOURCE, TARGET, defines=defines)


def tile_binding(part: Array) -> Binding:
    tensor = part[None, None]
    args = {
        "map": TensorMap(tensor, (0, 0, *part.strides), (1, 1, _ROWS, _PANEL_COLS)),
        **tensor_fields("tensor", tensor, group=False),
        "rows": np.int32(part.shape[0]),
        "cols": np.int32(part.shape[1]),
    }
    return Binding((1, 1, 1), (_THREADS, 1, 1), args, 0)


def _panels(part: Array, period: int) -> pd.DataFrame:
    """An LDS table: panels of 128-byte rows, whose 16-byte pieces move by XOR with the row."""
    tile = np.zeros((_ROWS, _COLS), np.uint16)
    tile[: part.shape[0], : part.shape[1]] = part
    row, byte = np.indices((_ROWS, 2 * _COLS))
    address = (byte // 128 * _ROWS + row) * 128 + (byte % 128 ^ row % period * 16)
    return pd.DataFrame({"address": address.ravel(), "value": tile.view(np.uint8).ravel()})
