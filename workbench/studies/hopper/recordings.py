"""Runs an experiment on the GPU, or reads its last run from data/hopper."""

from __future__ import annotations

import io
import shutil
import subprocess
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from workbench.backends.cuda.runtime import driver_version
from workbench.backends.selection import cuda_gpu, matching_gpu
from workbench.experiments.timing import TARGET
from workbench.studies.hopper import benchmark, box_copy, d256_lds, p_relayout
from workbench.support.atomic import write_atomically
from workbench.support.errors import CompileError, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.toolchain import nvrtc
from workbench.toolchain.cache import key_of
from workbench.toolchain.discovery import find_compiler, shipped_folder

_PREPROCESS = ("-E", "-P", "-w", "-xc++", "-D__CUDA_ARCH__=900", "-D__CUDACC_RTC__", "-D__LINE__=0")


class Experiment(NamedTuple):
    run: Callable[[], pd.DataFrame]
    sources: Callable[[], list[str]]  # Of the kernels that it runs.
    defines: tuple[str, ...] = ()


EXPERIMENTS = {
    "attention": Experiment(benchmark.beside_pytorch, benchmark.timed_sources),
    "phases": Experiment(benchmark.phases, benchmark.stamped_sources, ("WB_STAMP_CLOCK",)),
    "d256-lds": Experiment(d256_lds.plans, d256_lds.sources, ("WB_DUMP_LDS",)),
    "p-relayout": Experiment(p_relayout.tiers, p_relayout.sources),
    "box-copy": Experiment(box_copy.times, box_copy.timed_sources),
    "box-bytes": Experiment(box_copy.landed_bytes, box_copy.dumping_sources, ("WB_DUMP_LDS",)),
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


def kernel_hash(name: str) -> str | None:
    """Of its kernels' source as sm_90 sees it: comments and AMD's branches do not count.

    The machine code would serve too, but takes a minute to build and has differed between hosts.
    """
    experiment = _experiment(name)
    if not (program := _preprocessor()):
        return None
    options = [f"-I{shipped_folder('kernels')}", *(f"-D{one}=1" for one in experiment.defines)]
    command = [*program, *_PREPROCESS, *options, "-"]
    done = subprocess.run(
        command, input="\n".join(experiment.sources()).encode(), capture_output=True
    )
    if done.returncode:
        raise CompileError(done.stderr.decode(errors="replace"))
    return key_of(b"".join(done.stdout.split()))


def doubt(name: str, table: pd.DataFrame) -> str:
    """Why a recording may not describe today's kernels; empty if it does."""
    if table.reindex(columns=["kernel_hash"]).isna().any(axis=None):
        return "it has no hash of its kernels, and may be stale"
    today = kernel_hash(name)
    if today is None:
        return "it was not checked against today's kernels, which needs clang or cpp"
    stale = set(table["kernel_hash"]) != {today}
    return "it is stale, as its kernels' source has changed since" if stale else ""


def _preprocessor() -> tuple[str, ...]:
    """A machine with a Hopper GPU may have no clang, and GCC's gives the same text."""
    try:
        return find_compiler().clang
    except WorkbenchError:
        return ("cpp",) if shutil.which("cpp") else ()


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
