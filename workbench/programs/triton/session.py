"""Which emulation Triton and torch launch into, and for how long."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

from workbench.programs.capture import Capture
from workbench.programs.emulation import Emulation, Settings, process_emulation
from workbench.programs.triton.imports import AfterImport
from workbench.targets import DEFAULT_TARGET

_lock = threading.RLock()
_emulations: list[Emulation] = []  # the innermost is last
_undo = ExitStack()


@contextmanager
def emulate(
    target: str = DEFAULT_TARGET,
    *,
    kernels: str | Sequence[str] = (),
    schedule: str | int = "early",
    cap: int | None = None,
    sample: int | None = None,
) -> Iterator[Capture]:
    """Within it, Triton launches on an emulated `target`, which is also torch's device "cuda"."""
    emulation = Emulation(Settings(target, kernels, schedule, cap, sample))
    with launching_into(emulation):
        yield emulation.capture


@contextmanager
def launching_into(emulation: Emulation) -> Iterator[None]:
    try:
        _enter(emulation)
        yield
    finally:
        with _lock:
            _emulations.remove(emulation)
            if not _emulations:
                _undo.close()


@cache
def emulate_for_good() -> None:
    """In a program that `workbench exec` or the pytest plugin started."""
    if emulation := process_emulation():
        _enter(emulation, is_outermost=True)


def _enter(emulation: Emulation, is_outermost: bool = False) -> None:
    with _lock:
        _emulations.insert(0 if is_outermost else len(_emulations), emulation)
        if len(_emulations) > 1:
            return
        for hook in (AfterImport("torch", _install_torch), AfterImport("triton", _install_triton)):
            _undo.callback(hook.cancel)
            hook.start()


def _current() -> Emulation:
    return _emulations[-1]


def _install_torch() -> None:
    from workbench.programs.torch import shim

    shim.install(_undo, _current)


def _install_triton() -> None:
    from workbench.programs.triton import versions

    if versions.is_supported(sys.modules["triton"].__version__):
        from workbench.programs.triton import driver

        driver.install(_undo, _current)
    else:
        versions.install_refusal(_undo)
