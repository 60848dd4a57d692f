"""Which output rows a sample of CK's workgroups finishes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.backends.interface import Extent
from workbench.backends.options import LaunchOptions, Sample
from workbench.emulator.sampling import choose_workgroups, position_of
from workbench.fmha.pipelines.variant import Step
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors, bits
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported


@dataclass(frozen=True)
class SeenRows:
    """CK's order of tiles differs among kernels and checkouts, so a workgroup runs to show its own.

    All rows of a tile count once one is written: those that it skips must be found wrong.
    """

    problem: Problem
    tensors: Tensors
    m0: int
    bind: Callable[[Tensors], Sequence[Step]]

    @cached_property
    def _trial(self) -> tuple[Step, Tensors]:
        t = self.tensors
        lse = None if t.lse is None else np.empty(t.lse.shape, t.lse.dtype)
        scratch = replace(t, o=np.empty(t.o.shape, t.o.dtype), lse=lse)
        return self.bind(scratch)[0], scratch

    def __call__(self, workgroup: Extent) -> list[Rows]:
        p, m0, (step, scratch) = self.problem, self.m0, self._trial
        marks = bits(scratch.o)[..., 0]
        marks.fill(unwritten := np.iinfo(marks.dtype).max)
        step.run(LaunchOptions("emulator", check=False, timing=False, sample=[workgroup]))
        tiles = set()
        for batch, head, row in np.argwhere(marks != unwritten).tolist():
            sequence = int(np.searchsorted(p.q_starts, row, "right")) - 1 if p.group else batch
            tiles.add((sequence, head, (row - p.q_starts[sequence]) // m0 * m0))
        return [
            (sequence, head, range(first, min(first + m0, p.q_lengths[sequence])))
            for sequence, head, first in sorted(tiles)
        ]


@dataclass(frozen=True)
class WholeHeads:
    """Split KV's grids are (tiles, heads, sequences). A sample grows to whole heads in both."""

    problem: Problem
    grids: Sequence[Extent]

    def widen(self, sample: Any) -> list[Sample]:
        p, main = self.problem, self.grids[0]
        if any(y not in (p.h, p.h_k) or z != p.b for _, y, z in self.grids):
            raise Unsupported(f"cannot take a sample of split KV on the grids {self.grids}")
        chosen = {position_of(int(index), main)[1:] for index in choose_workgroups(main, sample)}
        heads = {(head, sequence) for y, sequence in chosen for head in self._heads(y)}
        return [
            sorted({(x, head * ny // p.h, z) for head, z in heads for x in range(nx)})
            for nx, ny, _ in self.grids
        ]

    def rows(self, workgroup: Extent) -> list[Rows]:
        """The first workgroup of a head answers for all of them, since they run together."""
        x, y, sequence = workgroup
        rows = range(self.problem.q_lengths[sequence])
        return [(sequence, head, rows) for head in self._heads(y) if x == 0 and rows]

    def _heads(self, y: int) -> range:
        """In decode, a workgroup may take all the query heads of a KV head."""
        count = self.problem.h // self.grids[0][1]
        return range(y * count, (y + 1) * count)
