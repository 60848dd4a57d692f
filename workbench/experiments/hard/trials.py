"""One case run on one kernel, with all that went wrong in it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.kernel import Kernel
from workbench.backends.options import LaunchOptions
from workbench.experiments.hard.twists import TWISTS, changes_strides, twisted
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.knobs import Knobs
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import Array, Tensors, bits, make_tensors, query_rows
from workbench.fmha.runs import Run, run_variant
from workbench.probes.nans import COLUMNS as NAN_COLUMNS
from workbench.support.errors import KernelFault, Unsupported
from workbench.targets import DEFAULT_TARGET

_SECOND_FILL = 0x5A
_CK_PAGE = 128


class Refused(Unsupported):
    """The kernel's description does not serve the case; not an instruction that we cannot run."""


@dataclass(frozen=True)
class Subject:
    pipeline: OwnPipeline | str | None
    target: str
    knobs: Knobs
    schedule: str | int = "early"

    @classmethod
    def of(
        cls,
        pipeline: OwnPipeline | str | None,
        target: str | None,
        knobs: Knobs,
        schedule: str | int,
    ) -> Subject:
        kernel = pipeline.main_kernel if isinstance(pipeline, OwnPipeline) else None
        usual = kernel.code.target.name if isinstance(kernel, Kernel) else DEFAULT_TARGET
        return cls(pipeline, target or usual, knobs, schedule)


class Trial:
    """`symptoms` is empty where the case passed. `run` is None where the kernel faulted."""

    def __init__(self, subject: Subject, problem: Problem, twist: str | None) -> None:
        self.subject, self.problem, self.twist = subject, problem, twist
        try:
            self._variant = dispatch(problem, subject.target, subject.pipeline, subject.knobs)
            tensors = self._tensors()
            self._variant.plan(problem, tensors)
        except Unsupported as refusal:
            raise Refused(str(refusal)) from None
        self._options = LaunchOptions("emulator", timing=False, schedule=subject.schedule)
        self.run: Run | None = None
        self.fault: str | None = None
        try:
            self.run = run_variant(problem, self._variant, tensors, self._options, check=True)
        except KernelFault as fault:
            self.fault = str(fault)

    def _tensors(self) -> Tensors:
        tensors, own = make_tensors(self.problem, self.subject.target), self.subject.pipeline
        is_rigid = isinstance(own, OwnPipeline) and "strides" not in own.features
        if is_rigid and changes_strides(self.twist, tensors):
            raise Unsupported(f"{own} does not support strides")
        return twisted(self.problem, tensors, self.twist)

    @property
    def passed(self) -> bool:
        return not self.symptoms

    @property
    def remark(self) -> str:
        return self.run.validation.remark if self.run else ""

    @cached_property
    def symptoms(self) -> dict[str, str]:
        """Each kind of failure with what is known of it, the nearest to a cause first."""
        if self.run is None:
            return {"fault": str(self.fault)}
        found, validation = {}, self.run.validation
        for launch in self.run.launches:
            for kind, group in launch.findings.groupby("kind"):
                found[str(kind)] = group["advice"].iloc[0]
        if changed := validation.changed_inputs:
            found["changed_input"] = f"the kernel stored into {', '.join(changed.values())}"
        if validation.valid:
            return found
        unwritten = self.never_written
        if len(unwritten):
            first = ",".join(map(str, unwritten.iloc[0, 1:-1].dropna()))
            found["never_written"] = (
                f"{unwritten['elements'].sum():,} outputs in {len(unwritten):,} rows were never "
                f"written; first: {unwritten['tensor'].iloc[0]}[{first}]"
            )
        missing = unwritten.groupby("tensor")["elements"].sum()
        if (nans := int(validation.records["nan"].sum()) - missing.get("O", 0)) > 0:
            found["nan_output"] = f"{nans:,} outputs are NaN. {self._nan_origin()}".strip()
        if validation.wrong > validation.records["nan"].sum():
            found["wrong_output"] = str(validation)
        if validation.lse_wrong > missing.get("LSE", 0):
            found["wrong_lse"] = f"LSE is wrong in {validation.lse_wrong:,} rows"
        if validation.stray_writes:
            found["stray_write"] = f"{validation.stray_writes:,} padding elements were overwritten"
        return found

    @cached_property
    def never_written(self) -> pd.DataFrame:
        """The rows of O and LSE that hold elements which the kernel did not store.

        Outputs start as NaN, which a kernel can also compute. So where there is one, the kernel
        runs again on other bytes: an element that keeps both fills was never written.
        """
        columns = ["tensor", "sequence", "head", "row", "first_column", "elements"]
        rows: list[tuple[Any, ...]] = []
        if self.run is not None and not self.run.valid:
            again = self._variant.plan(self.problem, self._tensors(), self.run.kernel)
            for array in again.outputs.values():
                bits(array)[...] = _fill(array)
            again.run(replace(self._options, check=False))
            for name, array in again.outputs.items():
                rows += self._kept_rows(name, self.run.plan.outputs[name], array)
        return pd.DataFrame(rows, columns=columns).astype({"first_column": "Int64"})

    def _kept_rows(self, name: str, first: Array, second: Array) -> list[tuple[Any, ...]]:
        kept = np.isnan(first) & (bits(second) == _fill(second))
        rows = []
        for sequence in range(self.problem.b):
            part = query_rows(self.problem, kept, sequence)
            for head, row in np.argwhere(np.atleast_3d(part).any(axis=2)).tolist():
                elements = part[head, row]
                column = elements.argmax() if elements.ndim else None
                rows.append((name, sequence, head, row, column, elements.sum()))
        return rows

    @cached_property
    def first_nan(self) -> pd.DataFrame:
        """`Launch.first_nan` of the first launch that stores a NaN."""
        tables = (launch.first_nan() for launch in (self.run.launches if self.run else ()))
        return next((table for table in tables if len(table)), pd.DataFrame(columns=NAN_COLUMNS))

    def _nan_origin(self) -> str:
        if self.first_nan.empty:
            return ""
        first = self.first_nan.iloc[0]
        place = hex(first["pc"]) if pd.isna(first["line"]) else f"{first['file']}:{first['line']}"
        return f"The first comes from {first['text']} at {place}: {first['cause']}."

    @property
    def ck_command(self) -> str:
        """The nearest that CK's example can come: it has no signed uniform inputs, nor twists."""
        inputs = {"init": "nf"} if self.problem.init == "signed" else {}
        command = f"tile_example_fmha_fwd {self.problem.replace(**inputs).to_flags()}"
        notes = [f"without the twist {self.twist}"] if self.twist else []
        if self.problem.page_block_size % _CK_PAGE:
            notes.append(f"CK's pages are multiples of {_CK_PAGE}")
        return command + (f"  # {'; '.join(notes)}" if notes else "")

    @property
    def pytest_case(self) -> str:
        """A test that fails until the fault is fixed. An OwnPipeline comes from a fixture."""
        subject = self.subject
        is_own = isinstance(subject.pipeline, OwnPipeline)
        options = {"target": subject.target, "twist": self.twist, **subject.knobs}
        options |= {} if subject.schedule == "early" else {"schedule": subject.schedule}
        arguments = [
            *("pipeline" if is_own else repr(subject.pipeline), "flags"),
            *(f"{name}={value!r}" for name, value in options.items() if value is not None),
        ]
        name = re.sub(r"\W+", "_", f"{subject.pipeline}_{next(iter(self.symptoms), 'passes')}")
        return (
            f"def test_{name}({'pipeline' if is_own else ''}):\n"
            f"    flags = {self.problem.to_flags()!r}\n"
            f"    trial = wb.try_case({', '.join(arguments)})\n"
            "    assert trial.passed, trial\n"
        )

    def __repr__(self) -> str:
        lines = [f"{self.subject.pipeline} on {self.problem.to_flags()}"]
        if self.twist:
            lines.append(f"  with {self.twist}: {TWISTS[self.twist].__doc__}")
        lines += [f"  {kind}: {text}" for kind, text in self.symptoms.items()]
        if self.passed:
            lines.append(f"  passed: {self.remark}" if self.remark else "  passed")
        return "\n".join(lines)


def try_case(
    pipeline: OwnPipeline | str | None,
    problem: Problem | str,
    *,
    target: str | None = None,
    twist: str | None = None,
    schedule: str | int = "early",
    **knobs: Any,
) -> Trial:
    """Runs one problem on the emulator with every check. A fault is a symptom, not an error."""
    return Trial(Subject.of(pipeline, target, knobs, schedule), as_problem(problem), twist)


def _fill(array: Array) -> int:
    return int.from_bytes(bytes([_SECOND_FILL]) * array.itemsize, "little")
