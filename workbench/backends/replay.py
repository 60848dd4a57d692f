"""Brings a launch that was meant for an AMD GPU to the emulator: at once, or when a probe asks."""

import contextlib
import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.emulator import MOST_COPIED_BYTES, EmulatedLaunch, EmulatorBackend
from workbench.backends.hip.backend import HipBackend, download
from workbench.backends.hip.runtime import Gpu, copy, on_device
from workbench.backends.interface import Arguments, Buffer, Execution, Request
from workbench.backends.spans import Span, merge_spans
from workbench.emulator import written
from workbench.emulator.device import Device
from workbench.emulator.recording import OverCap, Recording
from workbench.support.errors import NotCollected, WorkbenchError

SAMPLED_WORKGROUPS = 8
# In wave-instructions. An attention kernel takes the emulator a second for a few million.
MOST_FOR_THE_SAMPLE = 16_000_000
MOST_FOR_THE_GRID = 50_000_000

Downloads = list[tuple[Span[Buffer], NDArray[np.uint8]]]


class ReplayingBackend:
    """A GPU whose launches can be probed afterwards."""

    name = HipBackend.name

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def launch(self, request: Request) -> Execution:
        replay = Replay(request, self.gpu.name)
        return replace(HipBackend(self.gpu).launch(request), replay=replay)


class BorrowingEmulator:
    """The emulator, on copies of arrays that are on a GPU."""

    name = EmulatorBackend.name

    def launch(self, request: Request) -> Execution:
        arguments, downloads = _brought_to_host(request.arguments)
        execution = EmulatorBackend().launch(replace(request, arguments=arguments))
        with on_device(request.arguments.device or 0):
            for span, content in downloads:
                copy(span.low, content.ctypes.data, span.size, "HostToDevice")
        return execution


class Replay:
    """Copies a request's arrays before a GPU runs it, and emulates it when first asked."""

    def __init__(self, request: Request, device: str) -> None:
        self._request, self._device = request, device
        self.kept: Arguments | None = None
        arguments, options = request.arguments, request.options
        spans = [*merge_spans(arguments.buffers), *merge_spans(arguments.borrowed)]
        self._size = sum(span.size for span in spans)
        self._is_wanted = options.check is not False or options.timing is not False
        if self._is_wanted and self._size <= MOST_COPIED_BYTES:
            self.kept = _brought_to_host(_copied(arguments))[0]

    @property
    def has_run(self) -> bool:
        return isinstance(vars(self).get("_outcome"), Recording)

    @property
    def recording(self) -> Recording:
        if isinstance(self._outcome, WorkbenchError):
            raise self._outcome.with_traceback(None)
        return self._outcome

    @property
    def is_sample(self) -> bool:
        return len(self.recording.workgroups) < math.prod(self._request.grid)

    @cached_property
    def _outcome(self) -> Recording | WorkbenchError:
        """An error is kept too, as it may have taken seconds to come to."""
        ran = f"the launch ran on {self._device}"
        advice = 'launch it again with backend="emulator", and with sample=N if it is slow'
        if not self._is_wanted:
            return NotCollected(f"{ran}, and probes need a launch with check or timing left on")
        if self.kept is None:
            return NotCollected(
                f"{ran}, and its arrays take {math.ceil(self._size / 2**20):,} MiB, of which "
                f"at most {MOST_COPIED_BYTES >> 20} are kept for emulating it; {advice}"
            )
        try:
            return self._affordable(self.kept)
        except OverCap as error:
            return NotCollected(f"{ran}, and even a sample of {error}; {advice}")
        except WorkbenchError as error:
            return type(error)(f"{ran}; when it is emulated: {error}")

    def _affordable(self, kept: Arguments) -> Recording:
        """A sample shows whether the whole grid would take too long."""
        workgroups = math.prod(self._request.grid)
        if workgroups <= SAMPLED_WORKGROUPS:
            return self._emulate(kept, None, MOST_FOR_THE_SAMPLE)
        sample = self._emulate(kept, SAMPLED_WORKGROUPS, MOST_FOR_THE_SAMPLE)
        if sample.workgroup_instructions.mean() * workgroups <= MOST_FOR_THE_GRID:
            with contextlib.suppress(OverCap):
                return self._emulate(kept, None, 2 * MOST_FOR_THE_GRID)
        return sample

    def _emulate(self, kept: Arguments, sample: int | None, cap: int) -> Recording:
        options = replace(self._request.options, sample=sample)
        request = replace(self._request, arguments=_copied(kept), options=options)
        recording: Recording = EmulatedLaunch(request, Device(), cap).run(prints=False).recording
        return recording


def _copied(arguments: Arguments) -> Arguments:
    """With copies of the host's arrays. Tables are not the user's, and pointers go into them."""
    pointers = (*arguments.buffers, *arguments.borrowed)
    tables = {np.frombuffer(one.table, np.uint8).ctypes.data for one in pointers if one.table}
    copies: dict[int, NDArray[Any]] = {}
    for span in merge_spans(arguments.buffers):
        if span.low not in tables:
            content = span.content.copy()
            written.copy_marks(span.content, content)
            copies |= {id(one): span.moved(one, content) for one in span.buffers}
    buffers = (one._replace(array=copies.get(id(one), one.array)) for one in arguments.buffers)
    return replace(arguments, buffers=tuple(buffers))


def _brought_to_host(arguments: Arguments) -> tuple[Arguments, Downloads]:
    """With copies on the host in place of the GPU's arrays."""
    if arguments.device is None:
        return arguments, []
    with on_device(arguments.device):
        downloads = [(one, download(one.low, one.size)) for one in merge_spans(arguments.borrowed)]
    moved = tuple(
        one._replace(array=one.array.within(content, span.low))
        for span, content in downloads
        for one in span.buffers
    )
    return replace(arguments, buffers=(*moved, *arguments.buffers), borrowed=()), downloads
