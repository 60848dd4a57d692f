"""Runs a cubin on an NVIDIA GPU."""

import os
from collections.abc import Sequence

from workbench.backends.cuda.jobs import Job, Memory, Outcome, run_untimed
from workbench.backends.cuda.worker import run_isolated
from workbench.backends.hip.backend import ALIGNMENT
from workbench.backends.hip.runtime import Gpu
from workbench.backends.interface import Buffer, Execution, Request
from workbench.backends.spans import Span, merge_spans
from workbench.support.errors import Unsupported, WorkbenchError

USUAL_SECONDS = 60
LARGEST_GRID_Y_Z = 65535


class CudaBackend:
    name = "cuda"

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def launch(self, request: Request) -> Execution:
        """The arrays get the results of the first run, and only if every run succeeded."""
        if request.arguments.device is None:
            return self.launch_interleaved([request])[0]
        # Device addresses mean nothing in another process.
        return self._finish(request, run_untimed(self.gpu.ordinal, as_job(request)))

    def launch_interleaved(self, requests: Sequence[Request]) -> list[Execution]:
        """Times the requests in turn, with the first one's `warmup` and `repeat`."""
        jobs, first = list(map(as_job, requests)), requests[0].options
        outcomes = run_isolated(self.gpu.ordinal, jobs, first.warmup, first.repeat, time_limit())
        return list(map(self._finish, requests, outcomes))

    def _finish(self, request: Request, outcome: Outcome) -> Execution:
        spans = merge_spans(request.arguments.buffers)
        for span, content in zip(spans, outcome.contents, strict=True):
            if content is not None:
                span.update_arrays(content)
        return Execution(self.name, self.gpu.name, outcome.seconds or None)


def as_job(request: Request) -> Job:
    """It refers to the request's arrays, so the request must outlive it."""
    if max(request.grid[1:]) > LARGEST_GRID_Y_Z:
        raise WorkbenchError(f"the grid {request.grid} is over {LARGEST_GRID_Y_Z} along y or z")
    if any(buffer.table for buffer in request.arguments.buffers):
        raise Unsupported("the cuda backend takes no table of pointers to arrays on the host")
    return Job(
        request.code.data,
        request.kernel.name,
        request.grid,
        request.block,
        request.lds,
        request.arguments.data,
        [argument.offset for argument in request.kernel.arguments],
        list(map(_as_memory, merge_spans(request.arguments.buffers))),
        request.arguments.tensor_maps,
    )


def time_limit() -> float:
    text = os.environ.get("WORKBENCH_GPU_SECONDS") or str(USUAL_SECONDS)
    try:
        if float(text) > 0:
            return float(text)
    except ValueError:
        pass
    raise WorkbenchError(f"WORKBENCH_GPU_SECONDS must be a positive number, not {text!r}")


def _as_memory(span: Span[Buffer]) -> Memory:
    pointers = [(buffer.offset, span.position(buffer)) for buffer in span.buffers]
    return Memory(span.content, span.low % ALIGNMENT, span.is_writable, pointers)
