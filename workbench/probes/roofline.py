"""How near a launch comes to each limit of its device."""

import numpy as np
import pandas as pd

from workbench.model.compute_unit import bytes_per_cycle
from workbench.model.timing import Timing


def roofline(timing: Timing) -> pd.DataFrame:
    """`work` is the whole grid's, scaled up from the replay, and `peak` the device's each cycle.

    `bound` is their quotient and `utilization` its share of the launch. `intensity` is matrix
    FLOP for each byte.
    """
    device, replay, table = timing.device, timing.replay, timing.table
    executions = replay.executions(len(table))
    simds = device.compute_units * device.target.simds_per_cu

    def busy(pipe: str) -> float:
        return float(executions @ [cost.get(pipe, 0) for cost in timing.costs])

    shapes = table[["matrix_m", "matrix_n", "matrix_k", "matrix_blocks"]].to_numpy(np.int64)
    flop = float(executions @ (2 * shapes.prod(axis=1) * (table["pipe"] == "matrix").to_numpy()))
    flop_rate = flop / busy("matrix") if flop else device["matrix_flop_per_cycle"]
    lds_ports = min(2, device["lds_partitions"])
    rows = [
        ("matrix", flop, "FLOP", flop_rate * simds),
        ("vector", busy("vector"), "pipe cycles", simds),
        ("scalar", busy("scalar"), "pipe cycles", simds),
        ("lds", replay.lds_cycles, "bank cycles", device.compute_units * lds_ports),
    ]
    for level, lines in replay.lines.items():
        if level == "l1":
            peak = device.compute_units * device["line_bytes"]
        else:
            peak = bytes_per_cycle(device, level, timing.around.clock_mhz)
        rows.append((level, lines * device["line_bytes"], "bytes", peak))

    limits = pd.DataFrame(rows, columns=["resource", "work", "unit", "peak"])
    moved = limits["work"].where((limits["unit"] == "bytes") & (limits["work"] > 0))
    limits["work"] *= timing.grid_scale
    limits["bound"] = limits["work"] / limits["peak"]
    limits["utilization"] = limits["bound"] / timing.cycles
    limits["intensity"] = flop / moved
    return limits
