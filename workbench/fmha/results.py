"""A finished run, and the ways in which it reports itself."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from workbench.api.kernel import Kernel
from workbench.api.launch import Launch
from workbench.backends.options import LaunchOptions
from workbench.fmha.pipelines.variant import Plan, Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array, Tensors
from workbench.fmha.problem.result_line import describe
from workbench.fmha.reference.validation import Validation
from workbench.model.devices import CAVEATS
from workbench.probes.cycles import Profile
from workbench.probes.findings import COLUMNS
from workbench.support.displays import show
from workbench.support.errors import NotCollected, WorkbenchError


class Timing(NamedTuple):
    ms: float
    tflops: float
    gb_per_s: float
    origin: str  # "measured" or "modelled"
    device: str

    @property
    def caveat(self) -> str | None:
        return CAVEATS.get(self.device) if self.origin == "modelled" else None


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """One variant run on one problem. `launch` is None where there was no query row to compute."""

    problem: Problem
    variant: Variant
    tensors: Tensors
    plan: Plan
    step_launches: Sequence[Launch | None]  # None where a step's grid was empty.
    validation: Validation
    device: str | None = None

    @property
    def kernel(self) -> Kernel:
        return self.plan.main_step.kernel

    @property
    def launch(self) -> Launch | None:
        return self.step_launches[self.plan.main]

    @property
    def combine(self) -> Launch | None:
        """The launch after the main one: with split KV, the one that joins the splits."""
        return next(iter(self.step_launches[self.plan.main + 1 :]), None)

    @property
    def launches(self) -> list[Launch]:
        return [launch for launch in self.step_launches if launch is not None]

    @property
    def workspaces(self) -> Mapping[str, Array]:
        return self.plan.workspaces

    @property
    def valid(self) -> bool:
        """Whether every output that was checked is right; look at `findings` too."""
        return self.validation.valid

    @property
    def status(self) -> str:
        return "valid" if self.valid else "invalid"

    @property
    def sampled(self) -> bool:
        """Whether only some rows were checked."""
        return self.validation.sampled

    @property
    def output(self) -> Array:
        """O as [batch, head, row, column]; NaN in padding and in rows that were not run."""
        return self.tensors.o

    @property
    def lse(self) -> Array:
        if self.tensors.lse is None:
            raise NotCollected("this run stored no LSE; ask for it with lse=1")
        return self.tensors.lse

    @property
    def findings(self) -> pd.DataFrame:
        """Those of every launch."""
        tables = [launch.findings for launch in self.launches] or [pd.DataFrame(columns=COLUMNS)]
        found = [table for table in tables if len(table)] or tables[:1]
        return pd.concat(found, ignore_index=True)

    @property
    def finding_count(self) -> int | None:
        """None where the launch was not checked, or ran on a GPU and is too large to emulate."""
        if not all(launch.has_totals for launch in self.launches):
            return None
        try:
            return len(self.findings)
        except NotCollected:
            return None

    @cached_property
    def timing(self) -> Timing | None:
        """Measured on a GPU, else modelled; None where the launch has neither."""
        if self.launch is None:
            return None
        if self.launch.seconds and self.launch.execution.is_measured:
            seconds = sum(statistics.fmean(launch.seconds or ()) for launch in self.launches)
            origin, device = "measured", self.launch.device
        elif profile := self._profile:
            seconds = sum(launch.modelled_seconds(self.device) for launch in self.launches)
            origin, device = "modelled", profile.device
        else:
            return None
        flop, traffic = self.problem.flop, self.problem.traffic_bytes
        return Timing(seconds * 1e3, flop / seconds / 1e12, traffic / seconds / 1e9, origin, device)

    @property
    def _profile(self) -> Profile | None:
        if self.launch is None:
            return None
        # What a GPU measured must not be lost to a launch that the emulator cannot repeat.
        with contextlib.suppress(WorkbenchError if self.launch.seconds else NotCollected):
            for launch in self.launches:
                launch.profile(self.device)
            return self.launch.profile(self.device)
        return None

    @property
    def line(self) -> str:
        """The result line of CK's example."""
        parts = [describe(self.problem)]
        if self.problem.kname:
            parts.append(self.variant.name)
        if time := self.timing:
            mark = f" (modelled for {time.device})" if time.origin == "modelled" else ""
            parts.append(f"{time.ms:.3f} ms, {time.tflops:.2f} TFlops")
            parts.append(f"{time.gb_per_s:.2f} GB/s{mark}")
        else:
            parts.append("n/a ms, n/a TFlops, n/a GB/s")
        if caution := self.validation.caution:
            # No field of its own and not at the end, so that readers of CK's line are not upset.
            parts[-1] += f" (caution: {caution})"
        verdict = "n" if not self.valid else "sampled" if self.sampled else "y"
        return ", ".join([*parts, f"valid:{verdict}"])

    @property
    def _reason(self) -> str:
        """What the status alone does not say."""
        reasons = [self.validation.remark]
        if self.finding_count:
            reasons.append(f"findings: {', '.join(sorted(set(self.findings['kind'])))}")
        return "; ".join(filter(None, reasons))

    def figures(self) -> dict[str, Any]:
        """What `summary` holds, as plain values: None for whatever was not collected."""
        info, launch, time = self.kernel.info, self.launch, self.timing
        cycles = self._profile and sum(one.profile(self.device).cycles for one in self.launches)
        emulated = launch and launch.has_totals
        conflicts = launch.counters.get("SQ_LDS_BANK_CONFLICT") if launch and emulated else None
        return {
            "status": self.status,
            "reason": self._reason,
            "sampled": self.sampled,
            "kernel": self.variant.name,
            "pipeline": self.variant.pipeline,
            "target": self.kernel.code.target.name,
            "backend": launch.backend if launch else None,
            "max_error": self.validation.max_error,
            "error_ratio": self.validation.error_ratio,
            "wrong_share": self.validation.wrong_share,
            "findings": self.finding_count,
            "vgprs": info.vgprs,
            "sgprs": info.sgprs,
            "scratch_bytes": info.scratch_bytes,
            "lds_bytes": info.lds_bytes + (launch.request.lds if launch else 0),
            "lds_conflict_cycles": None if conflicts is None else int(conflicts),
            "cycles": cycles,
            "ms": time.ms if time else None,
            "tflops": time.tflops if time else None,
            "gb_per_s": time.gb_per_s if time else None,
            "time_origin": time.origin if time else None,
            "device": time.device if time else None,
        }

    def summary(self) -> pd.Series[Any]:
        caveat = self.timing and self.timing.caveat
        figures = self.figures() | ({"caveat": caveat} if caveat else {})
        return pd.Series(figures, dtype=object, name=self.problem.to_flags(reporting=False))

    def dump_lds(
        self, at: str, workgroup: int | Sequence[int] = 0, iteration: int = 0
    ) -> pd.DataFrame:
        """Runs again on the same backend, built so that the kernel itself copies its LDS out."""
        if self.launch is None:
            raise NotCollected("this problem has no query row, so nothing was launched")
        if self.kernel.code.sha256 != self.variant.compile().code.sha256:
            raise NotCollected("this run's kernel is not its variant's build: use Kernel.dump_lds")
        dumping = self.variant.compile({"WB_DUMP_LDS": 1})
        plan = self.variant.plan(self.problem, self.tensors.with_fresh_outputs(), dumping)
        for step in plan.steps[: plan.main]:
            step.run(LaunchOptions(self.launch.backend, check=False, timing=False))
        return dumping.dump_lds(
            *plan.main_step.binding,
            at=at,
            workgroup=workgroup,
            iteration=iteration,
            backend=self.launch.backend,
        )

    def __repr__(self) -> str:
        lines = [self.line] if self.valid else [self.line, str(self.validation)]
        if self.timing and self.timing.caveat:
            lines.append(f"caution: {self.timing.caveat}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return str(show("run", self))
