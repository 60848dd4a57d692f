"""What a program pays for each launch, whatever its kernel does."""

import gc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from workbench.api import kernel
from workbench.cli.bench.figures import Measurement, best_of
from workbench.programs.emulation import Emulation, Settings

_TINY = "__global__ void bump(int* counts) { ++counts[threadIdx.x]; }"
_BATCH, _MANY = 200, 10_000


def launches(repeats: int) -> Iterator[Measurement]:
    tiny, counts = kernel.compile(_TINY, "gfx950"), np.zeros(64, np.int32)
    for what, settings in (("checked", Settings(capture_mib=0)), ("captured", Settings())):
        emulation = Emulation(settings)

        def launch(times: int, emulation: Emulation = emulation) -> None:
            for _ in range(times):
                emulation.launch(tiny, 1, 64, [counts])

        yield from _costs(f"a tiny launch, {what}", launch, repeats)


def _costs(what: str, launch: Callable[[int], None], repeats: int) -> Iterator[Measurement]:
    launch(5 * _BATCH)  # Until the kernel is loaded and the capture's page cache is full.
    seconds = best_of(repeats, lambda: launch(_BATCH)).wall / _BATCH
    yield Measurement(what, 1e3 * seconds, "ms", at_most=2)
    before = _resident_mib()
    launch(_MANY)
    yield Measurement(
        f"  memory added by {_MANY:,} more", _resident_mib() - before, "MiB", at_most=1
    )


def _resident_mib() -> float:
    gc.collect()
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024
