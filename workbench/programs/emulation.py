"""A program's launches on one emulated device: each is checked, and goes into a capture."""

import hashlib
import json
import math
import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from workbench.api.kernel import Kernel
from workbench.api.launch import Launch
from workbench.backends.arguments import Values
from workbench.backends.emulator import MOST_COPIED_BYTES, EmulatedLaunch
from workbench.backends.options import LaunchOptions
from workbench.emulator.device import Device
from workbench.emulator.recording import OverCap
from workbench.programs.capture import Capture, open_capture
from workbench.programs.launch_inputs import stored_inputs
from workbench.programs.review import Status
from workbench.programs.settings import Settings
from workbench.programs.stream_races import Order, StreamRaces
from workbench.support.errors import KernelFault, NotCollected, WorkbenchError
from workbench.targets import find_target
from workbench.toolchain.names import spellings

__all__ = ["Emulation", "Mark", "OverCap", "Settings", "process_emulation"]

MOST_REMEMBERED = 256
STATUSES = {OverCap: Status.OVER_CAP, KernelFault: Status.FAULT}


@dataclass(frozen=True, eq=False)
class Mark:
    """A moment: the modelled time so far, and how many launches the model could not time."""

    seconds: float = 0.0
    untimed: int = 0


@dataclass
class _Results:
    """What is slow to work out, kept for later launches that run just the same way."""

    findings: bytes | None = None
    finding_count: int | None = None
    seconds: float | None = None
    device: str | None = None
    why_untimed: str | None = None

    def with_findings(self, more: list[dict[str, Any]]) -> "_Results":
        if not more:
            return self
        rows = [*json.loads(self.findings or "[]"), *more]
        return replace(self, findings=json.dumps(rows).encode(), finding_count=len(rows))


class Emulation:
    """Launches run one at a time, and each is over when `launch` returns."""

    def __init__(self, settings: Settings, capture: Capture | None = None) -> None:
        self.capture = Capture.create(settings.capture) if capture is None else capture
        self.settings = replace(settings, capture=str(self.capture.file.path.parent))
        self.target = find_target(settings.target)
        self.device = Device()
        self._streams = StreamRaces()
        self._lock = threading.RLock()
        self._now, self._why_untimed = Mark(), ""
        self._marks: weakref.WeakSet[Mark] = weakref.WeakSet()
        self._remembered: dict[bytes, _Results] = {}

    def launch(
        self,
        kernel: Kernel,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Values = (),
        lds: int = 0,
        order: Order | None = None,
    ) -> Launch:
        """As `Kernel.launch`, but `args` may also hold addresses of the device.

        With its `order` among the streams, it is also checked against other streams' launches.
        """
        with self._lock:
            settings, file = self.settings, self.capture.file
            is_chosen = settings.chooses(kernel.name)
            limit = settings.capture_mib << 20 if is_chosen else 0
            is_timed = bool(limit or self._marks)
            check = is_chosen and settings.check
            options = LaunchOptions("emulator", check, is_timed, settings.sample, settings.schedule)
            request = kernel.request(grid, block, args, lds, options)
            copied = max(limit, MOST_COPIED_BYTES) if is_timed else 0
            pending = EmulatedLaunch(request, self.device, settings.cap, copied)
            pending.dispatch = replace(pending.dispatch, keeps_footprint=bool(order))

            # The row goes in first, so that a killed program leaves the launch that it was in.
            row, reached = _first_row(pending), len(pending.memory.regions)
            with file.transaction(writes=True):
                inputs = stored_inputs(file, pending, limit) if limit else None
                number = file.append(settings.owner, row, inputs)
            findings = None
            try:
                launch = Launch(request, pending.run())
                results = self._results(launch, is_timed)
                if order and check:
                    used = launch.recording, pending.memory.regions
                    results = results.with_findings(self._streams.check(number, order, *used))
                row, findings = row | _outcome(launch, results), results.findings
                return launch
            except WorkbenchError as error:
                status = STATUSES.get(type(error), Status.UNSUPPORTED)
                row |= {"status": status, "message": str(error)}
                raise
            finally:
                if inputs and len(pending.memory.regions) > reached:
                    inputs = stored_inputs(file, pending, limit)
                file.complete(number, row, findings, inputs)

    def mark(self) -> Mark:
        """While any mark is held, launches are timed."""
        with self._lock:
            self._marks.add(mark := replace(self._now))
        return mark

    def seconds_between(self, start: Mark, stop: Mark) -> float:
        if start.untimed != stop.untimed:
            raise NotCollected(f"a launch has no modelled time: {self._why_untimed}")
        return stop.seconds - start.seconds

    def _results(self, launch: Launch, is_timed: bool) -> _Results:
        key = _signature(launch)
        results = self._remembered[key] = self._remembered.pop(key, _Results())
        if len(self._remembered) > MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        if launch.request.options.check and results.findings is None:
            results.findings = launch.findings.to_json(orient="records").encode()
            results.finding_count = len(launch.findings)
        if is_timed and results.seconds is None and results.why_untimed is None:
            try:
                results.seconds, results.device = launch.modelled_seconds(), launch.profile().device
            except WorkbenchError as error:
                results.why_untimed = str(error)
        if is_timed:
            now, self._why_untimed = self._now, results.why_untimed or self._why_untimed
            is_lost = results.seconds is None
            self._now = Mark(now.seconds + (results.seconds or 0), now.untimed + is_lost)
        return results


@cache
def process_emulation() -> Emulation | None:
    """That of this process, if `workbench exec` or the pytest plugin started it."""
    settings = Settings.from_environment()
    if settings is None:
        return None
    return Emulation(settings, open_capture(settings.capture) if settings.capture else None)


def _first_row(pending: EmulatedLaunch) -> dict[str, Any]:
    request = pending.request
    return {
        "kernel": spellings(request.kernel.name).bare,
        "target": request.code.target.name,
        "grid": request.grid,
        "block": request.block,
        "lds": request.lds,
        "status": Status.UNFINISHED,
        "message": "the program was stopped during this launch",
        "test": os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] or None,
    }


def _outcome(launch: Launch, results: _Results) -> dict[str, Any]:
    ran, total = len(launch.recording.workgroups), math.prod(launch.request.grid)
    partial = f"only {ran:,} of {total:,} workgroups ran, so its outputs are incomplete"
    return {
        "status": Status.RAN if ran == total else Status.SAMPLED,
        "message": results.why_untimed if ran == total else partial,
        "findings": results.finding_count,
        "workgroups_run": ran,
        "wave_instructions": int(launch.recording.counts.sum()),
        "modelled_seconds": results.seconds,
        "device": results.device,
    }


def _signature(launch: Launch) -> bytes:
    """Equal where the same code took the same branches to the same addresses."""
    request, recording = launch.request, launch.recording
    shape = (request.code.sha256, request.kernel.name, request.grid, request.block, request.lds)
    digest = hashlib.sha256(repr((shape, recording.findings, request.options)).encode())
    for name in ("instructions", "path_hash", "access_hash"):
        digest.update(recording.summaries[name].tobytes())
    if recording.lds_totals is not None:
        sizes = [region.size for region in recording.memory.buffers]
        digest.update(recording.lds_totals.tobytes() + repr(sizes).encode())
    return digest.digest()
