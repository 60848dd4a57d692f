"""Where a launch's modelled cycles go."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.backends.validation import whole_number
from workbench.model._scheduler import STALL_CAUSES
from workbench.model.compute_unit import TimedWave
from workbench.model.timing import Timing
from workbench.probes.charges import CAUSES, charge, issue_causes, loop_spans, with_causes
from workbench.probes.perfetto import trace_events
from workbench.probes.places import place_table
from workbench.probes.roofline import roofline
from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError
from workbench.support.formats import choose_format
from workbench.toolchain.code_object import CodeObject

KERNEL_START = "(start)"


class Profile:
    """The replay of the compute unit that ends last, as tables. All of it is modelled.

    Waves run side by side, so tables count wave cycles: the `cycles` column of every table sums
    to `wave_cycles`, the lives of all replayed waves.
    """

    def __init__(self, timing: Timing, code: CodeObject) -> None:
        self._timing, self._code = timing, code
        self._waves = timing.replay.waves
        self._issue_causes = issue_causes(timing.table)
        self.device = timing.device.name
        self.cycles = timing.cycles
        self.seconds = timing.seconds
        self.wave_cycles = sum(wave.end - wave.start for wave in self._waves)

    def __repr__(self) -> str:
        caveat = self._timing.device.caveat
        text = f"{self.cycles:,} cycles, {self.seconds * 1e3:.4g} ms, modelled for {self.device}"
        return f"Profile({text}{f'; {caveat}' if caveat else ''})"

    def summary(self) -> "pd.Series[Any]":
        timing = self._timing
        figures = {
            "origin": "modelled",
            "device": self.device,
            "cycles": self.cycles,
            "clock_mhz": round(timing.around.clock_mhz),
            "ms": self.seconds * 1e3,
            "workgroups": timing.workgroups,
            "workgroups_sized": timing.sized,
            "resident_workgroups": timing.occupancy.workgroups,
            "occupancy_limiter": timing.occupancy.limiter,
            "busy_units": round(timing.around.busy_units, 1),
            "slowest_unit_workgroups": timing.queued,
            "replayed_workgroups": sum(wave.wave == 0 for wave in self._waves),
            "extrapolated_cycles": timing.extrapolated,
            **({"waiting_cycles": timing.waiting} if timing.waiting else {}),
            "buffers_in": timing.around.home,
        }
        caveat = timing.device.caveat
        return pd.Series(figures | ({"caveat": caveat} if caveat else {}))

    def by_cause(self) -> pd.DataFrame:
        """`stall` is False for the cycles in which a wave issues."""
        cycles = self._by_instruction.sum(axis=0)
        table = pd.DataFrame({"cause": CAUSES, "cycles": cycles, "share": cycles / cycles.sum()})
        table["stall"] = table["cause"].isin(STALL_CAUSES)
        table = table[cycles > 0].sort_values("cycles", ascending=False, kind="stable")
        return self._label(table.reset_index(drop=True))

    def by_instruction(self) -> pd.DataFrame:
        """A stall is charged to the instruction that could not issue."""
        count = self._timing.replay.executions(len(self._places))
        return self._label(with_causes(self._places.assign(count=count), self._by_instruction))

    def mean_stalls(self) -> NDArray[np.float64]:
        """For each instruction, the cycles that one execution stalls."""
        stalls = self._by_instruction[:, : len(STALL_CAUSES)].sum(axis=1)
        return np.asarray(stalls / np.maximum(1, self._timing.replay.executions(len(stalls))))

    def by_line(self) -> pd.DataFrame:
        """The costliest first."""
        table = self.by_instruction().query("count > 0").drop(columns=["pc", "text"])
        table = table.groupby(["file", "line"], dropna=False, as_index=False).sum()
        return self._label(table.sort_values("cycles", ascending=False, ignore_index=True))

    def by_wave(self) -> pd.DataFrame:
        return self._by_span(lambda wave: [(0, wave.simd)], ["simd"])

    def by_iteration(self, depth: int = 0) -> pd.DataFrame:
        """A row for each iteration of each wave, and for what lies between loops.

        `loop` is the pc of the loop's first instruction. `depth=1` gives the loops inside those.
        """
        depth, pcs = whole_number("depth", depth, 0), self._places["pc"].to_numpy()

        def spans(wave: TimedWave) -> list[tuple[Any, ...]]:
            return [
                (first, None if header is None else pcs[header], iteration)
                for first, header, iteration in loop_spans(wave.instruction, depth)
            ]

        table = self._by_span(spans, ["loop", "iteration"])
        return table.astype({"loop": "Int64", "iteration": "Int64"})

    def by_probe(self) -> pd.DataFrame:
        """A row for each visit to a probe point, with the cycles from there to the next one."""
        index_of = {pc: index for index, pc in enumerate(self._places["pc"])}
        names: dict[int, list[str]] = {}
        for name, pc in dict.fromkeys((p.name, p.pc) for p in self._code.probe_points):
            if pc in index_of:
                names.setdefault(index_of[pc], []).append(name)

        def spans(wave: TimedWave) -> list[tuple[Any, ...]]:
            steps = np.flatnonzero(np.isin(wave.instruction, list(names)))
            visits = [(step, name) for step in steps for name in names[wave.instruction[step]]]
            return [(0, KERNEL_START), *visits]

        table = self._by_span(spans, ["probe"])
        table.insert(3, "visit", table.groupby(["workgroup", "wave", "probe"]).cumcount())
        return table

    def timeline(self, start: int = 0, end: int | None = None) -> pd.DataFrame:
        """A row for each stretch in which a wave issues or stalls, between two cycles."""
        start = whole_number("start", start, 0)
        end = self._timing.replay.cycles if end is None else whole_number("end", end, 0)
        if end <= start:
            raise WorkbenchError(f"the timeline from cycle {start} to {end} is empty")
        table = pd.concat([self._stretches(w, start, end) for w in self._waves], ignore_index=True)
        table["cause"] = pd.Categorical.from_codes(table["cause"], pd.Index(CAUSES))
        places = self._places.astype({"text": "category", "file": "category"})
        return self._label(table.join(places, on="instruction").drop(columns="instruction"))

    def roofline(self) -> pd.DataFrame:
        """For each pipe and memory level: its work, and the cycles that this alone would take."""
        return self._label(roofline(self._timing))

    def to_perfetto(
        self, path: str | os.PathLike[str], start: int = 0, end: int | None = None
    ) -> None:
        """Writes the timeline for ui.perfetto.dev, one cycle to a nanosecond; .gz compresses."""
        compress = choose_format(path, "JSON", "gzip") == "gzip"
        write_atomically(path, trace_events(self.timeline(start, end), repr(self), compress))

    @cached_property
    def _places(self) -> pd.DataFrame:
        return place_table(self._code, self._timing.table[["pc", "size", "text"]].to_numpy())

    @cached_property
    def _by_instruction(self) -> NDArray[np.int64]:
        count = len(self._issue_causes)
        return np.asarray(
            sum(charge(w, self._issue_causes, w.instruction, count) for w in self._waves)
        )

    def _by_span(
        self, spans_of: Callable[[TimedWave], Sequence[tuple[Any, ...]]], columns: list[str]
    ) -> pd.DataFrame:
        """`spans_of` cuts a wave's steps: each span's first step, then its values for `columns`."""
        rows, charged = [], []
        for wave in self._waves:
            spans, starts = spans_of(wave), wave.step_starts()
            lengths = np.diff([*(span[0] for span in spans), len(wave.instruction)])
            bins = np.repeat(np.arange(len(spans)), lengths)
            charged.append(charge(wave, self._issue_causes, bins, len(spans)))
            rows += [
                (wave.workgroup, wave.wave, *values, starts[first]) for first, *values in spans
            ]
        labels = pd.DataFrame(rows, columns=["workgroup", "wave", *columns, "start"])
        return self._label(with_causes(labels, np.concatenate(charged)))

    def _stretches(self, wave: TimedWave, start: int, end: int) -> pd.DataFrame:
        edges = wave.start + np.cumsum(np.stack([wave.stall, wave.hold], axis=1), dtype=np.int64)
        edges = np.concatenate([[wave.start], edges]).clip(start, end)
        causes = np.stack([wave.cause, self._issue_causes[wave.instruction]], axis=1).ravel()
        shown = np.flatnonzero(np.diff(edges))
        return pd.DataFrame(
            {
                "workgroup": wave.workgroup,
                "wave": wave.wave,
                "simd": wave.simd,
                "start": edges[shown],
                "cycles": np.diff(edges)[shown],
                "cause": causes[shown],
                "instruction": wave.instruction[shown // 2],
            }
        )

    def _label(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs.update(origin="modelled", device=self.device)
        return table
