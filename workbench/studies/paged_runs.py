"""Modelled runs of the unified pipeline and of its Triton baseline, for the studies of both."""

import math
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import pandas as pd

from workbench.api.launch import Launch
from workbench.experiments.baselines.tiling import Tiling
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors, make_tensors
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import Run, run_variant

# One workgroup is run and validated. The model traces whichever others it needs.
_OPTIONS: dict[str, Any] = {"backend": "emulator", "check": False, "sample": 1}
RESOLUTION = 0.02  # Smaller differences in modelled cycles come and go with the waves' phases.
NO_TRITON = "Triton's figures are missing: pip install 'fmha-workbench[triton]'."


class Cost(NamedTuple):
    valid: bool
    cycles: float = math.nan
    ms: float = math.nan
    barrier_share: float = math.nan  # Of the waves' cycles.
    roofs: pd.DataFrame | None = None


def paged_problem(prec: str, **shape: object) -> Problem:
    """Causal, in vLLM's layout, on pages of 64 tokens."""
    scaled = "pt" if prec.startswith("fp8") else "n"
    layout = {"iperm": 0, "operm": 0, "page_block_size": 64}
    return Problem(prec=prec, qscale=scaled, mask="b", **layout, **shape)


def unified_run(problem: Problem, **knobs: object) -> Run:
    variant = dispatch(problem, "gfx950", "unified", knobs)
    return run_variant(problem, variant, _inputs(problem).with_fresh_outputs(), **_OPTIONS)


def unified_cost(problem: Problem, **knobs: object) -> Cost:
    run = unified_run(problem, **knobs)
    assert run.launch is not None
    return _cost(run.valid, run.launch)


def has_triton() -> bool:
    return find_spec("triton") is not None


def triton_cost(problem: Problem, tiling: Tiling) -> Cost:
    """NaN where Triton is not installed."""
    if not has_triton():
        return Cost(valid=True)
    from workbench.experiments.baselines.triton_paged import launch_paged

    tensors = _inputs(problem).with_fresh_outputs()
    before = Snapshot(problem, tensors)
    launch, rows = launch_paged(problem, tensors, tiling, **_OPTIONS)
    return _cost(validate(problem, tensors, rows, before).valid, launch)


@lru_cache(maxsize=1)
def _inputs(problem: Problem) -> Tensors:
    return make_tensors(problem)


def _cost(valid: bool, launch: Launch) -> Cost:
    profile = launch.profile()
    shares = profile.by_cause().set_index("cause")["share"]
    barriers = float(shares.get("barrier", 0))
    return Cost(valid, profile.cycles, profile.seconds * 1e3, barriers, profile.roofline())
