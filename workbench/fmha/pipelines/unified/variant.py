"""One tier of the unified pipeline with its choices made, and the kernel that joins its splits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.api import kernel
from workbench.backends.interface import Extent
from workbench.backends.validation import whole_number
from workbench.emulator.sampling import choose_workgroups, position_of
from workbench.fmha.pipelines.binding import Binding
from workbench.fmha.pipelines.unified.binding import bind, first_blocks, packed_rows, unpacked_rows
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors

if TYPE_CHECKING:
    from workbench.api.launch import Launch

_COMBINED_ROWS, _COMBINED_COLS = 8, 4  # As in kernels/pipelines/unified_combine.hpp.


@dataclass(frozen=True)
class UnifiedVariant(Variant):
    arguments = "UnifiedArguments"

    @property
    def tier(self) -> str:
        return tier_name(self.tile.d, self.tile.m0)

    def bind(self, problem: Problem, tensors: Tensors) -> Binding:
        return bind(problem, tensors, self.tile, self.threads)

    def rows(self, problem: Problem, workgroup: Extent) -> list[tuple[int, int, range]]:
        """The (sequence, head, query rows) that a workgroup and its fellow splits write."""
        kv_head, block, _ = map(int, workgroup)
        starts = first_blocks(problem, self.tile.m0)
        sequence = int(np.searchsorted(starts, block, side="right")) - 1
        first = (int(starts[sequence + 1]) - 1 - block) * self.tile.m0
        return unpacked_rows(problem, sequence, kv_head, first, self.tile.m0)

    def launch_splits(
        self, problem: Problem, main: kernel.Kernel, binding: Binding, options: Mapping[str, Any]
    ) -> tuple[Launch, Launch]:
        """The splits, then their combination. A sample is rounded up to all splits of its rows."""
        heads, blocks, splits = binding.grid
        row_groups = -(-min(self.tile.m0, int(packed_rows(problem).max())) // _COMBINED_ROWS)
        count = options.get("sample")
        wanted = None if count is None else -(-whole_number("sample", count, 1) // splits)

        def run(chosen: kernel.Kernel, depth: int, threads: int) -> Launch:
            sample = None
            if wanted is not None:
                plane = (heads, blocks, 1)
                places = [position_of(int(i), plane) for i in choose_workgroups(plane, wanted)]
                sample = [(x, y, z) for z in range(depth) for x, y, _ in places]
            given = {**options, "sample": sample}
            return chosen.launch((heads, blocks, depth), threads, binding.args, **given)

        combine = kernel.compile(self.combine_source, self.target)
        return run(main, splits, self.threads), run(combine, row_groups, self._combine_threads)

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


def tier_name(d: int, m0: int) -> str:
    return f"prefill_d{d}" if m0 == 256 else f"decode_d{d}_m{m0}"
