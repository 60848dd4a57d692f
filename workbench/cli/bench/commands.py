"""Whole commands, each in a new process with an empty cache."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

from workbench.cli.bench.figures import HEADLINE, LARGE, Measurement
from workbench.fmha.problem import Problem
from workbench.studies import STUDIES
from workbench.support.errors import WorkbenchError

_IMPORT = "import time; t = time.perf_counter(); import workbench; print(time.perf_counter() - t)"


class _Usage(NamedTuple):
    output: str
    wall: float
    cpu: float
    peak_gib: float


def _python(*words: str) -> _Usage:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        environment = os.environ | {"WORKBENCH_CACHE": cache}
        child = subprocess.Popen([sys.executable, *words], env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode, wall = os.waitstatus_to_exitcode(status), time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if child.returncode:
        raise WorkbenchError(f"python {' '.join(words)} failed:\n{output}")
    return _Usage(output, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def _workbench_run(flags: str) -> _Usage:
    return _python(
        "-m", "workbench", "run", *flags.split(), "--target=gfx950", "--backend=emulator"
    )


def _run(name: str, flags: str, seconds: float, gib: float) -> Iterator[Measurement]:
    usage = _workbench_run(flags)
    yield Measurement(f"workbench run, {name}, cold", usage.wall, "s", at_most=seconds)
    yield Measurement("  its CPU time", usage.cpu, "CPU s")
    yield Measurement("  its peak memory", usage.peak_gib, "GiB", at_most=gib)


def command(repeats: int) -> Iterator[Measurement]:
    seconds = min(float(_python("-c", _IMPORT).output) for _ in range(repeats))
    yield Measurement("import workbench", seconds, "s", at_most=0.5)
    yield from _run("d=256 s=1024", HEADLINE, 15, 1)


def memory(repeats: int) -> Iterator[Measurement]:
    """What ten times the batch adds to a command's peak, against what it adds to the tensors."""
    usual = Problem.from_flags(HEADLINE)
    problems = (usual, usual.replace(b=10))
    small, big = (_workbench_run(problem.to_flags()).peak_gib for problem in problems)
    tensors = (problems[1].traffic_bytes - usual.traffic_bytes) / 2**30
    yield Measurement(
        "peak memory added by b=10, over the tensors added", (big - small) / tensors, "x"
    )


def studies(repeats: int) -> Iterator[Measurement]:
    for name in STUDIES:
        seconds = _python("-m", "workbench", "study", name).wall
        yield Measurement(f"workbench study {name}, cold", seconds, "s", at_most=120)


def large(repeats: int) -> Iterator[Measurement]:
    yield from _run("d=256 b=8 s=16384, sampled", LARGE, 60, 12)
