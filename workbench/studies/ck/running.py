"""How the studies build and run an instance of CK."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from workbench.api.kernel import Kernel
from workbench.api.launch import Launch
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import Run, run_variant
from workbench.studies.ck import edits
from workbench.studies.ck.edits import Edit

TARGET = "gfx950"
SCHEDULES: tuple[str | int, ...] = ("early", "late", 1, 2)
INPUTS = {"CK's": "uf", "signed": "signed"}


def variant_of(problem: Problem, kind: str, changes: Sequence[Edit] = ()) -> Variant:
    return dispatch(problem, TARGET, edits.pipeline_with(kind, changes), {})


def emulate(problem: Problem, variant: Variant, **options: Any) -> Run:
    usual: dict[str, Any] = {"backend": "emulator", "check": False, "timing": False}
    return run_variant(problem, variant, make_tensors(problem, TARGET), **(usual | options))


def launch_of(run: Run) -> Launch:
    assert run.launch is not None
    return run.launch


def kernel_hash(kernel: Kernel) -> str:
    return hashlib.sha256(kernel.code.data).hexdigest()


def schedule_name(schedule: str | int) -> str:
    return schedule if isinstance(schedule, str) else f"seed {schedule}"
