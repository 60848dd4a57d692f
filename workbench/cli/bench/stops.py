"""How soon an endless kernel is stopped: by the watchdog, and by Ctrl-C."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

import numpy as np

from workbench.api import kernel
from workbench.cli.bench.figures import Measurement
from workbench.support.errors import KernelFault

_ENDLESS = "__global__ void endless(volatile int* stop) { while (!*stop) ++stop[1]; }"
_SECONDS_TO_INTERRUPT = 1.0


def stops(repeats: int) -> Iterator[Measurement]:
    endless = kernel.compile(_ENDLESS, "gfx950")

    def seconds_until(stopped_by: type[BaseException]) -> float:
        started = time.perf_counter()
        with contextlib.suppress(stopped_by):
            endless.launch(64, 256, [np.zeros(2, np.int32)], backend="emulator")
        return time.perf_counter() - started

    yield Measurement(
        "an endless loop is stopped after", seconds_until(KernelFault), "s", at_most=20
    )
    # A background job starts with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(_SECONDS_TO_INTERRUPT, os.kill, (os.getpid(), signal.SIGINT)).start()
    delay = seconds_until(KeyboardInterrupt) - _SECONDS_TO_INTERRUPT
    signal.signal(signal.SIGINT, handler)
    yield Measurement("Ctrl-C stops a launch after", delay, "s", at_most=1)
