"""One compute unit's replay of a queue of workgroups, through the native scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.model import _scheduler
from workbench.model.costs import lds_fixed_latency
from workbench.model.devices import Device
from workbench.model.sharing import Sharing
from workbench.model.workload import WaveTrace
from workbench.support.errors import Unsupported


class TimedWave(NamedTuple):
    """Step i waits `stall[i]` cycles for `cause[i]`, issues, then keeps the wave for `hold[i]`."""

    workgroup: int
    wave: int
    instruction: NDArray[np.uint32]
    simd: int
    start: int
    end: int
    stall: NDArray[np.int32]
    hold: NDArray[np.int32]
    cause: NDArray[np.uint8]

    def step_starts(self) -> NDArray[np.int64]:
        """When each step became the wave's next one, and last of all when the wave ended."""
        return np.cumsum(np.append(self.start, self.stall + self.hold), dtype=np.int64)


@dataclass(frozen=True)
class Replay:
    """`cycles` runs until the last store is home; `lines` counts traffic by level."""

    waves: list[TimedWave]
    cycles: int
    lines: dict[str, float]
    lds_cycles: int

    def executions(self, instructions: int) -> NDArray[np.int64]:
        counts = [np.bincount(wave.instruction, minlength=instructions) for wave in self.waves]
        return np.asarray(np.sum(counts, axis=0))


class Surroundings(NamedTuple):
    """The rest of the device: how many units compete, where the buffers lie, and the clock."""

    busy_units: float
    home: str
    clock_mhz: float
    sharing: Sharing


def home_level(device: Device, buffer_bytes: int) -> str:
    """The nearest level that holds all the buffers, as it would when a benchmark repeats."""
    if buffer_bytes <= device["l2_bytes_per_die"]:
        return "l2"
    return "mall" if buffer_bytes <= device.get("mall_bytes") else "hbm"


def bytes_per_cycle(device: Device, level: str, clock_mhz: float) -> float:
    """The whole device's bandwidth from a level. Only L2 runs on the shader clock."""
    if level == "l2":
        return device["l2_bytes_per_cycle"]
    return device[f"{level}_gb_per_second"] * 1e3 / clock_mhz


def _machine(device: Device, around: Surroundings) -> dict[str, float]:
    line = device["line_bytes"]

    def cycles_per_line(level: str) -> float:
        share = bytes_per_cycle(device, level, around.clock_mhz) / around.busy_units
        return line / min(share, device["memory_bytes_per_cycle"])

    beyond_l2 = device[f"{around.home}_latency"] - device["l2_latency"]
    l2_lines = device["l2_bytes_per_die"] / line
    neighbours = max(1, around.busy_units / device["dies"] / around.sharing.units_per_line)
    # A measured latency runs from one dependent load to the next, and so holds one wait's issue.
    wait = device["issue"]
    return dict(device.values) | {
        "simds": device.target.simds_per_cu,
        "lds_latency": lds_fixed_latency(device),
        "lds_fill_cycles": line / device["lds_fill_bytes_per_cycle"],
        "lines_in_flight": device["bytes_in_flight"] / line,
        "scalar_cache_lines": device["scalar_cache_bytes"] / line,
        "l1_lines": device["l1_bytes"] / line,
        "l2_lines": l2_lines / neighbours,
        "scalar_latency": device["scalar_latency"] - wait,
        "l1_latency": device["l1_latency"] - wait,
        "l2_latency": device["l2_latency"] - wait,
        "home_latency": device["l2_latency"]
        - wait
        + beyond_l2 * around.clock_mhz / device["peak_mhz"],
        "l2_cycles": cycles_per_line("l2"),
        "home_cycles": 0 if around.home == "l2" else cycles_per_line(around.home),
    }


def replay(
    program: _scheduler.Program,
    workgroups: Sequence[tuple[int, list[WaveTrace]]],
    resident: int,
    device: Device,
    around: Surroundings,
) -> Replay:
    named = [(group, *wave) for group, waves in workgroups for wave in enumerate(waves)]
    try:
        outcome = _scheduler.replay(
            _machine(device, around),
            program,
            around.sharing.miss_share,
            [trace for _, _, trace in named],
            len(workgroups[0][1]),
            resident,
        )
    except ValueError as error:
        raise Unsupported(f"the cycle model cannot replay this kernel: {error}") from None
    waves = [
        TimedWave(workgroup, wave, trace.instruction, *timed)
        for (workgroup, wave, trace), timed in zip(named, outcome["waves"], strict=True)
    ]
    lines = {"l1": outcome["l1_lines"], "l2": outcome["l2_lines"]}
    if around.home != "l2":
        lines[around.home] = outcome["home_lines"]
    cycles = max(outcome["drained"], *(wave.end for wave in waves))
    return Replay(waves, cycles, lines, outcome["lds_cycles"])
