"""From a problem to a validated run: dispatch, compile, launch, compare."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from workbench.backends import selection
from workbench.backends.options import LaunchOptions
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.pipelines.unified.variant import UnifiedVariant
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import Array, Tensors, make_tensors
from workbench.fmha.problem.limits import check_work, emulated_flop
from workbench.fmha.problem.result_line import describe
from workbench.fmha.reference.forward import Rows, all_rows
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import Validation, validate
from workbench.model.devices import CAVEATS, device_for
from workbench.support.displays import show
from workbench.support.errors import NotCollected

if TYPE_CHECKING:
    import pandas as pd

    from workbench.api.kernel import Kernel
    from workbench.api.launch import Launch
    from workbench.fmha.pipelines.binding import Binding
    from workbench.fmha.pipelines.variant import Variant
    from workbench.probes.cycles import Profile

_MOST_FLOP_RUN_WHOLE = 200 * 10**9
_FLOP_OF_A_SAMPLE = 16 * 10**9
_SMALLEST_SAMPLE = 8
_SPOT_CHECKED_HEADS = 4
_SPOT_CHECKED_ROWS = 32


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
    kernel: Kernel
    tensors: Tensors
    launch: Launch | None
    validation: Validation
    device: str | None = None
    combine: Launch | None = None  # With split KV, the second launch, which joins the splits.

    @property
    def launches(self) -> list[Launch]:
        return [launch for launch in (self.launch, self.combine) if launch is not None]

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
        import pandas as pd

        from workbench.probes.findings import COLUMNS

        tables = [launch.findings for launch in self.launches]
        found = (
            [table for table in tables if len(table)]
            or tables[:1]
            or [pd.DataFrame(columns=COLUMNS)]
        )
        return pd.concat(found, ignore_index=True)

    @property
    def finding_count(self) -> int | None:
        """None where the launch was not checked."""
        try:
            return len(self.findings)
        except NotCollected:
            return None

    @cached_property
    def timing(self) -> Timing | None:
        """Measured on a GPU, else modelled; None where the launch has neither."""
        if self.launch is None:
            return None
        if self.launch.seconds:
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
        if self.launch is None or self.launch.execution.recording is None:
            return None
        try:
            return self.launch.profile(self.device)
        except NotCollected:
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
        emulated = launch and launch.execution.recording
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
        import pandas as pd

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
        return self.variant.compile({"WB_DUMP_LDS": 1}).dump_lds(
            *self.variant.bind(self.problem, self.tensors.with_fresh_outputs()),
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


def run(
    problem: Problem | str,
    target: str = "gfx950",
    pipeline: str | OwnPipeline | None = None,
    *,
    backend: str = "auto",
    check: bool | None = None,
    timing: bool | None = None,
    sample: int | Literal["auto"] | None = None,
    schedule: str | int = "early",
    device: str | None = None,
    **knobs: Any,
) -> Run:
    """Runs the variant that the dispatcher picks on seeded inputs, and validates its output.

    `sample="auto"` samples only where emulating the whole grid would take minutes. `device` names
    the GPU that time is modelled for. Other keywords are the pipeline's knobs.
    """
    problem = as_problem(problem)
    variant = dispatch(problem, target, pipeline, knobs)
    options: dict[str, Any] = {
        "backend": backend,
        "check": check,
        "timing": timing,
        "schedule": schedule,
        "sample": sample,
    }
    tensors = affordable_tensors(problem, target, options)
    return run_variant(problem, variant, tensors, device=device, **options)


def run_variant(
    problem: Problem,
    variant: Variant,
    tensors: Tensors,
    *,
    kernel: Kernel | None = None,
    device: str | None = None,
    **options: Any,
) -> Run:
    """`run` with the choices already made. `kernel` stands in for the variant's own build."""
    if device is not None:
        device_for(variant.target, device)  # A wrong name should fail before the work.
    kernel = kernel or variant.compile()
    repeats = {"warmup": problem.warmup, "repeat": problem.repeat}
    binding = variant.bind(problem, tensors)
    before = Snapshot(problem, tensors, variant.target)
    launch, combine = _launch(problem, variant, kernel, binding, **repeats, **options)
    rows: list[Rows] | None = None
    if launch is not None and launch.request.options.sample is not None:
        rows = [part for group in launch.workgroups for part in variant.rows(problem, group)]
    elif not problem.v:
        rows = spot_rows(problem)
    validation = validate(problem, tensors, rows, before)
    if validation.sampled and not validation.checked:
        raise NotCollected("the sampled workgroups wrote no row; raise `sample`")
    return Run(problem, variant, kernel, tensors, launch, validation, device, combine)


def launch_variant(
    problem: Problem, variant: Variant, kernel: Kernel, tensors: Tensors, **options: Any
) -> Launch | None:
    return _launch(problem, variant, kernel, variant.bind(problem, tensors), **options)[0]


def _launch(
    problem: Problem, variant: Variant, kernel: Kernel, binding: Binding, **options: Any
) -> tuple[Launch | None, Launch | None]:
    if 0 in binding.grid:
        return None, None
    if options.get("sample") == "auto":
        emulated = is_emulated(variant.target, options)
        options["sample"] = _affordable_sample(problem, binding.grid) if emulated else None
    if isinstance(variant, UnifiedVariant) and binding.grid[2] > 1:
        return variant.launch_splits(problem, kernel, binding, options)
    return kernel.launch(binding.grid, binding.block, binding.args, binding.lds, **options), None


def is_emulated(target: str, options: Mapping[str, Any]) -> bool:
    """Whether a launch with these options would run on the emulator."""
    given = {name: options[name] for name in vars(LaunchOptions()) if name in options}
    return selection.is_emulated(target, LaunchOptions(**given))


def slow_to_emulate(problem: Problem) -> bool:
    return emulated_flop(problem) > _MOST_FLOP_RUN_WHOLE


def affordable_tensors(problem: Problem, target: str, options: Mapping[str, Any]) -> Tensors:
    """`make_tensors`, unless a launch with these options would not end for days."""
    if options.get("sample") is None and is_emulated(target, options):
        check_work(problem)
    return make_tensors(problem, target)


def _affordable_sample(problem: Problem, grid: Sequence[int]) -> int | None:
    if not slow_to_emulate(problem):
        return None
    return max(_SMALLEST_SAMPLE, _FLOP_OF_A_SAMPLE * math.prod(grid) // emulated_flop(problem))


def spot_rows(problem: Problem) -> list[Rows]:
    """-v=0 skips the full reference. A few rows cost nothing, and no run goes unchecked."""
    heads = [part for part in all_rows(problem) if part[2]]
    step = max(1, (len(heads) - 1) // (_SPOT_CHECKED_HEADS - 1))
    return [
        (sequence, head, part)
        for sequence, head, rows in heads[::step]
        for part in (rows[:_SPOT_CHECKED_ROWS], rows[_SPOT_CHECKED_ROWS:][-_SPOT_CHECKED_ROWS:])
        if part
    ]
