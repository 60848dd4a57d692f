"""Chooses the backend for a launch."""

from workbench.backends.interface import Backend, Request
from workbench.errors import WorkbenchError

BACKENDS = ("auto", "emulator")


def select_backend(name: str, request: Request) -> Backend:
    if name not in BACKENDS:
        raise WorkbenchError(f"unknown backend {name!r}; the backends are {', '.join(BACKENDS)}")
    from workbench.backends.emulator import EmulatorBackend

    return EmulatorBackend()
