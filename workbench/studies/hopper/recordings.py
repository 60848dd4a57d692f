"""Runs an experiment on the GPU, or reads its last run from data/hopper."""

from __future__ import annotations

import io
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from workbench.backends.cuda.runtime import driver_version
from workbench.backends.selection import cuda_gpu, matching_gpu
from workbench.experiments.timing import TARGET
from workbench.studies.hopper import benchmark, box_copy, d256_lds, p_relayout
from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError
from workbench.toolchain import nvrtc
from workbench.toolchain.discovery import shipped_folder

EXPERIMENTS: dict[str, Callable[[], pd.DataFrame]] = {
    "attention": benchmark.beside_pytorch,
    "phases": benchmark.phases,
    "d256-lds": d256_lds.plans,
    "p-relayout": p_relayout.tiers,
    "box-copy": box_copy.times,
    "box-bytes": box_copy.landed_bytes,
}


def measure(name: str) -> pd.DataFrame:
    """Runs it now. Every row says where and how it was measured."""
    experiment = _experiment(name)
    gpu = cuda_gpu(TARGET)
    return experiment().assign(
        origin="measured",
        device=gpu.name,
        driver=driver_version(),
        compiler=nvrtc.version(),
        date=datetime.now(UTC).date().isoformat(),
        command=f"workbench record {name}",
    )


def recorded(name: str) -> pd.DataFrame:
    _experiment(name)
    return pd.read_parquet(shipped_folder("data") / "hopper" / f"{name}.parquet")


def evidence(name: str) -> tuple[pd.DataFrame, str]:
    """The table, and a phrase that says where it comes from."""
    here = matching_gpu(TARGET) is not None
    table = measure(name) if here else recorded(name)
    return table, f"{'measured now' if here else 'recorded'} on an {table['device'].iloc[0]}"


def save(table: pd.DataFrame, path: Path) -> None:
    content = io.BytesIO()
    table.to_parquet(content, index=False)
    write_atomically(path, content.getvalue())


def _experiment(name: str) -> Callable[[], pd.DataFrame]:
    if name not in EXPERIMENTS:
        raise WorkbenchError(f"no experiment {name!r}; they are {', '.join(EXPERIMENTS)}")
    return EXPERIMENTS[name]
