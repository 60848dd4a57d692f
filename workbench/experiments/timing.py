"""Variants timed against one another on a GPU."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench.backends.cuda.backend import CudaBackend
from workbench.backends.interface import Request
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import cuda_gpu
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.variant import Plan
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import bits, make_tensors
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import checked_rows
from workbench.support.errors import Unsupported, WorkbenchError

TARGET = "sm_90"


def time_ab(problem: Problem | str, choices: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Times each choice of pipeline and knobs on an sm_90 GPU, in turn and on the same inputs.

    `choices` is such as {"A": {"pipeline": "qr"}, "B": {"pipeline": "qr", "n0": 32}}. The problem
    gives `warmup` and `repeat`. `same_bits` compares each output with the first.
    """
    problem = as_problem(problem)
    given = list(choices.values()) if isinstance(choices, Mapping) else []
    if not given or not all(isinstance(choice, Mapping) for choice in given):
        raise WorkbenchError(
            f'choices must be like {{"A": {{"pipeline": "qr"}}, ...}}, not {choices!r}'
        )
    variants = [
        dispatch(problem, TARGET, c.get("pipeline"), {k: c[k] for k in c if k != "pipeline"})
        for c in given
    ]
    backend = CudaBackend(cuda_gpu(TARGET))
    # Shared inputs would come back from the last kernel, and hide what another did to them.
    tensors = [make_tensors(problem, TARGET) for _ in variants]
    plans = [variant.plan(problem, one) for variant, one in zip(variants, tensors, strict=True)]
    snapshots = [Snapshot(problem, one, TARGET) for one in tensors]
    seconds = np.zeros((len(plans), problem.repeat))
    # All first launches are timed in turn, then all second ones, on what the first have written.
    for stage in itertools.zip_longest(*(requests_for(problem, plan) for plan in plans)):
        due = {place: request for place, request in enumerate(stage) if request}
        for place, run in zip(due, backend.launch_interleaved([*due.values()]), strict=True):
            seconds[place] += run.seconds or ()
    table = spread_table(problem, list(choices), seconds.tolist())
    same_bits = [np.array_equal(bits(one.o), bits(tensors[0].o)) for one in tensors]
    pairs = zip(tensors, snapshots, strict=True)
    checks = [validate(problem, one, checked_rows(problem), before) for one, before in pairs]
    return table.assign(
        valid=[check.valid for check in checks],
        sampled=[check.sampled for check in checks],
        same_bits=same_bits,
        kernel=[variant.name for variant in variants],
        device=backend.gpu.name,
        reason=[check.remark for check in checks],
    )


def requests_for(problem: Problem, plan: Plan) -> list[Request]:
    if plan.main_step.is_empty:
        raise Unsupported("this problem has no query row, so there is nothing to time")
    options = LaunchOptions(warmup=problem.warmup, repeat=problem.repeat)
    return [step.kernel.request(*step.binding, options) for step in plan.steps if not step.is_empty]


def spread_table(
    problem: Problem, labels: Sequence[str], seconds: Sequence[Sequence[float]]
) -> pd.DataFrame:
    """Medians with their quartiles. `ratio` is to the first label's time in the same round."""
    ms = np.array(seconds) * 1e3
    columns: dict[str, Any] = {"label": labels}
    for name, values in (("ms", ms), ("ratio", ms / ms[0])):
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
        columns |= {name: middle, f"{name}_low": low, f"{name}_high": high}
    tflops = problem.flop / columns["ms"] / 1e9
    return pd.DataFrame(columns).assign(tflops=tflops, runs=ms.shape[1], origin="measured")
