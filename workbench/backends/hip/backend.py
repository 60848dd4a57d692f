"""Runs a code object on an AMD GPU."""

import contextlib
import ctypes
import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from workbench.backends.hip.images import loadable_image
from workbench.backends.hip.runtime import (
    Gpu,
    Resources,
    call,
    check_one_runtime,
    copy,
    on_device,
    runtime_version,
)
from workbench.backends.interface import Buffer, Execution, Request
from workbench.backends.spans import Span, merge_spans
from workbench.support.errors import Unsupported

# A span keeps its host address modulo this, and so every array in it keeps its alignment.
ALIGNMENT = 16
# hipEventDisableSystemFence. A plain event writes the caches back and empties them, which would
# count in one run's time and slow the next.
TIMING_EVENT = 0x20000000


class HipBackend:
    name = "hip"

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def launch(self, request: Request) -> Execution:
        """The arrays get the results of the first run, and only if every call succeeded."""
        _check_arguments_arrive(request)
        if request.arguments.borrowed:
            check_one_runtime()
        spans, options = merge_spans(request.arguments.buffers), request.options
        image = loadable_image(request.code, runtime_version())  # HIP reads it until the unload.
        with on_device(self.gpu.ordinal), Resources() as resources:
            addresses = [_allocate(span, resources) for span in spans]
            kernarg = _kernarg(request, spans, addresses)  # It also fills in the tables.
            for span, address in zip(spans, addresses, strict=True):
                copy(address, span.low, span.size, "HostToDevice")
            run = _prepare(request, image, kernarg, resources)
            seconds = run(1)
            results = [
                (span, download(address, span.size))
                for span, address in zip(spans, addresses, strict=True)
                if span.is_writable and span.size
            ]
            if more := options.warmup + options.repeat - 1:
                with _restoring(request.arguments.borrowed, resources):
                    # The model would only give the same time again.
                    seconds += seconds * more if self.gpu.is_emulated else run(more)
        for span, content in results:
            span.update_arrays(content)
        timed = tuple(seconds[options.warmup :])
        return Execution(self.name, self.gpu.name, timed, on_emulated_gpu=self.gpu.is_emulated)


def download(address: int, size: int) -> NDArray[np.uint8]:
    content = np.empty(size, np.uint8)
    copy(content.ctypes.data, address, size, "DeviceToHost")
    return content


def _check_arguments_arrive(request: Request) -> None:
    """HIP copies only the arguments that the metadata lists, and drops the rest in silence."""
    kernel, arguments = request.kernel, request.arguments
    if kernel.kernarg_bytes and not kernel.arguments:
        raise Unsupported(
            f"the metadata of {kernel.name} lists no arguments, and HIP copies only those that it "
            "lists; add them under .args"
        )
    # What follows the segment, the kernel does not claim to read.
    is_lost = np.frombuffer(arguments.data[: kernel.kernarg_bytes], np.uint8) != 0
    for buffer in arguments.buffers:
        is_lost[buffer.offset : buffer.offset + 8] |= buffer.table is None
    end = 0
    for argument in sorted(kernel.arguments, key=lambda argument: argument.offset):
        alignment = 8 if argument.kind.startswith("hidden_") else min(argument.size, 16)
        is_padding = argument.offset - end < alignment
        start, end = end if is_padding else argument.offset, argument.offset + argument.size
        is_lost[start:end] = False
    is_lost[end : end + -end % 4] = False
    if is_lost.any():
        raise Unsupported(
            f"the arguments have a value at offset {is_lost.argmax()}, where the metadata of "
            f"{kernel.name} lists none, and HIP copies only those that it lists; add it under .args"
        )


@contextlib.contextmanager
def _restoring(borrowed: tuple[Buffer, ...], resources: Resources) -> Iterator[None]:
    """Arrays that are used in place end as they were, so that they too show one run."""
    spans = [(span, _allocate(span, resources)) for span in merge_spans(borrowed)]
    for span, spare in spans:
        copy(spare, span.low, span.size, "DeviceToDevice")
    yield
    for span, spare in spans:
        copy(span.low, spare, span.size, "DeviceToDevice")
    if spans:  # Such a copy may return before it ends.
        call("hipStreamSynchronize", None)


def _allocate(span: Span[Buffer], resources: Resources) -> int:
    """The span's device address. An empty array gets one too: a null pointer means `absent`."""
    lead = span.low % ALIGNMENT
    allocation = resources.release("hipFree", call("hipMalloc", max(lead + span.size, 1)))
    return int(allocation) + lead


def _kernarg(
    request: Request, spans: list[Span[Buffer]], addresses: list[int]
) -> tuple[ctypes.Structure] | None:
    """The caller's part alone, as the runtime fills the hidden arguments.

    It must be a Structure: hip-python would pass `bytes` as a pointer. HIP refuses even one byte
    for a kernel that takes none.
    """
    pointers = {
        id(buffer): address + span.position(buffer)
        for span, address in zip(spans, addresses, strict=True)
        for buffer in span.buffers
    }
    arguments = request.arguments
    listed = (one for one in request.kernel.arguments if not one.kind.startswith("hidden_"))
    size = max((one.offset + one.size for one in listed), default=0)
    data = arguments.linked(pointers[id(one)] for one in arguments.buffers)[:size]

    class Kernarg(ctypes.Structure):
        _fields_ = (("data", ctypes.c_ubyte * len(data)),)

    return (Kernarg.from_buffer_copy(data),) if data else None


def _prepare(
    request: Request, image: bytes, kernarg: tuple[ctypes.Structure] | None, resources: Resources
) -> Callable[[int], list[float]]:
    """A function that runs the kernel so many times and returns the seconds that each took.

    The runs are queued back to back, or each time would include the GPU's wait for Python.
    """
    module = resources.release("hipModuleUnload", call("hipModuleLoadData", image))
    function = call("hipModuleGetFunction", module, request.kernel.name.encode())
    shape = (*request.grid, *request.block, request.lds)
    stream = parameters = None

    def run(times: int) -> list[float]:
        events = [
            resources.release("hipEventDestroy", call("hipEventCreateWithFlags", TIMING_EVENT))
            for _ in range(times + 1)
        ]
        call("hipEventRecord", events[0], stream)
        for event in events[1:]:
            call("hipModuleLaunchKernel", function, *shape, stream, parameters, kernarg)
            call("hipEventRecord", event, stream)
        call("hipEventSynchronize", events[-1])
        return [call("hipEventElapsedTime", *pair) / 1000 for pair in itertools.pairwise(events)]

    return run
