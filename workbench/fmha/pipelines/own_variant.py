"""An OwnPipeline with its knobs chosen: calls the user's functions, and checks what they return."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.api.kernel import Kernel
from workbench.api.triton_kernel import from_triton
from workbench.backends.interface import Extent
from workbench.backends.options import Sample
from workbench.backends.validation import as_extent
from workbench.emulator.sampling import choose_workgroups, position_of
from workbench.emulator.written import workspace
from workbench.fmha.pipelines.knobs import Knobs, name_suffixes
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.pipelines.variant import Binding, Plan, Policy, Step
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array, Tensors, make_tensors
from workbench.fmha.problem.limits import check_fits
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported, WorkbenchError

if TYPE_CHECKING:
    from workbench.fmha.pipelines.own import OwnPipeline

_FORMS = {3: "(grid, block, args)", 4: "(grid, block, args, lds)"}
_TRITON_FORMS = {2: "(grid, keyword arguments)"}


class OwnVariant:
    def __init__(self, own: OwnPipeline, problem: Problem, target: str, knobs: Knobs) -> None:
        self.own, self.pipeline, self.source = own, own.name, own.identity
        self.target, self.knobs = target, knobs
        self.policy: Policy = {}
        m0, n0 = own.tile_for(knobs)
        self.tile = Tile(m0, n0, problem.d, problem.d_v, n0, problem.d)
        given: Any = own.kernel
        if callable(given) and not _is_triton(given):
            given = given(problem, target, **knobs)
        self._is_list = isinstance(given, list | tuple)
        self._given = self._kernels = list(given) if self._is_list else [given]
        if own.main >= len(self._given):
            raise WorkbenchError(f"{own} has {len(self._given)} kernels, and main={own.main}")
        for one in self._given:
            if not (isinstance(one, Kernel) or _is_triton(one)):
                raise WorkbenchError(f"{own} returned {type(one).__name__}, not a Kernel")
            if isinstance(one, Kernel) and (built_for := one.code.target.name) != target:
                raise Unsupported(f"{own} is built for target={built_for!r}, not {target}")
        if any(map(_is_triton, self._given)):  # Triton specialises a kernel for its arguments.
            steps = self.plan(problem, make_tensors(problem, target)).steps
            self._kernels = [step.kernel for step in steps]
        self.name = "_".join([self.compile().name, *name_suffixes(knobs, own.chosen({}))])

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        if defines:
            raise Unsupported(f"{self.name} came compiled: build it with defines={dict(defines)}")
        kernel: Kernel = self._kernels[self.own.main]
        return kernel

    def helpers(self, problem: Problem) -> Sequence[Kernel]:
        return [kernel for place, kernel in enumerate(self._kernels) if place != self.own.main]

    def plan(self, problem: Problem, tensors: Tensors, kernel: Kernel | None = None) -> Plan:
        own, workspaces = self.own, self._workspaces(problem)
        bound = own.bind(problem, replace(tensors, workspaces=workspaces), **self.knobs)
        launches = bound if self._is_list else [bound]
        if not isinstance(launches, list | tuple) or len(launches) != len(self._given):
            raise WorkbenchError(
                f"the bind function of {own} must return a list of {len(self._given)} launches, "
                "one for each kernel"
            )
        steps = list(map(self._step, self._given, launches))
        if kernel is not None and kernel is not self.compile():  # Or keep what Triton just built.
            steps[own.main] = Step(kernel, steps[own.main].binding)
        plan = Plan(steps, tensors.outputs, partial(self._rows, problem), workspaces, own.main)
        return replace(plan, widen=partial(_with_fellows, plan)) if len(steps) > 1 else plan

    def _step(self, kernel: Any, launch: Any) -> Step:
        forms = _TRITON_FORMS if _is_triton(kernel) else _FORMS
        if not isinstance(launch, tuple | list) or len(launch) not in forms:
            wanted = " or ".join(forms.values())
            raise WorkbenchError(f"the bind function of {self.own} must return {wanted}")
        if _is_triton(kernel):
            kernel = from_triton(kernel, target=self.target, **launch[1])
            launch = launch[0], kernel.block, kernel.args, kernel.lds
        grid, block, *rest = launch
        is_empty = 0 in (grid if isinstance(grid, tuple | list) else [grid])
        grid = (0, 0, 0) if is_empty else as_extent("grid", grid)
        return Step(kernel, Binding(grid, as_extent("block", block), *rest))

    def _workspaces(self, problem: Problem) -> dict[str, Array]:
        asked = self.own.workspaces(problem, **self.knobs) if self.own.workspaces else {}
        try:
            views = {
                name: np.broadcast_to(np.zeros((), dtype), shape)
                for name, (shape, dtype) in asked.items()
            }
        except (AttributeError, TypeError, ValueError) as error:
            raise WorkbenchError(
                f"the workspaces of {self.own} must be {{name: (shape, dtype)}}: {error}"
            ) from None
        check_fits(f"the workspaces of {self.own}", sum(view.nbytes for view in views.values()))
        return {name: workspace(view.shape, view.dtype) for name, view in views.items()}

    def _rows(self, problem: Problem, workgroup: Extent) -> list[Rows]:
        if self.own.rows is None:
            raise Unsupported(f"to run a sample, {self.own} must say what it writes: rows=")
        return self.own.rows(problem, workgroup, **self.knobs)


def _is_triton(kernel: object) -> bool:
    return type(kernel).__module__.startswith("triton.")


def _with_fellows(plan: Plan, sample: Any) -> list[Sample]:
    """Adds the main step's workgroups that share a row with the sample. Other steps run whole."""
    grid = plan.main_step.binding.grid
    chosen = {position_of(int(index), grid) for index in choose_workgroups(grid, sample)}
    wanted: dict[tuple[int, int], set[int]] = {}
    added = chosen
    while added:
        for sequence, head, rows in itertools.chain(*map(plan.rows, added)):
            wanted.setdefault((sequence, head), set()).update(rows)
        added = {
            place
            for place in (position_of(index, grid) for index in range(math.prod(grid)))
            for sequence, head, rows in plan.rows(place)
            if (sequence, head) in wanted and not wanted[sequence, head].isdisjoint(rows)
        } - chosen
        chosen |= added
    return [sorted(chosen) or None if step is plan.main_step else None for step in plan.steps]
