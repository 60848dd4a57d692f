"""What a program pays for each launch, whatever its kernel does."""

import contextlib
import gc
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from workbench.api import kernel
from workbench.cli.bench.figures import Measurement, best_of
from workbench.programs import hip
from workbench.programs.emulation import Emulation, Settings
from workbench.programs.running import program_environment
from workbench.support.errors import WorkbenchError

_TINY = "__global__ void bump(int* counts) { ++counts[threadIdx.x]; }"
_PROGRAM = f"""#include <hip/hip_runtime.h>
{_TINY}
int main() {{
  int *counts = nullptr, times;
  for (; scanf("%d", &times) == 1; fflush(stdout)) {{
    if (!counts) hipMalloc(&counts, 256);
    while (times--) bump<<<1, 64>>>(counts);
    puts(hipGetErrorName(hipDeviceSynchronize()));
  }}
}}"""
_BATCH, _MANY = 200, 10_000


def launches(repeats: int) -> Iterator[Measurement]:
    tiny, counts = kernel.compile(_TINY, "gfx950"), np.zeros(64, np.int32)
    for what, settings in (("checked", Settings(capture_mib=0)), ("captured", Settings())):
        emulation = Emulation(settings)

        def launch(times: int, emulation: Emulation = emulation) -> None:
            for _ in range(times):
                emulation.launch(tiny, 1, 64, [counts])

        yield from _costs(f"a tiny launch, {what}", launch, repeats)
    yield from _of_hip_program(repeats)


def _of_hip_program(repeats: int) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        (source := Path(folder, "tiny.hip")).write_text(_PROGRAM)
        settings = Emulation(Settings(capture=f"{folder}/capture", capture_mib=0)).settings
        with subprocess.Popen(
            [hip.build_program(source, settings.target)],
            env=os.environ | program_environment(settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        ) as program:

            def launch(times: int) -> None:
                assert program.stdin and program.stdout
                program.stdin.write(b"%d\n" % times)
                if (status := program.stdout.readline()) != b"hipSuccess\n":
                    raise WorkbenchError(f"the benchmark's HIP program gave {status!r}")

            launch(1)
            both = list(_group(program.pid))
            yield from _costs("a tiny launch, checked, from a HIP program", launch, repeats, both)


def _group(leader: int) -> Iterator[str]:
    """A program's server is not its child, but is in its process group."""
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(int(process)) == leader:
                yield process


def _costs(
    what: str, launch: Callable[[int], None], repeats: int, processes: Sequence[str] = ("self",)
) -> Iterator[Measurement]:
    launch(5 * _BATCH)  # Until the kernel is loaded and the capture's page cache is full.
    seconds = best_of(repeats, lambda: launch(_BATCH)).wall / _BATCH
    yield Measurement(what, 1e3 * seconds, "ms", at_most=2)
    before = sum(map(_resident_mib, processes))
    launch(_MANY)
    added = sum(map(_resident_mib, processes)) - before
    yield Measurement(f"  memory added by {_MANY:,} more", added, "MiB", at_most=1)


def _resident_mib(process: str) -> float:
    gc.collect()
    status = Path("/proc", process, "status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024
