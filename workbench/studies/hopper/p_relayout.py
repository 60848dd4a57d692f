"""fp8 P from QK's layout to PV's, by shuffles and through shared memory, in each tier."""

from __future__ import annotations

import pandas as pd

from workbench.fmha.problem import Problem
from workbench.fmha.timing import time_ab
from workbench.fmha.unified.pipeline import TIERS
from workbench.fmha.unified.variant import tier_name

# `none` leaves P where it is: a wrong answer, and the time that no relayout can beat.
RELAYOUTS = {"shuffle": "bpermute", "shared memory": "lds", "none": "none"}
_GROUP = 8  # Query heads for each KV head.


def tiers() -> pd.DataFrame:
    tables = []
    for d, sizes in TIERS.items():
        for m0 in sizes:
            problem = _problem(d, m0, prefill=m0 == sizes[-1])
            choices = {
                label: {"pipeline": "unified", "m0": m0, "relayout": relayout}
                for label, relayout in RELAYOUTS.items()
            }
            table = time_ab(problem, choices)
            tables.append(table.assign(tier=tier_name(d, m0), shape=problem.to_flags()))
    return pd.concat(tables, ignore_index=True)


def _problem(d: int, m0: int, prefill: bool) -> Problem:
    """The tier's rows are full, and every multiprocessor has several workgroups."""
    lengths = {"b": 2, "s": 1024} if prefill else {"b": 66, "s": m0 // _GROUP}
    paged = {"iperm": 0, "operm": 0, "page_block_size": 64, "num_splits": 1}
    sizes = {"h": 8 * _GROUP, "h_k": 8, "s_k": 1024, "d": d}
    return Problem(
        prec="fp8bf16", qscale="pt", mask="b", v=0, repeat=51, **paged, **sizes, **lengths
    )
