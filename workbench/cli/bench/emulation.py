"""The emulator against NumPy's sgemm on as many FLOP, and against itself."""

import os
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from workbench.api import kernel
from workbench.cli.bench.figures import HEADLINE, Measurement, Times, best_of
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import launch_variant
from workbench.support.errors import WorkbenchError

_UNPROBED: dict[str, Any] = {"backend": "emulator", "check": False, "timing": False}
_VECTOR_LOOP = """
__global__ void vector_loop(float* x, int steps) {
  float a = x[threadIdx.x], b = a + 1;
  unsigned n = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < steps; ++i) {
    a = a * 0.5f + b;
    b = b * 0.25f - a;
    n = (n ^ (n >> 3)) + i;
  }
  x[threadIdx.x] = a + b + n;
}
"""


def _emulate(problem: Problem, repeats: int, threads: int = 1, **options: Any) -> Times:
    variant, tensors = dispatch(problem), make_tensors(problem)
    compiled, before = variant.compile(), Snapshot(problem, tensors)

    def launch() -> None:
        launched = launch_variant(problem, variant, compiled, tensors, **_UNPROBED | options)
        if launched is not None and options.get("check") and len(launched.findings):
            raise WorkbenchError(f"the benchmark's kernel has findings:\n{launched.findings}")

    with patch.dict(os.environ, WORKBENCH_THREADS=str(threads)):
        times = best_of(repeats, launch)
    if not (verdict := validate(problem, tensors, [(0, 0, range(problem.max_s_q))], before)).valid:
        raise WorkbenchError(f"the benchmark's kernel is wrong: {verdict}")
    return times


def _sgemm(flop: int, repeats: int) -> float:
    n: int = round((flop / 2) ** (1 / 3))
    a, b, c = np.random.default_rng(0).random((3, n, n), np.float32)
    with threadpool_limits(1):
        return best_of(repeats + 2, lambda: np.matmul(a, b, out=c)).cpu * flop / (2 * n**3)


def _blas() -> str:
    """A BLAS held to an older kernel flatters the ratio, so the report names the one that ran."""
    found = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    names = (f"{pool['internal_api']} {pool.get('architecture', '')}".strip() for pool in found)
    forced = ", forced by OPENBLAS_CORETYPE" if os.environ.get("OPENBLAS_CORETYPE") else ""
    return (" and ".join(names) or "unknown BLAS") + forced


def emulator(repeats: int) -> Iterator[Measurement]:
    problem = Problem.from_flags(HEADLINE)
    sgemm = _sgemm(problem.flop, repeats)
    yield Measurement(f"sgemm on {problem.flop / 1e9:.1f} GFLOP ({_blas()})", sgemm, "CPU s")
    plain = _emulate(problem, repeats)
    yield Measurement("d=256 s=1024 emulated on one thread", plain.cpu, "CPU s")
    yield Measurement("emulated over sgemm", plain.cpu / sgemm, "x", at_most=6)
    checked = _emulate(problem, repeats, check=True)
    yield Measurement("checked over unchecked", checked.cpu / plain.cpu, "x", at_most=5)
    if len(os.sched_getaffinity(0)) > 1:
        gain = plain.wall / _emulate(problem, repeats, threads=2).wall
        yield Measurement("gain from the second core", gain, "x", at_least=1.7)
    yield Measurement("plain vector loop", _vector_rate(repeats), "M wave-instr/s", at_least=30)


def _vector_rate(repeats: int) -> float:
    loop = kernel.compile(_VECTOR_LOOP, "gfx950")

    def launch(steps: int, **options: Any) -> Any:
        return loop.launch(1, 256, [np.ones(256, np.float32), np.int32(steps)], **options)

    short, long = (launch(n, backend="emulator").instructions["count"].sum() for n in (1, 2))
    steps = 500_000
    with patch.dict(os.environ, WORKBENCH_THREADS="1"):
        seconds = best_of(repeats, lambda: launch(steps, **_UNPROBED)).cpu
    return float((short + (steps - 1) * (long - short)) / seconds / 1e6)


def scaling(repeats: int) -> Iterator[Measurement]:
    usual = Problem.from_flags(HEADLINE)
    base = _emulate(usual, repeats).cpu / usual.flop
    for name, larger in (
        ("b=10", usual.replace(b=10)),
        ("s=3328", usual.replace(s=3328, s_k=3328)),
    ):
        cost = _emulate(larger, repeats).cpu / larger.flop
        what = f"time a FLOP at {name} ({larger.flop / usual.flop:.1f}x the work) over the usual"
        yield Measurement(what, cost / base, "x", at_most=1.25)
