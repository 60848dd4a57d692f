"""Triton's benchmarks and its autotuner, on modelled time."""

import math
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import triton
from triton.runtime import Autotuner

from workbench.api.kernel import Kernel
from workbench.api.launch import Launch
from workbench.backends.emulator import EmulatedLaunch
from workbench.backends.options import LaunchOptions
from workbench.programs.emulation import Emulation
from workbench.programs.torch.clock import milliseconds_between
from workbench.programs.triton.memory import Loan


class _Trial(threading.local):
    seconds: list[float] | None = None  # of each launch of the configuration on trial


_trial = _Trial()


def install(undo: ExitStack, current: Callable[[], Emulation]) -> None:
    # The program may hold these functions already, so it is their code that changes.
    for function, stand_in in (
        (triton.testing.do_bench, _do_bench),
        (triton.testing.do_bench_cudagraph, _do_bench_cudagraph),
    ):
        undo.callback(setattr, function, "__code__", function.__code__)
        function.__code__ = stand_in.__code__
    undo.enter_context(patch.object(Autotuner, "do_bench", property(lambda _: _benchmark_trial)))
    undo.enter_context(patch.object(Autotuner, "check_disk_cache", _without_disk_cache))
    undo.enter_context(patch.object(Autotuner, "cache", _Choices(current), create=True))


class _Choices:
    """Keeps the configurations chosen on each emulated target apart from a real GPU's."""

    def __init__(self, current: Callable[[], Emulation]) -> None:
        self._current = current
        self._chosen: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()

    def __get__(self, tuner: Any, owner: type | None = None) -> Any:
        if tuner is None:
            return self
        return self._chosen.setdefault(tuner, {}).setdefault(self._current().target.name, {})

    def __set__(self, tuner: Any, choices: Any) -> None:
        vars(tuner).setdefault("cache", {})
        self._chosen.setdefault(tuner, {})[self._current().target.name] = choices


def _without_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> bool:
    """A GPU would later take modelled times there for measured ones."""
    benchmark()
    return False


def _benchmark_trial(call: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
    before, seconds = _trial.seconds, list[float]()
    _trial.seconds = seconds
    try:
        call()
    finally:
        _trial.seconds = before
    return [1e3 * sum(seconds)] * len(quantiles)


def try_out(
    emulation: Emulation, kernel: Kernel, grid: Sequence[int], block: int, loan: Loan, lds: int
) -> bool:
    """If the autotuner is at work, models the launch from a sample and leaves memory as it was."""
    if _trial.seconds is None:
        return False
    options = LaunchOptions("emulator", check=False, sample=1)
    request = kernel.request(grid, block, loan.args, lds, options)
    with loan.restored():
        pending = EmulatedLaunch(request, emulation.device, emulation.settings.cap)
        execution = pending.run(prints=False, is_trial=True)
        _trial.seconds.append(Launch(request, execution).modelled_seconds())
    return True


def milliseconds(emulation: Emulation, function: Callable[[], object]) -> float:
    """The model gives the same time for every run, so one run will do."""
    start = emulation.mark()
    function()
    elapsed = milliseconds_between(emulation, start, emulation.mark())
    if not elapsed:
        message = "the function launched no kernel, and torch's own work has no modelled time"
        warnings.warn(message, stacklevel=4)
    return elapsed or math.nan


# These two run with the globals of triton.testing, and with the defaults of what they replace.


def _do_bench(
    fn: Any, warmup: Any, rep: Any, grad_to_none: Any, quantiles: Any, return_mode: Any
) -> Any:
    from triton import runtime, testing

    for tensor in grad_to_none or ():
        tensor.grad = None
    times = [runtime.driver.active.modelled_milliseconds(fn)]
    return testing._summarize_statistics(times, quantiles, return_mode)


def _do_bench_cudagraph(
    fn: Any, rep: Any, grad_to_none: Any, quantiles: Any, return_mode: Any
) -> Any:
    from triton import testing

    return testing.do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)
