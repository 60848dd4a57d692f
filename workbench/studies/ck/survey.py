"""The hard cases on some of the wheel's instances. docs/ck-survey.md tells what they found."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from workbench.experiments.hard.edges import Case, edge_cases
from workbench.experiments.hard.trials import Refused, Subject, Trial
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.own import read_only_flags
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem, as_problem
from workbench.studies.ck.running import kernel_hash
from workbench.support.errors import Unsupported, WorkbenchError

_SCHEDULES = ("early", "late")


class Surveyed(NamedTuple):
    """An instance, by flags that lead CK's dispatcher to it. A case takes those that it lacks."""

    pipeline: str
    target: str
    flags: str

    def variant(self, problem: Problem) -> Variant:
        return dispatch(problem, self.target, self.pipeline, {})


INSTANCES = (
    Surveyed("ck:qr_async", "gfx950", "-prec=bf16 -d=96 -d_v=128 -s=256 -mask=t"),
    Surveyed("ck:qr_async", "gfx950", "-prec=bf16 -d=96 -d_v=128 -s=256"),
    Surveyed("ck:qr_async_trload", "gfx950", "-prec=bf16 -d=128 -s=256 -mask=t"),
    Surveyed("ck:v3", "gfx950", "-prec=bf16 -d=128 -s=256 -mask=b"),
    Surveyed("ck:qr", "gfx942", "-prec=fp16 -d=64 -s=256 -mask=b -mode=1 -bias=e -lse=1"),
    Surveyed("ck:pagedkv", "gfx950", "-prec=bf16 -d=128 -s=256 -mask=b -page_block_size=128"),
    Surveyed(
        "ck:splitkv", "gfx942", "-prec=bf16 -d=64 -s=100 -mask=b -page_block_size=128 -num_splits=3"
    ),
    Surveyed("ck:qr", "gfx950", "-prec=fp8bf16 -d=128 -s=256 -mask=t -qscale=pt"),
    Surveyed("ck:qr_async", "gfx942", "-prec=fp16 -d=64 -s=200 -mask=t -bias=a"),
    Surveyed("ck:qr_async_trload", "gfx950", "-prec=fp16 -d=128 -s=16 -s_k=64 -lse=1"),
)


def survey() -> pd.DataFrame:
    """A row for each case that reaches one of the instances, so that nothing else is built."""
    return pd.DataFrame([row for one in INSTANCES for row in rows_of(one)])


def rows_of(one: Surveyed) -> Iterator[dict[str, Any]]:
    usual = one.variant(as_problem(one.flags))
    known = {"pipeline": one.pipeline, "target": one.target, "instance": usual.name}
    known["kernel_hash"] = kernel_hash(usual.compile())
    for problem, case in _cases_of(one, usual):
        for schedule in _SCHEDULES:
            try:
                trial = Trial(Subject(one.pipeline, one.target, {}, schedule), problem, case.twist)
            except Refused:
                break
            yield known | {
                "edge": case.edge,
                "problem": problem.to_flags(),
                "twist": case.twist or "",
                "schedule": schedule,
                "symptoms": ", ".join(trial.symptoms),
                "detail": next(iter(trial.symptoms.values()), ""),
                "wrong_share": trial.run.validation.wrong_share if trial.run else None,
            }


def _cases_of(one: Surveyed, usual: Variant) -> Iterator[tuple[Problem, Case]]:
    given, seen = read_only_flags(one.flags), set()
    for case in edge_cases(usual.tile.m0, usual.tile.n0, Problem(**given).d):
        try:
            problem = Problem(**{**given, **case.flags})
        except WorkbenchError:  # Such as a case for fp8.
            continue
        try:
            is_served = one.variant(problem).name == usual.name
        except Unsupported:
            continue
        if is_served and (key := (problem, case.twist)) not in seen:
            seen.add(key)
            yield problem, case
