"""How fast our sm_90 pipelines are beside PyTorch's, and where the tuned one's cycles go."""

from __future__ import annotations

import numpy as np
import pandas as pd

from workbench.experiments.baselines.torch_attention import BACK_ENDS, beside_torch
from workbench.experiments.timing import TARGET
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant

SHAPES = (
    "-b=1 -h=32 -h_k=2 -s=1024 -d=256 -mask=t",
    "-b=8 -h=32 -h_k=2 -s=16384 -d=256 -mask=t",
    "-b=4 -h=32 -h_k=32 -s=4096 -d=128",
    "-b=4 -h=48 -h_k=8 -s=8192 -d=128 -mask=t",
)
PIPELINES = ("qr", "qr_async", "qr_async_trload", "qr_async_load", "tma_wgmma")
_STAMPED = "-prec=bf16 -b=1 -h=132 -h_k=1 -s_k=4096 -v=0 -warmup=0 -repeat=1"


def beside_pytorch() -> pd.DataFrame:
    tables = []
    for shape in SHAPES:
        problem = Problem.from_flags(f"-prec=bf16 -warmup=3 -repeat=21 {shape}")
        variants = {name: dispatch(problem, TARGET, name) for name in PIPELINES}
        tables.append(beside_torch(problem, variants).assign(shape=shape))
    return pd.concat(tables, ignore_index=True)


def speedups(table: pd.DataFrame) -> pd.DataFrame:
    """Each kernel's rate over that of each of PyTorch's, as the geometric mean over the shapes."""
    rates = table.pivot_table("tflops", "shape", "label", sort=False)
    means = np.exp(rates.apply(np.log).mean())
    return pd.DataFrame({f"over {name}": means / means[name] for name in BACK_ENDS})


def phases() -> pd.DataFrame:
    """The clock stamps of one workgroup of tma_wgmma, with every multiprocessor busy."""
    tables = []
    for d, consumers in ((128, 2), (128, 3), (256, 2)):
        problem = Problem.from_flags(f"{_STAMPED} -d={d} -s={64 * consumers}")
        variant = dispatch(problem, TARGET, "tma_wgmma", {"consumers": consumers})
        kernel = variant.compile({"WB_STAMP_CLOCK": 1})
        run = run_variant(problem, variant, make_tensors(problem, TARGET), kernel=kernel)
        assert run.launch is not None
        labels = {"d": d, "consumers": consumers, "n0": variant.tile.n0, "valid": run.valid}
        tables.append(run.launch.stamps.assign(**labels))
    return pd.concat(tables, ignore_index=True)
