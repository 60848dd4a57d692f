"""Runs each row of data/microbenchmarks.csv as a small kernel, and models it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.api.kernel import Kernel, load_all
from workbench.api.launch import Launch
from workbench.model.devices import Device, find_device
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.discovery import shipped_folder

KIB, MIB = 2**10, 2**20
# Rows from a device that is not modelled run on the one with the same compute unit.
STAND_INS = {"MI308X": "MI300X", "MI450": "MI455X", "gfx950": "MI355X"}
WORKING_SETS = {"l1": 16 * KIB, "l2": MIB, "mall": 128 * MIB, "hbm": 512 * MIB}
CHASED_HOPS, STREAMED_READS, BURST_WORKGROUPS, BURST_LDS = 64, 256, 4096, 32272
PACKED_ITERATIONS, ITERATIONS = 20_000, 100

BENCHMARKS: dict[str, Callable[..., float]] = {}


def _benchmark(function: Callable[..., float]) -> Callable[..., float]:
    BENCHMARKS[function.__name__] = function
    return function


@cache
def _code(target: str) -> CodeObject:
    return load_all(Path(__file__).with_suffix(".hip"), target, pad_hazards=True)[0].code


def _launch(device: Device, name: str, grid: int, block: int, *args: Any, lds: int = 0) -> Launch:
    kernel = Kernel(_code(device.target.name), name)
    return kernel.launch(grid, block, args, lds, backend="emulator", check=False, sample=1)


def _timed(device: Device, launch: Launch) -> "pd.Series[int]":
    visits = launch.profile(device.name).by_probe()
    return visits.loc[visits["probe"] == "start", "cycles"]


def _burst(device: Device, width: int, stride: int) -> Launch:
    args = (
        np.uint32(stride),
        np.uint32(BURST_LDS),
        np.zeros(BURST_WORKGROUPS * 64 * width, np.uint8),
    )
    return _launch(device, f"lds_burst_{width}", BURST_WORKGROUPS, 64, *args, lds=BURST_LDS)


@_benchmark
def lds_burst(device: Device, width: int, stride: int) -> float:
    return _timed(device, _burst(device, width, stride)).mean()


@_benchmark
def lds_burst_conflicts(device: Device, width: int, stride: int) -> float:
    table = _burst(device, width, stride).instructions
    return float(table.loc[table["text"].str.startswith("ds_read"), "lds_conflicts"].sum())


def _interval(device: Device, addresses: NDArray[Any], waves: int) -> float:
    launch = _launch(device, "lds_stream", 1, 64 * waves, addresses.astype(np.uint32), lds=32 * KIB)
    return _timed(device, launch).mean() / STREAMED_READS


@_benchmark
def lds_padded_interval(device: Device, pad: int, pair_pad: int, waves: int) -> float:
    chunk, row = np.divmod(np.arange(64), 16)
    return _interval(device, (KIB + pad) * row + pair_pad * (row // 2) + 32 * chunk, waves)


@_benchmark
def lds_swizzled_interval(device: Device, waves: int) -> float:
    chunk, row = np.divmod(np.arange(64), 16)
    return _interval(device, 128 * row + 16 * (chunk ^ row // 2), waves)


@_benchmark
def lds_latency(device: Device) -> float:
    return _timed(device, _launch(device, "lds_chase", 1, 1, lds=KIB)).mean() / CHASED_HOPS


@_benchmark
def scalar_latency(device: Device) -> float:
    launch = _launch(device, "scalar_chase", 1, 1, np.zeros(32, np.uint32))
    return _timed(device, launch).mean() / CHASED_HOPS


@_benchmark
def load_latency(device: Device, level: str) -> float:
    """A ring of lines across the working set; L1's is timed on its second lap."""
    links = np.zeros(WORKING_SETS[level] // 4, np.uint32)
    stops = np.arange(CHASED_HOPS) * (len(links) // CHASED_HOPS)
    links[stops] = np.roll(stops, -1) * 4
    launch = _launch(device, "load_chase", 1, 1, links, np.int32(2 if level == "l1" else 1))
    return _timed(device, launch).iloc[-1] / CHASED_HOPS


@_benchmark
def read_bandwidth(device: Device, level: str) -> float:
    """GiB/s, from the difference between a short stream and a long one."""
    data, groups = np.zeros(WORKING_SETS[level], np.uint8), 2 * device.compute_units

    def seconds(rounds: int) -> float:
        args = data, np.uint32(len(data) // 16 - 1), np.int32(rounds), np.zeros(1, np.uint32)
        return _launch(device, "read_stream", groups, 256, *args).modelled_seconds(device.name)

    return groups * 3 * 32 * KIB / (seconds(5) - seconds(2)) / 2**30


def _loop_cycles(device: Device, name: str, lanes: int) -> float:
    """One iteration, less that of the empty loop."""
    full, empty = (
        _timed(device, _launch(device, kernel, 1, lanes, np.int32(ITERATIONS), lds=KIB)).sum()
        for kernel in (name, "lds_empty_loop")
    )
    return (full - empty) / ITERATIONS


@_benchmark
def lds_loop_latency(device: Device, access: str, width: int) -> float:
    return _loop_cycles(device, f"lds_{access}_{width}_latency", lanes=1)


@_benchmark
def lds_loop_interval(device: Device, access: str, width: int) -> float:
    return _loop_cycles(device, f"lds_{access}_{width}_interval", lanes=64) / (128 // width)


def _packed_loop(device: Device, waves: int, shift: int) -> Launch:
    return _launch(device, f"packed_loop_{shift}", 1, 64 * waves, np.int32(ITERATIONS))


@_benchmark
def packed_loop_cycles(device: Device, waves: int, shift: int) -> float:
    return _timed(device, _packed_loop(device, waves, shift)).sum() / waves / ITERATIONS


@_benchmark
def packed_loop_time(device: Device, waves: int, shift: int) -> float:
    """Milliseconds, scaled from a shorter loop."""
    seconds = _packed_loop(device, waves, shift).modelled_seconds(device.name)
    overhead = device["launch_microseconds"] * 1e-6
    return (overhead + (seconds - overhead) * PACKED_ITERATIONS / ITERATIONS) * 1e3


@_benchmark
def partition_burst(device: Device, partitions: int, loads: int = 32) -> float:
    apart = np.uint32(32 * KIB * partitions)
    launch = _launch(device, f"partition_burst_{loads}", 1, 128, apart, lds=96 * KIB)
    return _timed(device, launch).mean()


@_benchmark
def partition_bandwidth(device: Device, partitions: int) -> float:
    long, short = (partition_burst(device, partitions, loads) for loads in (32, 16))
    return 16 * 128 * 16 / (long - short)


def model_row(benchmark: str, parameters: str, device: str) -> float:
    pairs = (word.split("=") for word in parameters.split())
    named = {name: int(value) if value.isdigit() else value for name, value in pairs}
    return float(BENCHMARKS[benchmark](find_device(STAND_INS.get(device, device)), **named))


def microbenchmark_errors() -> pd.DataFrame:
    """Every published row with our figure beside it. Rows in `count` are emulated, not modelled."""
    table = pd.read_csv(shipped_folder("data") / "microbenchmarks.csv", keep_default_na=False)
    table = table.rename(columns={"value": "published"})
    rows = table[["benchmark", "parameters", "device"]].itertuples(index=False)
    table.insert(4, "modelled", [model_row(*row) for row in rows])
    table.insert(5, "error", (table["modelled"] / table["published"] - 1).fillna(0))
    return table
