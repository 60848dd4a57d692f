"""fp8 P from QK's layout to PV's, by shuffles and through shared memory, in each tier."""

from __future__ import annotations

import pandas as pd

from workbench.experiments.timing import TARGET, time_ab
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.fmha.problem import Problem
from workbench.studies.paged_runs import paged_problem

# On sm_90, bpermute is shfl. `none` leaves P where it is, and must give a wrong answer.
RELAYOUTS = ("bpermute", "lds_wave", "lds", "none")
_KV_HEADS, _GROUP, _KEYS = 8, 8, 1024


def tiers() -> pd.DataFrame:
    tables = []
    for tier, (_, m0) in TIER_SIZES.items():
        problem = _problem(tier)
        choices = {how: {"pipeline": "unified", "m0": m0, "relayout": how} for how in RELAYOUTS}
        shape = problem.to_flags(reporting=False)
        tables.append(time_ab(problem, choices).assign(tier=tier, shape=shape))
    return pd.concat(tables, ignore_index=True)


def sources() -> list[str]:
    return [
        dispatch(_problem(tier), TARGET, "unified", {"m0": m0, "relayout": how}).source
        for tier, (_, m0) in TIER_SIZES.items()
        for how in RELAYOUTS
    ]


def _problem(tier: str) -> Problem:
    """The tier's rows are full, and each of 132 multiprocessors gets about four workgroups."""
    d, m0 = TIER_SIZES[tier]
    lengths = {"b": 2, "s": _KEYS} if tier.startswith("prefill") else {"b": 66, "s": m0 // _GROUP}
    sizes = {"h": _KV_HEADS * _GROUP, "h_k": _KV_HEADS, "s_k": _KEYS, "d": d}
    return paged_problem("fp8bf16", v=0, repeat=51, **sizes, **lengths)
