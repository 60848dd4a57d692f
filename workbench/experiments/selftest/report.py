"""Runs the cases where they cannot take the program down, and says what they ran on."""

import contextlib
import getpass
import importlib.metadata
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from workbench.backends.hip.runtime import Gpu, bindings, call, runtime_version
from workbench.experiments.selftest.cases import Case, Result
from workbench.experiments.sweeps.workers import LocalWorkers
from workbench.support.errors import WorkbenchError
from workbench.toolchain.discovery import find_compiler

FORMAT = 1
_ATTRIBUTES = {
    "compute_units": "MultiprocessorCount",
    "clock_khz": "ClockRate",
    "memory_clock_khz": "MemoryClockRate",
}
_LONGEST_ERROR = 2000
# Quotes and brackets end a path, and spaces need not.
_FOLDERS = re.compile(r"(?<![\w.])~?/[^\n'\"():;,]*/")


def heading(gpu: Gpu) -> dict[str, Any]:
    """What the file says besides its cases. None of it tells one machine from another like it."""
    packages = ("fmha-workbench", "hip-python", "numpy")
    versions: dict[str, Callable[[], object]] = {
        **{name: partial(importlib.metadata.version, name) for name in packages},
        "python": platform.python_version,
        "clang": lambda: find_compiler().version.partition(" (")[0],
        "hip runtime": lambda: ".".join(map(str, runtime_version())),
    }
    attributes = {
        name: _known(partial(_attribute, gpu, attribute)) for name, attribute in _ATTRIBUTES.items()
    }
    return {
        "format": FORMAT,
        "date": datetime.now(UTC).date().isoformat(),
        "origin": "emulated" if gpu.is_emulated else "measured",
        "gpu": {"name": gpu.name, "target": gpu.target, "modes": gpu.modes, **attributes},
        "versions": {name: _known(find) for name, find in versions.items()},
    }


def run_cases(cases: Mapping[str, Case], seconds: float) -> Iterator[Result]:
    """ROCm aborts a process whose kernel faults, and never stops one that loops."""
    worker = LocalWorkers(1)
    try:
        for name, case in cases.items():
            try:
                result = worker.submit(case).result(seconds)
            except Exception as error:
                result = {"status": "failed", "detail": _reason(error, seconds)}
                # After a fault, every call in that process fails.
                worker.shutdown(cancel_futures=True)
                worker = LocalWorkers(1)
            yield {"case": name, **result}
    finally:
        worker.shutdown(cancel_futures=True)


def _reason(error: Exception, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"it did not end in {seconds:g} s"
    if "worker process died" in str(error):
        return "the process died, as it does when a kernel faults on a GPU"
    return _anonymous(f"{type(error).__name__}: {error}")[:_LONGEST_ERROR]


def _anonymous(text: str) -> str:
    """Without folders, or the names of the user and the machine."""
    text = _FOLDERS.sub(".../", text)
    for name in filter(None, (platform.node(), _known(getpass.getuser))):
        text = re.sub(rf"\b{re.escape(name)}\b", "...", text)
    return text


def _attribute(gpu: Gpu, name: str) -> int:
    which = bindings().hipDeviceAttribute_t[f"hipDeviceAttribute{name}"]
    return int(call("hipDeviceGetAttribute", which, gpu.ordinal))


def _known(find: Callable[[], Any]) -> Any:
    with contextlib.suppress(WorkbenchError, ImportError, KeyError, OSError):
        return find()
    return None
