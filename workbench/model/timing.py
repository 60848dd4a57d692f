"""From a launch's recording to its cycles on a whole device.

The grid takes as long as its slowest compute unit. That unit's workgroups are found by placing
the whole grid, and are then replayed instruction by instruction.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.backends.interface import Request
from workbench.backends.spans import merge_spans
from workbench.model import _scheduler
from workbench.model.compute_unit import Replay, Surroundings, home_level, replay
from workbench.model.costs import instruction_costs, matrix_power
from workbench.model.devices import Device
from workbench.model.placement import critical_queues, shorten
from workbench.model.sharing import measure_sharing
from workbench.model.workload import Indices, Workload
from workbench.targets import Occupancy

# A longer queue is cut to this many wave instructions, within these numbers of rounds.
REPLAYED_INSTRUCTIONS = 3_000_000
REPLAYED_ROUNDS = (2, 8)


@dataclass(frozen=True)
class Timing:
    """`cycles` is `replay.cycles` plus `extrapolated`, the part of the queue that was cut, and
    `waiting`, by which a chain of workgroups that wait for each other outlasts both.
    """

    device: Device
    table: pd.DataFrame
    costs: list[dict[str, Any]]
    occupancy: Occupancy
    around: Surroundings
    replay: Replay
    queued: int
    extrapolated: int
    grid_scale: float  # the grid's instructions over those replayed
    sized: int
    workgroups: int
    waiting: int = 0

    @property
    def cycles(self) -> int:
        return self.replay.cycles + self.extrapolated + self.waiting

    @property
    def seconds(self) -> float:
        return (self.cycles / self.around.clock_mhz + self.device["launch_microseconds"]) * 1e-6


class _Modeller:
    def __init__(self, request: Request, workload: Workload, device: Device) -> None:
        self.workload, self.device = workload, device
        self.table = workload.recording.program.table
        self.costs = instruction_costs(self.table, device)
        self.program = _scheduler.Program(self.costs)
        kernel, lanes = request.kernel, int(np.prod(request.block))
        self.occupancy = request.code.occupancy(kernel, lanes, request.lds)
        self.resident = max(1, self.occupancy.workgroups)
        spans = merge_spans(workload.recording.memory.buffers)
        self.home = home_level(device, sum(span.size for span in spans))

    def run(self) -> Timing:
        device, sizes = self.device, self.workload.sizes
        layout = device.compute_units, int(device["dies"]), self.resident
        queues = critical_queues(sizes, *layout)
        busy_units = sizes.sum() / max(sizes[queue].sum() for queue in queues)
        sharing = measure_sharing(self.workload, len(self.table), *layout)

        # Memory keeps its own time, so cycles depend on the clock, which depends on the cycles.
        # One short replay at the peak clock settles that closely enough for memory.
        around = Surroundings(busy_units, self.home, device["peak_mhz"], sharing)
        if (self.table["pipe"] == "matrix").any():
            around = self.at_own_clock(self.time(queues[0], around, self.resident)).around
        fewest, most = (rounds * self.resident for rounds in REPLAYED_ROUNDS)
        length = int(np.clip(REPLAYED_INSTRUCTIONS / sizes.mean(), fewest, most))
        timing = max((self.time(queue, around, length) for queue in queues), key=lambda t: t.cycles)
        self.workload.forget_traces()
        return self.at_own_clock(replace(timing, waiting=self.waiting(timing)))

    def waiting(self, timing: Timing) -> int:
        """The longest chain of waits, in instructions, at the pace of the replay's longest wave."""
        groups = self.workload.recording.summaries
        if not groups["delay"].any():
            return 0
        life = max(wave.end - wave.start for wave in timing.replay.waves)
        chain = (groups["longest_wave"] + groups["delay"]).max()
        return max(0, round(float(life * chain / groups["longest_wave"].max())) - timing.cycles)

    def at_own_clock(self, timing: Timing) -> Timing:
        clock = self.device.clock_mhz(self.matrix_load(timing))
        return replace(timing, around=timing.around._replace(clock_mhz=clock))

    def time(self, queue: Indices, around: Surroundings, length: int) -> Timing:
        workload = self.workload
        kept = shorten(queue, workload.sizes, length, self.resident)
        chosen = [workload.representative(int(workgroup)) for workgroup in kept]
        traces = [(workgroup, workload.trace(workgroup)) for workgroup in chosen]
        replayed = replay(self.program, traces, self.resident, self.device, around)
        work = sum(map(workload.size, chosen))
        cut = workload.sizes[queue].sum() - workload.sizes[kept].sum()
        return Timing(
            self.device,
            self.table,
            self.costs,
            self.occupancy,
            around,
            replayed,
            queued=len(queue),
            extrapolated=round(cut / work * self.steady_cycles(replayed, len(chosen))),
            grid_scale=float(workload.sizes.sum() / work),
            sized=len(workload.known),
            workgroups=workload.count,
        )

    def steady_cycles(self, replayed: Replay, workgroups: int) -> float:
        """The replay's cycles had the unit stayed full: its workgroups' lives, side by side."""
        ends = np.array([wave.end for wave in replayed.waves]).reshape(workgroups, -1).max(axis=1)
        starts = np.array([wave.start for wave in replayed.waves]).reshape(workgroups, -1)[:, 0]
        lives = ends - starts + self.device["workgroup_launch"]
        return float(lives.sum() / min(workgroups, self.resident))

    def matrix_load(self, timing: Timing) -> float:
        executions = timing.replay.executions(len(self.table))
        rows = self.table.reset_index(drop=True).query("pipe == 'matrix'")
        busy = sum(
            executions[at] * self.costs[at]["matrix"] * matrix_power(row, self.device)
            for at, row in zip(rows.index, rows.itertuples(), strict=True)
        )
        pipes = self.device.compute_units * self.device.target.simds_per_cu
        return float(busy * timing.grid_scale / pipes / timing.cycles)


def model_launch(request: Request, workload: Workload, device: Device) -> Timing:
    return _Modeller(request, workload, device).run()
