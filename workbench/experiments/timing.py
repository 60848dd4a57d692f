"""Variants timed against one another on a GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench.backends.arguments import pack_arguments
from workbench.backends.cuda.backend import CudaBackend
from workbench.backends.interface import Request
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import cuda_gpu
from workbench.backends.validation import check_limits
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import Tensors, make_tensors
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import spot_rows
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
    requests = [request_for(problem, *pair) for pair in zip(variants, tensors, strict=True)]
    snapshots = [Snapshot(problem, one, TARGET) for one in tensors]
    executions = backend.launch_interleaved(requests)
    table = spread_table(problem, list(choices), [run.seconds or () for run in executions])
    outputs = [one.o.view(f"u{one.o.itemsize}") for one in tensors]
    same_bits = [np.array_equal(output, outputs[0]) for output in outputs]
    rows = None if problem.v else spot_rows(problem)
    pairs = zip(tensors, snapshots, strict=True)
    checks = [validate(problem, one, rows, before) for one, before in pairs]
    return table.assign(
        valid=[check.valid for check in checks],
        sampled=[check.sampled for check in checks],
        same_bits=same_bits,
        kernel=[variant.name for variant in variants],
        device=backend.gpu.name,
        reason=[check.remark for check in checks],
    )


def request_for(problem: Problem, variant: Variant, tensors: Tensors) -> Request:
    kernel = variant.compile()
    grid, block, args, lds = variant.bind(problem, tensors)
    if 0 in grid:
        raise Unsupported("this problem has no query row, so there is nothing to time")
    if problem.num_splits != 1 and variant.pipeline == "unified":
        raise Unsupported("split KV takes two launches; time it with wb.run")
    arguments = pack_arguments(kernel.info, args, grid, block, lds)
    options = LaunchOptions(warmup=problem.warmup, repeat=problem.repeat)
    request = Request(kernel.code, kernel.info, grid, block, lds, arguments, options)
    check_limits(request)
    return request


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
