"""`diff`, for anything that holds a kernel."""

import contextlib
import math
import os
from typing import Any

from workbench.api.kernel import Kernel, load_all, only_kernel
from workbench.api.launch import Launch
from workbench.api.static.difference import Difference, Side
from workbench.api.static.report import Report
from workbench.fmha.runs import Run
from workbench.model.devices import device_for
from workbench.support.errors import NotCollected, WorkbenchError

Build = Kernel | Launch | Run | str | os.PathLike[str] | bytes


def diff(old: Build, new: Build) -> Difference:
    """Compares two kernels or files; two launches or runs also give their cycles and counters."""
    return Difference(_side(old), _side(new))


def _side(build: Build) -> Side:
    if isinstance(build, Run):
        build = build.launch or build.kernel
    if isinstance(build, (str, os.PathLike, bytes)):
        build = only_kernel(load_all(build, pad_hazards=False))
    if isinstance(build, Kernel):
        return Side(build.report(), {})
    if not isinstance(build, Launch):
        raise WorkbenchError(f"diff takes kernels, launches, runs or files, not {build!r:.60}")
    request = build.request
    report = Report(request.code, request.kernel, math.prod(request.block), request.lds)
    results = _results(build)
    return Side(
        report, results, device_for(request.code.target).caveat if "cycles" in results else None
    )


def _results(launch: Launch) -> dict[str, tuple[Any, str]]:
    results: dict[str, tuple[Any, str]] = {"workgroups": (math.prod(launch.request.grid), "static")}
    results["workgroups_run"] = (len(launch.workgroups), "static")
    if launch.seconds and launch.execution.is_measured:
        results["seconds"] = (sum(launch.seconds) / len(launch.seconds), "measured")
    with contextlib.suppress(NotCollected):
        results["cycles"] = (launch.cycles, "modelled")
    if not launch.has_totals:
        return results
    with contextlib.suppress(NotCollected):
        results["findings"] = (len(launch.findings), "emulated")
    with contextlib.suppress(NotCollected):
        results |= {str(name): (int(count), "emulated") for name, count in launch.counters.items()}
    return results
