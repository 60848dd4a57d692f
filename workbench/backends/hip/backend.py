"""Runs a code object on an AMD GPU."""

import contextlib
import ctypes
import itertools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.hip.runtime import Gpu, bindings, call
from workbench.backends.interface import Execution, Request
from workbench.backends.spans import Span, merge_spans
from workbench.support.errors import Unsupported, WorkbenchError

# A span keeps its host address modulo this, and so every array in it keeps its alignment.
ALIGNMENT = 16


class _Resources(contextlib.ExitStack):
    """Releases in reverse order. After a fault every call fails, and must not hide the fault."""

    def release(self, function: str, handle: Any) -> Any:
        def leave(_kind: object, error: BaseException | None, _traceback: object) -> None:
            with contextlib.suppress(WorkbenchError) if error else contextlib.nullcontext():
                call(function, handle)

        self.push(leave)
        return handle


class HipBackend:
    name = "hip"

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def launch(self, request: Request) -> Execution:
        """The arrays get the results of the first run, and only if every call succeeded."""
        if request.arguments.user_bytes and not request.kernel.arguments:
            raise Unsupported(
                f"the metadata of {request.kernel.name} lists no arguments, and HIP copies only "
                "those that it lists; add them under .args"
            )
        spans = merge_spans(request.arguments.buffers)
        with _Resources() as resources:
            resources.release("hipSetDevice", call("hipGetDevice"))
            call("hipSetDevice", self.gpu.ordinal)
            addresses = [_upload(span, resources) for span in spans]
            run = _prepare(request, _kernarg(request, spans, addresses), resources)
            seconds = run(1)
            results = [
                (span, _download(span, address))
                for span, address in zip(spans, addresses, strict=True)
                if span.is_writable and span.size
            ]
            if more := request.options.warmup + request.options.repeat - 1:
                seconds += run(more)
        for span, content in results:
            span.update_arrays(content)
        return Execution(self.name, self.gpu.name, tuple(seconds[request.options.warmup :]))


def _upload(span: Span, resources: _Resources) -> int:
    """The span's device address. An empty array gets one too: a null pointer means `absent`."""
    lead = span.low % ALIGNMENT
    allocation = resources.release("hipFree", call("hipMalloc", max(lead + span.size, 1)))
    address = int(allocation) + lead
    if span.size:
        direction = bindings().hipMemcpyKind.hipMemcpyHostToDevice
        call("hipMemcpy", address, span.low, span.size, direction)
    return address


def _download(span: Span, address: int) -> NDArray[np.uint8]:
    content = np.empty(span.size, np.uint8)
    direction = bindings().hipMemcpyKind.hipMemcpyDeviceToHost
    call("hipMemcpy", content.ctypes.data, address, span.size, direction)
    return content


def _kernarg(request: Request, spans: list[Span], addresses: list[int]) -> ctypes.Structure:
    """The caller's part alone, as the runtime fills the hidden arguments.

    It must be a Structure: hip-python would pass `bytes` as a pointer.
    """
    data = bytearray(request.arguments.data[: request.arguments.user_bytes]).ljust(1, b"\0")
    for span, address in zip(spans, addresses, strict=True):
        for buffer in span.buffers:
            struct.pack_into("<Q", data, buffer.offset, address + span.position(buffer))

    class Kernarg(ctypes.Structure):
        _fields_ = (("data", ctypes.c_ubyte * len(data)),)

    return Kernarg.from_buffer_copy(data)


def _prepare(
    request: Request, kernarg: ctypes.Structure, resources: _Resources
) -> Callable[[int], list[float]]:
    """A function that runs the kernel so many times and returns the seconds that each took.

    The runs are queued back to back, or each time would include the GPU's wait for Python.
    """
    module = resources.release("hipModuleUnload", call("hipModuleLoadData", request.code.data))
    function = call("hipModuleGetFunction", module, request.kernel.name.encode())
    shape = (*request.grid, *request.block, request.lds)
    stream = parameters = None

    def run(times: int) -> list[float]:
        events = [
            resources.release("hipEventDestroy", call("hipEventCreate")) for _ in range(times + 1)
        ]
        call("hipEventRecord", events[0], stream)
        for event in events[1:]:
            call("hipModuleLaunchKernel", function, *shape, stream, parameters, (kernarg,))
            call("hipEventRecord", event, stream)
        call("hipEventSynchronize", events[-1])
        return [call("hipEventElapsedTime", *pair) / 1000 for pair in itertools.pairwise(events)]

    return run
