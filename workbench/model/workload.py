"""The workgroups of a grid: their traces on demand, and the size of each without tracing all."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.emulator import records
from workbench.emulator.recording import Recording
from workbench.support.errors import Unsupported

Indices = NDArray[np.int64]

# How much to trace in order to size a grid, in wave instructions and in workgroups.
SIZING_INSTRUCTIONS = 12_000_000
SIZING_WORKGROUPS = 512
AXIS_PROBES = 5
MOST_WORKGROUPS = 1 << 24
KEPT_INSTRUCTIONS = 8_000_000


class WaveTrace(NamedTuple):
    """One entry a step, except `lines`, which holds each step's memory lines in turn."""

    instruction: NDArray[np.uint32]
    line_count: NDArray[np.uint32]
    lds_cycles: NDArray[np.uint16]
    lds_partitions: NDArray[np.uint8]
    lines: NDArray[np.uint64]


def _columns(wave: records.WaveTrace) -> WaveTrace:
    steps = wave.steps
    instruction, count, cycles = (steps[n].copy() for n in ("instruction", "lines", "lds_cycles"))
    return WaveTrace(instruction, count, cycles, steps["lds_partitions"].astype("u1"), wave.lines)


class Workload:
    """A workgroup is named by its flat index, x fastest. Its size is its wave instructions."""

    def __init__(self, recording: Recording, grid: tuple[int, int, int]) -> None:
        self.recording = recording
        self.grid = grid
        self.count = math.prod(grid)
        if self.count > MOST_WORKGROUPS:
            raise Unsupported(f"the cycle model places at most {MOST_WORKGROUPS} workgroups")
        self.known: dict[int, int] = dict(
            zip(
                np.asarray(recording.workgroups).tolist(),
                np.asarray(recording.workgroup_instructions).tolist(),
                strict=True,
            )
        )
        self._traces: dict[int, list[WaveTrace]] = {}
        self.sizes = self._estimate_sizes()

    def trace(self, workgroup: int) -> list[WaveTrace]:
        if workgroup not in self._traces:
            waves = [_columns(wave) for wave in self.recording.trace(workgroup)]
            self.known[workgroup] = sum(len(wave.instruction) for wave in waves)
            while sum(map(self.known.__getitem__, self._traces)) > KEPT_INSTRUCTIONS:
                del self._traces[next(iter(self._traces))]
            self._traces[workgroup] = waves
        return self._traces[workgroup]

    def forget_traces(self) -> None:
        self._traces.clear()

    def size(self, workgroup: int) -> int:
        if workgroup not in self.known:
            self.trace(workgroup)
        return self.known[workgroup]

    def representative(self, workgroup: int) -> int:
        """The workgroup itself, or where its size was misjudged, one of the size it was given."""
        expected = self.sizes[workgroup]
        if math.isclose(self.size(workgroup), expected, rel_tol=0.02):
            return workgroup
        return min(self.known, key=lambda other: abs(self.known[other] - expected))

    def _estimate_sizes(self) -> NDArray[np.float64]:
        """Trace along the axes on which sizes differ, and interpolate what cannot be afforded."""
        sizes = np.zeros(self.count)
        if len(self.known) < self.count:
            sizes = self._sizes_along(self._uneven_axes())
        sizes[list(self.known)] = list(self.known.values())
        return sizes

    def _uneven_axes(self) -> list[bool]:
        """For z, y and x: whether size changes along it, from the largest known workgroup."""
        shape = self.grid[::-1]
        base = max(self.known, key=self.known.__getitem__)
        uneven = []
        for axis, extent in enumerate(shape):
            stride = math.prod(shape[axis + 1 :])
            start = base - base // stride % extent * stride
            probes = (start + stride * int(at) for at in _spread(extent, AXIS_PROBES))
            uneven.append(any(self.size(probe) != self.known[base] for probe in probes))
        # Sizes that these axes do not explain can hide anywhere.
        places = self._places(np.array(list(self.known)), uneven)
        explained = len(set(zip(places, self.known.values(), strict=True))) == len(set(places))
        return uneven if explained else [True] * 3

    def _places(self, workgroups: Indices, uneven: list[bool]) -> Indices:
        """Each workgroup's flat index in the grid that the uneven axes span."""
        places = np.zeros_like(workgroups)
        shape = self.grid[::-1]
        for at, extent, counts in zip(
            np.unravel_index(workgroups, shape), shape, uneven, strict=True
        ):
            if counts:
                places = places * extent + at
        return places

    def _sizes_along(self, uneven: list[bool]) -> NDArray[np.float64]:
        places = self._places(np.arange(self.count), uneven)
        _, first_at_place = np.unique(places, return_index=True)
        seen = {int(places[workgroup]): size for workgroup, size in self.known.items()}
        typical = np.mean(list(self.known.values()))
        affordable = int(np.clip(SIZING_INSTRUCTIONS / typical, AXIS_PROBES, SIZING_WORKGROUPS))
        for place in _spread(len(first_at_place), affordable).tolist():
            if place not in seen:
                seen[place] = self.size(int(first_at_place[place]))
        ordered = sorted(seen)
        return np.asarray(np.interp(places, ordered, [seen[place] for place in ordered]))


def _spread(extent: int, count: int) -> Indices:
    """Both ends and points between, jittered so that they do not beat with a period of the grid."""
    if count >= extent:
        return np.arange(extent)
    edges = np.linspace(1, extent - 1, count - 1).astype(np.int64)
    return np.array([0, *np.random.default_rng(0).integers(edges[:-1], edges[1:]), extent - 1])
