"""Calls that capture a stream's work as a graph."""

import threading

from workbench.programs.hip import header, host, streams
from workbench.programs.hip.calls import call
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Graph, nodes
from workbench.programs.hip.host import Pointer

MODES = header.enums["hipStreamCaptureMode"].values()
NO_POINTER = Pointer(0)


@call()
def hipStreamBeginCapture(handle: int, mode: int) -> None:
    stream = streams.find(handle)
    require(stream is not streams.legacy, "StreamCaptureUnsupported")
    require(mode in MODES)
    require(not stream.capture, "IllegalState")
    stream.capture = streams.Capture(Graph(), mode, [stream])
    streams.captures.append(stream.capture)


@call()
def hipStreamEndCapture(handle: int, result: Pointer) -> None:
    stream = streams.find(handle)
    result.set(0)
    if not (capture := stream.capture):
        raise HipError("IllegalState")
    require(stream is capture.streams[0], "StreamCaptureUnmatched")
    is_own = capture.thread is threading.current_thread()
    require(is_own or capture.mode == streams.RELAXED, "StreamCaptureWrongThread")
    joined = set(stream.after)
    loose = {node for other in capture.streams for node in other.after} - joined
    graph = streams.end(capture)
    if capture.is_spoilt or loose & graph.leaves():
        graph.destroy()
        raise HipError("StreamCaptureInvalidated" if capture.is_spoilt else "StreamCaptureUnjoined")
    result.set(graph.handle)


@call("hipStreamGetCaptureInfo", "hipStreamGetCaptureInfo_v2")
def hipStreamIsCapturing(
    handle: int,
    status: Pointer,
    number: Pointer = NO_POINTER,
    graph: Pointer = NO_POINTER,
    after: Pointer = NO_POINTER,
    count: Pointer = NO_POINTER,
) -> None:
    stream = streams.find(handle)
    require(
        stream is not streams.legacy or not streams.blocking_captures(), "StreamCaptureImplicit"
    )
    capture = stream.capture
    state = "None" if not capture else "Invalidated" if capture.is_spoilt else "Active"
    status.set(header.constants[f"hipStreamCaptureStatus{state}"])
    if capture:
        number.set_if_given(capture.graph.handle)
        graph.set_if_given(capture.graph.handle)
        count.set_if_given(len(stream.after))
        if after:
            after.set(
                host.place(b"".join(one.handle.to_bytes(8, "little") for one in stream.after))
            )


@call()
def hipStreamUpdateCaptureDependencies(
    handle: int, handles: Pointer, count: int, replaces: int
) -> None:
    stream = streams.find(handle)
    if not stream.capture:
        raise HipError("IllegalState")
    given = [nodes[one] for one in handles.items(count)]
    require(replaces <= 1 and all(node.graph is stream.capture.graph for node in given))
    stream.after = list(dict.fromkeys(given if replaces else stream.after + given))


@call()
def hipThreadExchangeStreamCaptureMode(mode: Pointer) -> None:
    require((wanted := mode.get()) in MODES)
    mode.set(streams.own.capture_mode)
    streams.own.capture_mode = wanted
