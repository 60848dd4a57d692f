"""Streams. Work runs as it is submitted, which is one of the orders that HIP allows."""

import threading
from dataclasses import dataclass, field

from workbench.programs.hip import gpu, header
from workbench.programs.hip.calls import call, call_back, query, this_thread
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Graph, Node, Operation
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.ordering import ordering
from workbench.programs.stream_races import Queue

LEGACY, PER_THREAD = (header.constants[f"hipStream{name}"] for name in ("Legacy", "PerThread"))
GLOBAL, RELAXED = (
    header.constants[f"hipStreamCaptureMode{name}"] for name in ("Global", "Relaxed")
)
LOWEST_PRIORITY, HIGHEST_PRIORITY = 1, -1


@dataclass(eq=False)
class Stream:
    """While it is captured, its next operation comes `after` these nodes."""

    flags: int = 0
    priority: int = 0
    capture: "Capture | None" = None
    after: list[Node] = field(default_factory=list)
    queue: Queue = field(default_factory=Queue)


@dataclass(eq=False)
class Capture:
    """The first of `streams` began it, and the others joined it by waiting for its events."""

    graph: Graph
    mode: int
    streams: list[Stream]
    thread: threading.Thread = field(default_factory=threading.current_thread)
    is_spoilt: bool = False


class ThreadsOwn(threading.local):
    def __init__(self) -> None:
        self.stream = Stream()
        self.capture_mode = GLOBAL


@dataclass(frozen=True)
class HostCall(Operation):
    kind = "Host"
    function: int
    arguments: tuple[int, ...]

    def __post_init__(self) -> None:
        require(self.function)

    def run(self) -> None:
        ordering.wait_for(ordering.current.clock)  # It may tell another thread.
        call_back(self.function, *self.arguments)


legacy = Stream(queue=ordering.legacy)
own = ThreadsOwn()
captures: list[Capture] = []
_streams = gpu.Handles[Stream]("ContextIsDestroyed")
gpu.resets += [_streams.clear, captures.clear]


def find(handle: int) -> Stream:
    if handle == PER_THREAD or (not handle and this_thread.has_own_default_stream):
        return own.stream
    return _streams[handle] if handle > LEGACY else legacy


def blocking_captures() -> list[Capture]:
    return [one for one in captures if any(not stream.flags for stream in one.streams)]


def for_work(handle: int) -> Stream:
    """The legacy stream waits for every blocking stream, which a captured one cannot allow."""
    stream = find(handle)
    if stream is legacy:
        spoil(blocking_captures(), "StreamCaptureImplicit")
    require(not (stream.capture and stream.capture.is_spoilt), "StreamCaptureInvalidated")
    return stream


def submit(handle: int, operation: Operation) -> None:
    stream = for_work(handle)
    if stream.capture:
        stream.after = [stream.capture.graph.add(operation, stream.after)]
    else:
        ordering.begin(stream.queue)
        operation.run()


def spoil(spoilt: list[Capture], status: str) -> None:
    for capture in spoilt:
        capture.is_spoilt = True
    require(not spoilt, status, "this is not allowed while a stream is being captured")


def forbid_in_capture() -> None:
    """For a call such as hipMalloc, which a graph would not repeat."""
    if own.capture_mode != RELAXED:
        mine = [one for one in captures if one.thread is threading.current_thread()]
        strict = [one for one in mine if one.mode != RELAXED]
        strict += [one for one in captures if one.mode == own.capture_mode == GLOBAL]
        spoil(strict, "StreamCaptureUnsupported")


@call("hipStreamCreateWithFlags", "hipStreamCreateWithPriority")
def hipStreamCreate(result: Pointer, flags: int = 0, priority: int = 0) -> None:
    require(result and flags in (0, header.constants["hipStreamNonBlocking"]))
    priority = min(max(priority, HIGHEST_PRIORITY), LOWEST_PRIORITY)
    result.set(_streams.add(Stream(flags, priority, queue=Queue(is_blocking=not flags))))
    ordering.has_streams = True


@call()
def hipStreamDestroy(handle: int) -> None:
    require(handle > PER_THREAD, "InvalidHandle")
    stream = _streams.remove(handle)
    ordering.wait_for(stream.queue.clock)
    stream.queue.is_gone = True
    if stream.capture and stream.capture.streams[0] is stream:
        end(stream.capture).destroy()


def end(capture: Capture) -> Graph:
    captures.remove(capture)
    for stream in capture.streams:
        stream.capture, stream.after = None, []
    return capture.graph


@call("hipStreamQuery")
def hipStreamSynchronize(handle: int) -> None:
    stream = for_work(handle)
    if stream.capture:
        spoil([stream.capture], "StreamCaptureUnsupported")
    ordering.begin(stream.queue)
    ordering.wait_for(stream.queue.clock)


@query()
def hipStreamGetFlags(handle: int, flags: Pointer) -> None:
    require(handle)
    flags.set(find(handle).flags)


@query()
def hipStreamGetPriority(handle: int, priority: Pointer) -> None:
    priority.set(find(handle).priority)


@query()
def hipStreamGetId(handle: int, number: Pointer) -> None:
    number.set(handle if handle in _streams else id(find(handle)))


@query()
def hipStreamGetDevice(handle: int, ordinal: Pointer) -> None:
    find(handle)
    ordinal.set(0)


@query()
def hipGetStreamDeviceId(handle: int) -> int:
    try:
        find(handle)
    except HipError:
        return -1
    return 0


@query()
def hipDeviceGetStreamPriorityRange(lowest: Pointer, highest: Pointer) -> None:
    lowest.set_if_given(LOWEST_PRIORITY)
    highest.set_if_given(HIGHEST_PRIORITY)


@call()
def hipLaunchHostFunc(handle: int, function: int, data: int) -> None:
    submit(handle, HostCall(function, (data,)))


@call()
def hipStreamAddCallback(handle: int, function: int, data: int, flags: int) -> None:
    require(not flags)
    hipStreamSynchronize(handle)
    submit(handle, HostCall(function, (handle, 0, data)))
