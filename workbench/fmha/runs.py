"""From a problem to a validated run: dispatch, compile, launch, compare."""

import math
from dataclasses import replace
from typing import Any, Literal

from workbench.api.kernel import Kernel
from workbench.api.launch import Launch
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import is_emulated
from workbench.fmha.dispatcher import dispatch, usual_target
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import Tensors, make_tensors
from workbench.fmha.problem.limits import check_memory, check_work, emulated_flop
from workbench.fmha.reference.forward import Rows, all_rows
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate
from workbench.fmha.results import Run as Run
from workbench.model.devices import device_for
from workbench.support.errors import NotCollected

_MOST_FLOP_RUN_WHOLE = 200 * 10**9
_FLOP_OF_A_SAMPLE = 16 * 10**9
_SMALLEST_SAMPLE = 8
_SPOT_CHECKED_HEADS = 4
_SPOT_CHECKED_ROWS = 32


def run(
    problem: Problem | str,
    target: str | None = None,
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
    target = usual_target(problem, pipeline, knobs, device) if target is None else target
    variant = dispatch(problem, target, pipeline, knobs)
    options = LaunchOptions(backend, check, timing, sample, schedule)
    tensors = affordable_tensors(problem, target, options)
    return run_variant(problem, variant, tensors, options, device=device)


def run_variant(
    problem: Problem,
    variant: Variant,
    tensors: Tensors,
    options: LaunchOptions | None = None,
    *,
    kernel: Kernel | None = None,
    device: str | None = None,
    **changes: Any,
) -> Run:
    """`run` with the choices already made. `kernel` stands in for the variant's own build."""
    if device is not None:
        device_for(variant.target, device)  # A wrong name should fail before the work.
    changes |= {"warmup": problem.warmup, "repeat": problem.repeat}
    options = replace(options or LaunchOptions(), **changes)
    plan = variant.plan(problem, tensors, kernel)
    if options.sample == "auto":
        count = None
        if is_emulated(variant.target, options) and slow_to_emulate(problem):
            share = _FLOP_OF_A_SAMPLE * math.prod(plan.main_step.binding.grid)
            count = max(_SMALLEST_SAMPLE, share // emulated_flop(problem))
        options = replace(options, sample=count)
    before = Snapshot(problem, tensors, variant.target)
    launches = plan.run(options)
    rows = checked_rows(problem)
    if (main := launches[plan.main]) and options.sample is not None:
        rows = [part for group in main.workgroups for part in plan.rows(group)]
    validation = validate(problem, tensors, rows, before)
    if validation.sampled and not validation.checked:
        raise NotCollected("the sampled workgroups wrote no row; raise `sample`")
    return Run(problem, variant, tensors, plan, launches, validation, device)


def launch_variant(
    problem: Problem, variant: Variant, kernel: Kernel, tensors: Tensors, **options: Any
) -> Launch | None:
    """Runs the plan with no validation, and gives its main launch."""
    plan = variant.plan(problem, tensors, kernel)
    return plan.run(LaunchOptions(**options))[plan.main]


def slow_to_emulate(problem: Problem) -> bool:
    return emulated_flop(problem) > _MOST_FLOP_RUN_WHOLE


def affordable_tensors(problem: Problem, target: str, options: LaunchOptions) -> Tensors:
    """`make_tensors`, unless a launch with these options would not end for days."""
    check_memory(problem)
    if options.sample is None and is_emulated(target, options):
        check_work(problem)
    return make_tensors(problem, target)


def checked_rows(problem: Problem) -> list[Rows] | None:
    """None for all. -v=0 skips the full reference, but a few rows cost nothing."""
    if problem.v:
        return None
    heads = [part for part in all_rows(problem) if part[2]]
    step = max(1, (len(heads) - 1) // (_SPOT_CHECKED_HEADS - 1))
    return [
        (sequence, head, part)
        for sequence, head, rows in heads[::step]
        for part in (rows[:_SPOT_CHECKED_ROWS], rows[_SPOT_CHECKED_ROWS:][-_SPOT_CHECKED_ROWS:])
        if part
    ]
