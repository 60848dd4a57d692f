"""Events, and the modelled clock that they read."""

import functools
import itertools
import operator
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.programs.emulation import Mark
from workbench.programs.hip import gpu, header, streams
from workbench.programs.hip.calls import call
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Node, Operation
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.ordering import ordering
from workbench.programs.stream_races import VectorClock

HOST_LINK_BYTES_PER_SECOND = 64e9  # the peak of PCIe 5.0 x16, one way
FLAGS = {
    name.removeprefix("hipEvent"): bit
    for name, bit in header.constants.items()
    if name.startswith("hipEvent")
}
RELEASES = FLAGS["DisableSystemFence"] | FLAGS["ReleaseToDevice"] | FLAGS["ReleaseToSystem"]


class Moment(NamedTuple):
    number: int
    mark: Mark
    copy_seconds: float


class Clock:
    """One clock serves all streams: nothing overlaps."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._copy_seconds = 0.0
        self.was_read = False

    def add_traffic(self, device_bytes: int, link_bytes: int = 0) -> None:
        in_memory = device_bytes / (gpu.model()["hbm_gb_per_second"] * 1e9)
        self._copy_seconds += max(in_memory, link_bytes / HOST_LINK_BYTES_PER_SECOND)

    def now(self) -> Moment:
        return Moment(next(self._numbers), gpu.emulation().mark(), self._copy_seconds)

    def seconds(self, start: Moment, stop: Moment) -> float:
        if stop.number < start.number:
            return -self.seconds(stop, start)
        launches = gpu.emulation().seconds_between(start.mark, stop.mark)
        return launches + stop.copy_seconds - start.copy_seconds


@dataclass(eq=False)
class Event:
    """An event that was last recorded in a `capture` stands for the nodes `after`."""

    flags: int
    moment: Moment | None = None
    capture: streams.Capture | None = None
    after: list[Node] = field(default_factory=list)
    follows: VectorClock = field(default_factory=dict)

    @property
    def is_captured(self) -> bool:
        return self.capture in streams.captures


@dataclass(frozen=True)
class Record(Operation):
    kind = "EventRecord"
    handle: int

    def __post_init__(self) -> None:
        require(self.handle in events)

    def run(self) -> None:
        if event := events.get(self.handle):
            event.moment, event.capture, event.after = clock.now(), None, []
            event.follows = ordering.current.clock


class Wait(Record):
    kind = "WaitEvent"

    def run(self) -> None:
        """What the event follows has already run."""
        if event := events.get(self.handle):
            ordering.follow(event.follows)


clock = Clock()
events = gpu.Handles[Event]("InvalidHandle")
gpu.resets.append(events.clear)


@call("hipEventCreateWithFlags")
def hipEventCreate(result: Pointer, flags: int = 0) -> None:
    require(result and not flags & ~functools.reduce(operator.or_, FLAGS.values()))
    require((flags & RELEASES).bit_count() <= 1)
    require(flags & FLAGS["DisableTiming"] or not flags & FLAGS["Interprocess"])
    result.set(events.add(Event(flags)))


@call()
def hipEventDestroy(handle: int) -> None:
    events.remove(handle)


@call("hipEventRecordWithFlags")
def hipEventRecord(handle: int, stream_handle: int, is_external: int = 0) -> None:
    event, stream = events[handle], streams.for_work(stream_handle)
    require(is_external <= 1)
    if stream.capture and not is_external:
        event.capture, event.after = stream.capture, list(stream.after)
    else:
        streams.submit(stream_handle, Record(handle))


@call()
def hipStreamWaitEvent(stream_handle: int, handle: int, is_external: int) -> None:
    event, stream = events[handle], streams.for_work(stream_handle)
    require(is_external <= 1)
    if is_external:
        streams.submit(stream_handle, Wait(handle))
    elif event.capture and event.is_captured:
        if stream is streams.legacy:
            streams.spoil([event.capture], "StreamCaptureImplicit")
        if not stream.capture:
            stream.capture = event.capture
            event.capture.streams.append(stream)
        if stream.capture is not event.capture:
            streams.spoil([stream.capture, event.capture], "StreamCaptureMerge")
        stream.after = list(dict.fromkeys(stream.after + event.after))
    elif not stream.capture:
        streams.submit(stream_handle, Wait(handle))


@call("hipEventQuery")
def hipEventSynchronize(handle: int) -> None:
    event = events[handle]
    if event.capture and event.is_captured:
        streams.spoil([event.capture], "CapturedEvent")
    ordering.wait_for(event.follows)


@call()
def hipEventElapsedTime(milliseconds: Pointer, start_handle: int, stop_handle: int) -> None:
    require(milliseconds)
    start, stop = (_timed(events[handle]) for handle in (start_handle, stop_handle))
    clock.was_read = True
    milliseconds.set(1000 * clock.seconds(start, stop))


def _timed(event: Event) -> Moment:
    require(not event.is_captured, "CapturedEvent")
    if event.moment is None or event.flags & FLAGS["DisableTiming"]:
        raise HipError("InvalidHandle")
    return event.moment
