"""One tier of the unified pipeline with its choices made, and the kernel that joins its splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench.api.kernel import Kernel, compile
from workbench.backends.interface import Extent
from workbench.backends.options import Sample, whole_number
from workbench.emulator.sampling import choose_workgroups, position_of
from workbench.fmha.pipelines.tile_variant import TileVariant
from workbench.fmha.pipelines.unified import binding
from workbench.fmha.pipelines.variant import Binding, Plan, Step
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors
from workbench.fmha.reference.forward import Rows
from workbench.targets import find_target

_COMBINED_ROWS, _COMBINED_COLS = 8, 4  # As in kernels/pipelines/unified_combine.hpp.


@dataclass(frozen=True)
class UnifiedVariant(TileVariant):
    arguments = "UnifiedArguments"

    @property
    def tier(self) -> str:
        return tier_name(self.tile.d, self.tile.m0)

    def bind(self, problem: Problem, tensors: Tensors) -> Binding:
        return binding.bind(problem, tensors, self.tile, find_target(self.target))

    def rows(self, problem: Problem, workgroup: Extent) -> list[Rows]:
        """The (sequence, head, query rows) that a workgroup and its fellow splits write."""
        kv_head, block, _ = map(int, workgroup)
        starts = binding.first_blocks(problem, self.tile.m0)
        sequence = int(np.searchsorted(starts, block, side="right")) - 1
        first = (int(starts[sequence + 1]) - 1 - block) * self.tile.m0
        return binding.unpacked_rows(problem, sequence, kv_head, first, self.tile.m0)

    def helpers(self, problem: Problem) -> Sequence[Kernel]:
        is_split = binding.split_count(problem, self.tile) > 1
        return [compile(self.combine_source, self.target, pad_hazards=True)] if is_split else []

    def plan(self, problem: Problem, tensors: Tensors, kernel: Kernel | None = None) -> Plan:
        """With split KV: the splits, then their combination."""
        plan = super().plan(problem, tensors, kernel)
        for combine in self.helpers(problem):
            (heads, blocks, _), _, args, _ = plan.main_step.binding
            rows = min(self.tile.m0, int(binding.packed_rows(problem).max()))
            grid = (heads, blocks, -(-rows // _COMBINED_ROWS))
            steps = [*plan.steps, Step(combine, Binding(grid, (self._combine_threads, 1, 1), args))]
            workspaces = {name: args[name] for name in ("partial_o", "partial_lse")}
            plan = replace(
                plan, steps=steps, workspaces=workspaces, widen=partial(_by_block, steps)
            )
        return plan

    @property
    def combine_source(self) -> str:
        choices = f"wb::{self.policy['OutputElement']}, {self.tile.m0}, {self.tile.d}"
        return (
            '#include "pipelines/unified_combine.hpp"\n\n'
            f"WB_KERNEL({self._combine_threads}, 1)\n"
            "fmha_fwd_unified_combine(const wb::UnifiedArguments args) {\n"
            f"  wb::unified_combine<{choices}>(args);\n"
            "}\n"
        )

    @property
    def _combine_threads(self) -> int:
        return _COMBINED_ROWS * self.tile.d // _COMBINED_COLS


def _by_block(steps: Sequence[Step], sample: Sample) -> list[Sample]:
    """Both grids have a block of rows at (x, y). A sample is rounded up to all z of its blocks."""
    heads, blocks, splits = steps[0].binding.grid
    plane, count = (heads, blocks, 1), -(-whole_number("sample", sample, 1) // splits)
    places = [position_of(int(index), plane) for index in choose_workgroups(plane, count)]
    depths = [step.binding.grid[2] for step in steps]
    return [[(x, y, z) for z in range(depth) for x, y, _ in places] or None for depth in depths]


def tier_name(d: int, m0: int) -> str:
    return f"prefill_d{d}" if m0 == 256 else f"decode_d{d}_m{m0}"
