"""Runs a kernel on every hard case that it claims to serve."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from workbench.backends.validation import whole_number
from workbench.experiments.hard.edges import Case, edge_cases, mixed_cases
from workbench.experiments.hard.shrinking import shrink
from workbench.experiments.hard.trials import Refused, Subject, Trial
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.own import OwnPipeline, read_only_flags
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported, WorkbenchError

_DRAWS_FOR_A_MIX = 20
_SIZES = ("b", "h", "s", "s_k", "page_block_size")


class HardCases:
    """`table` has a row for each case; `status` is valid, invalid or unsupported."""

    def __init__(self, subject: Subject, pinned: Mapping[str, Any], mixed: int, seed: int) -> None:
        self._subject, self._pinned = subject, pinned
        self._cases: list[Case] = []
        self._rows: dict[tuple[str, str | None], dict[str, Any]] = {}
        base = Problem(**pinned)
        extra = {"lse": 1} if self._serves(base.replace(lse=1)) else {}
        for case in edge_cases(*self._tile(base), base.d):
            if _keeps_its_edge(case, pinned):
                self._add(replace(case, flags={**extra, **case.flags, **pinned}))
        tried = zip(self._cases, self._rows.values(), strict=True)
        served = [case for case, row in tried if row["status"] != "unsupported"]
        if not served:
            reason = next(iter(self._rows.values()), {}).get("detail", "its flags fit none")
            raise Unsupported(f"{subject.pipeline} serves no hard case: {reason}")
        wanted = len(self._cases) + mixed
        for case in itertools.islice(mixed_cases(served, seed), mixed * _DRAWS_FOR_A_MIX):
            if len(self._cases) < wanted:
                self._add(replace(case, flags={**case.flags, **pinned}), list_refusal=False)
        self.table = pd.DataFrame(self._rows.values()).rename_axis("case")

    def _serves(self, problem: Problem) -> bool:
        subject = self._subject
        try:
            return bool(dispatch(problem, subject.target, subject.pipeline, subject.knobs))
        except Unsupported:
            return False

    def _tile(self, base: Problem) -> tuple[int, int]:
        subject = self._subject
        if isinstance(subject.pipeline, OwnPipeline):
            return subject.pipeline.tile_for(subject.knobs)
        tile = dispatch(base, subject.target, subject.pipeline, subject.knobs).tile
        return tile.m0, tile.n0

    def _add(self, case: Case, list_refusal: bool = True) -> None:
        problem = _problem_of(case)
        if problem is None or (key := (problem.to_flags(), case.twist)) in self._rows:
            return
        try:
            trial = Trial(self._subject, problem, case.twist)
            symptoms, status = trial.symptoms, "valid" if trial.passed else "invalid"
            detail = next(iter(symptoms.values()), trial.remark)
        except Refused as refusal:
            symptoms, status, detail = {}, "unsupported", str(refusal)
        except Exception as error:  # Such as a bind function that divides by a length of 0.
            error.add_note(f"in the hard case {key[0]} ({case.edge})")
            raise
        if status != "unsupported" or list_refusal:
            self._cases.append(case)
            self._rows[key] = {
                "edge": case.edge,
                "problem": key[0],
                "twist": case.twist or "",
                "status": status,
                "symptoms": ", ".join(symptoms),
                "detail": detail,
            }

    @property
    def failures(self) -> pd.DataFrame:
        return self.table[self.table["status"] == "invalid"]

    @property
    def passed(self) -> bool:
        return self.failures.empty

    def summary(self) -> pd.DataFrame:
        """For each edge, its cases by status, and the symptoms among them."""
        rows = {
            edge: {s: (group["status"] == s).sum() for s in ("valid", "invalid", "unsupported")}
            | {"symptoms": ", ".join(sorted(set(", ".join(group["symptoms"]).split(", ")) - {""}))}
            for edge, group in self.table.groupby("edge", sort=False)
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("edge")

    def shrink(self, case: int | None = None) -> Trial:
        """The smallest form of a failing case (by default the first) that keeps its symptom."""
        failing = self.failures.index.tolist()
        if not failing or case not in (None, *failing):
            raise WorkbenchError(f"only a failing case can shrink, and those are: {failing}")
        index = failing[0] if case is None else case
        symptom = self.table["symptoms"][index].split(", ")[0]

        def still_fails(simpler: Case) -> bool:
            if (problem := _problem_of(simpler)) is None:
                return False
            try:
                return symptom in Trial(self._subject, problem, simpler.twist).symptoms
            except Refused:
                return False

        smallest = shrink(self._cases[index], still_fails, self._pinned)
        return Trial(self._subject, smallest.problem(), smallest.twist)

    def __repr__(self) -> str:
        counts = self.table["status"].value_counts()
        failed, skipped = counts.get("invalid", 0), counts.get("unsupported", 0)
        verdict = f"{failed} of {len(self.table) - skipped} hard cases fail"
        return f"{self._subject.pipeline}: {verdict}; {skipped} more are not supported"


def hard_cases(
    pipeline: OwnPipeline | str | None,
    only: str = "",
    *,
    target: str | None = None,
    mixed: int = 24,
    seed: int = 0,
    schedule: str | int = "early",
    **knobs: Any,
) -> HardCases:
    """Runs the edges, and `mixed` seeded mixtures of them, on the emulator with every check.

    `only` holds CK's flags that every case keeps, beside those of an OwnPipeline.
    """
    pinned = dict(pipeline.only if isinstance(pipeline, OwnPipeline) else {})
    subject = Subject.of(pipeline, target, knobs, schedule)
    mixed, seed = whole_number("mixed", mixed, 0), whole_number("seed", seed, 0)
    return HardCases(subject, pinned | read_only_flags(only), mixed, seed)


def _problem_of(case: Case) -> Problem | None:
    """None where its flags contradict one another, as mixed and shrunk ones may."""
    try:
        return case.problem()
    except WorkbenchError:
        return None


def _keeps_its_edge(case: Case, pinned: Mapping[str, Any]) -> bool:
    """A pinned size leaves a case what it was, but a window with a pinned mask is no window."""
    own = {name: value for name, value in case.flags.items() if name not in _SIZES}
    flags = {**case.flags, **pinned}
    return _problem_of(replace(case, flags=flags)) == _problem_of(replace(case, flags=flags | own))
