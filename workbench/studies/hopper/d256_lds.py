"""The LDS plans of the d=256 study, on hardware whose loads really are asynchronous."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.experiments.timing import TARGET
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.lds_plans import LDS_PLANS
from workbench.fmha.problem import Problem
from workbench.fmha.runs import Run, run
from workbench.probes.comparison import agreement
from workbench.support.errors import KernelFault

FLAGS = "-prec=bf16 -b=1 -h=8 -h_k=2 -s=512 -d=256 -mask=t -warmup=0 -repeat=1"
_PIPELINE = "qr_async_trload"
TILE: dict[str, Any] = {"m0": 128, "n0": 64}  # As on gfx950, for the same offsets and sizes.
_RUNS = 3
_BANK_ROW_PIECES = 8


def plans() -> pd.DataFrame:
    """Each plan runs several times on the same inputs: a race need not repeat itself."""
    return pd.DataFrame([row for plan in LDS_PLANS for row in _trials(plan)])


def sources() -> list[str]:
    problem = Problem.from_flags(FLAGS)
    choices = (TILE | {"lds_plan": plan} for plan in LDS_PLANS)
    return [dispatch(problem, TARGET, _PIPELINE, knobs).source for knobs in choices]


def _trials(plan: str) -> list[dict[str, Any]]:
    try:
        runs = [run(FLAGS, TARGET, _PIPELINE, lds_plan=plan, **TILE) for _ in range(_RUNS)]
    except KernelFault as fault:
        return [{"plan": plan, "run": 0, "status": "fault", "fault": str(fault)}]
    first = runs[0].output.view(np.uint16)
    dumped = {"k_landed": _k_share(runs[0], "k_ready"), "k_after_v": _k_share(runs[0], "v_ready")}
    return [
        {
            "plan": plan,
            "run": number,
            "status": one.status,
            "wrong_share": one.validation.wrong_share,
            "changed_share": float(np.mean(one.output.view(np.uint16) != first)),
            **dumped,
        }
        for number, one in enumerate(runs)
    ]


def _k_share(one: Run, at: str) -> float:
    """The share of the first K tile's bytes that a dump finds where QK reads them."""
    period, tile = int(one.variant.policy["kKReadPeriod"]), one.variant.tile

    def as_read(row: NDArray[np.int64], col: NDArray[np.int64]) -> NDArray[np.int64]:
        step = row // (_BANK_ROW_PIECES // period) % period
        return 2 * (row * tile.d + (col ^ step * 8))

    assert one.launch is not None
    wanted = one.launch.expected_lds("k", np.s_[0, 0, : tile.n0], layout=as_read)
    return float(agreement(one.dump_lds(at), wanted)["same_byte"].mean())
