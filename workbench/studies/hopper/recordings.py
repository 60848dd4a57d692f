"""Runs an experiment on the GPU, or reads its last run from data/hopper."""

from __future__ import annotations

import io
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from workbench.api.kernel import Kernel
from workbench.backends.cuda.runtime import driver_version
from workbench.backends.selection import cuda_gpu, matching_gpu
from workbench.experiments.timing import TARGET
from workbench.studies.hopper import benchmark, box_copy, d256_lds, p_relayout
from workbench.support.atomic import write_atomically
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.toolchain import nvrtc
from workbench.toolchain.cache import key_of
from workbench.toolchain.discovery import shipped_folder


class Experiment(NamedTuple):
    run: Callable[[], pd.DataFrame]
    kernels: Callable[[], list[Kernel]]  # Those that it runs. Building them needs no GPU.


EXPERIMENTS = {
    "attention": Experiment(benchmark.beside_pytorch, benchmark.timed_kernels),
    "phases": Experiment(benchmark.phases, benchmark.stamped_kernels),
    "d256-lds": Experiment(d256_lds.plans, d256_lds.kernels),
    "p-relayout": Experiment(p_relayout.tiers, p_relayout.kernels),
    "box-copy": Experiment(box_copy.times, box_copy.timed_kernels),
    "box-bytes": Experiment(box_copy.landed_bytes, box_copy.dumping_kernels),
}


def measure(name: str) -> pd.DataFrame:
    """Runs it now. Every row says where and how it was measured."""
    experiment = _experiment(name)
    gpu = cuda_gpu(TARGET)
    return experiment.run().assign(
        origin="measured",
        device=gpu.name,
        driver=driver_version(),
        compiler=nvrtc.version(),
        date=datetime.now(UTC).date().isoformat(),
        command=f"workbench record {name}",
        kernel_hash=kernel_hash(name),
    )


def recorded(name: str) -> pd.DataFrame:
    _experiment(name)
    return pd.read_parquet(shipped_folder("data") / "hopper" / f"{name}.parquet")


def kernel_hash(name: str) -> str:
    """Of the machine code alone: a cubin also holds paths and line numbers."""
    kernels = _experiment(name).kernels()
    return key_of(*(one.code.data[one.info.entry : one.info.end] for one in kernels))


def doubt(name: str, table: pd.DataFrame) -> str:
    """Why a recording may not describe the kernels as they build today; empty if it does."""
    if "kernel_hash" not in table:
        return "it has no hash of its kernels, and may be stale"
    try:
        current = set(table["kernel_hash"]) == {kernel_hash(name)}
    except Unsupported as error:
        return f"it was not checked against today's kernels, as {error}"
    return "" if current else f"it is stale, as its kernels have changed: workbench record {name}"


def evidence(name: str) -> tuple[pd.DataFrame, str]:
    """The table, and a phrase that says where it comes from."""
    if matching_gpu(TARGET):
        table = measure(name)
        return table, f"measured now on an {table['device'].iloc[0]}"
    table = recorded(name)
    source = f"recorded on an {table['device'].iloc[0]}"
    return table, "\nCaution: ".join(filter(None, [source, doubt(name, table)]))


def save(table: pd.DataFrame, path: Path) -> None:
    content = io.BytesIO()
    table.to_parquet(content, index=False)
    write_atomically(path, content.getvalue())


def _experiment(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise WorkbenchError(unknown_name("experiment", name, EXPERIMENTS))
    return EXPERIMENTS[name]
