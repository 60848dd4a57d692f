"""Prints the fitted values of workbench/targets/constants.toml, from the unmasked batch-1 rows.

Cycles depend a little on the clock, so run it again after changing the values.
"""

from dataclasses import replace

import numpy as np

from workbench.experiments.calibration.attention import FITTED, model_shapes, published
from workbench.model.devices import find_device

CLOCKS, LAUNCH_MICROSECONDS = range(800, 2000, 10), np.arange(0, 10, 0.5)


def squared_log_error(rows, device, loaded_mhz, launch):
    device = replace(device, values={**device.values, "loaded_mhz": loaded_mhz})
    flop = 4 * rows.b * rows.h * rows.s**2 * rows.d
    peak = device["matrix_flop_per_cycle"] * device.target.simds_per_cu * device.compute_units
    modelled = rows.cycles / (flop / peak / rows.cycles).map(device.clock_mhz) + launch
    return (np.log(modelled / (flop / rows.published / 1e6)) ** 2).sum()


if __name__ == "__main__":
    table = published().query(FITTED)
    table["cycles"] = model_shapes(table)["cycles"]
    devices = [(find_device(name), rows) for name, rows in table.groupby("device")]

    def best_clocks(launch):
        return [
            min((squared_log_error(rows, device, mhz, launch), mhz, device.name) for mhz in CLOCKS)
            for device, rows in devices
        ]

    launch = min(LAUNCH_MICROSECONDS, key=lambda t: sum(fit[0] for fit in best_clocks(t)))
    print(f"launch_microseconds = {launch}")
    for _, mhz, name in best_clocks(launch):
        print(f"{name}: loaded_mhz = {mhz}")
