"""How fast our sm_90 pipelines are beside PyTorch's, and where the tuned one's cycles go."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from workbench.experiments.baselines.torch_attention import BACK_ENDS, beside_torch
from workbench.experiments.timing import TARGET
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.support.errors import Unsupported

# tma_wgmma was tuned on the first four. The others were written down before they were timed.
SHAPES = {
    "-b=1 -h=32 -h_k=2 -s=1024 -d=256 -mask=t": "tuned",
    "-b=8 -h=32 -h_k=2 -s=16384 -d=256 -mask=t": "tuned",
    "-b=4 -h=32 -h_k=32 -s=4096 -d=128": "tuned",
    "-b=4 -h=48 -h_k=8 -s=8192 -d=128 -mask=t": "tuned",
    "-b=8 -h=16 -h_k=16 -s=2048 -d=64": "held out",
    "-b=4 -h=24 -h_k=8 -s=6000 -d=64 -mask=t": "held out",
    "-b=16 -h=16 -h_k=16 -s=512 -d=128 -mask=t": "held out",
    "-b=2 -h=64 -h_k=8 -s=3000 -d=128 -mask=t": "held out",
    "-b=1 -h=16 -h_k=16 -s=16384 -d=128": "held out",
    "-b=2 -h=16 -h_k=4 -s=4096 -d=256": "held out",
}
# A larger Q makes the scores peaked, and tma_wgmma's softmax then has to redo tiles.
Q_SCALES = (1, 16)
PIPELINES = ("qr", "qr_async", "qr_async_trload", "qr_async_load", "tma_wgmma")
_STAMPED = "-prec=bf16 -b=1 -h=132 -h_k=1 -s_k=4096 -v=0 -warmup=0 -repeat=1"


def beside_pytorch() -> pd.DataFrame:
    tables = [
        beside_torch(*_contest(shape), scale).assign(shape=shape, use=use, q_scale=scale)
        for scale in Q_SCALES
        for shape, use in SHAPES.items()
    ]
    return pd.concat(tables, ignore_index=True)


def timed_sources() -> list[str]:
    return [variant.source for shape in SHAPES for variant in _contest(shape)[1].values()]


def _contest(shape: str) -> tuple[Problem, dict[str, Variant]]:
    problem = Problem.from_flags(f"-prec=bf16 -warmup=3 -repeat=21 {shape}")
    variants = {}
    for name in PIPELINES:
        with suppress(Unsupported):  # qr_async_load has no tile for long queries at d=64.
            variants[name] = dispatch(problem, TARGET, name)
    return problem, variants


def speedups(table: pd.DataFrame) -> pd.DataFrame:
    """Each kernel's rate over that of each of PyTorch's, as the geometric mean over like shapes."""
    cases = table.columns.intersection(["use", "q_scale"]).tolist()  # 0.1.0 recorded neither.
    rates = table.pivot_table("tflops", [*cases, "shape"], "label", sort=False)
    logs = pd.DataFrame(
        {f"over {name}": rates.div(rates[name], axis=0).stack() for name in BACK_ENDS}
    ).apply(np.log)
    groups = logs.dropna().groupby([*cases, "label"], sort=False)
    return groups.mean().apply(np.exp).assign(shapes=groups.size())


def phases() -> pd.DataFrame:
    """The clock stamps of one workgroup of tma_wgmma, with every multiprocessor busy."""
    tables = []
    for problem, variant in _stamped():
        kernel = variant.compile({"WB_STAMP_CLOCK": 1})
        run = run_variant(problem, variant, make_tensors(problem, TARGET), kernel=kernel)
        assert run.launch is not None
        labels = {"d": problem.d, "consumers": variant.knobs["consumers"], "n0": variant.tile.n0}
        tables.append(run.launch.stamps.assign(**labels, valid=run.valid))
    return pd.concat(tables, ignore_index=True)


def stamped_sources() -> list[str]:
    return [variant.source for _, variant in _stamped()]


def _stamped() -> Iterator[tuple[Problem, Variant]]:
    for d, consumers in ((128, 2), (128, 3), (256, 2)):
        problem = Problem.from_flags(f"{_STAMPED} -d={d} -s={64 * consumers}")
        yield problem, dispatch(problem, TARGET, "tma_wgmma", {"consumers": consumers})
