"""Launches as plain data, and running and timing them in this process."""

import contextlib
import ctypes
import functools
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.backends.cuda.runtime import attribute, bindings, call, check, on_device
from workbench.backends.interface import Extent, TensorMap, TensorMapField
from workbench.support.errors import KernelFault

Bytes = NDArray[np.uint8]
DEFAULT_STREAM = 0
# One fill of a buffer larger than L2 empties it. Several take long enough (0.4 ms) for the host to
# queue the launch behind them, so that no host time falls between a launch's events.
L2_SIZES_FILLED, FILLS = 4, 6


class Memory(NamedTuple):
    """Host bytes that a job needs on the device, `lead` bytes after an aligned address."""

    content: Bytes
    lead: int
    is_writable: bool
    pointers: list[tuple[int, int]]  # An offset in the arguments, and one in the content.


class Job(NamedTuple):
    cubin: bytes
    name: str
    grid: Extent
    block: Extent
    lds: int
    arguments: bytes
    argument_offsets: list[int]
    memories: list[Memory]
    tensor_maps: tuple[TensorMapField, ...]


class Outcome(NamedTuple):
    seconds: tuple[float, ...]
    contents: list[Bytes | None]  # Of each writable memory, after the first run.


def run_jobs(
    ordinal: int, jobs: Sequence[Job], warmup: int, repeat: int, limit: float
) -> list[Outcome]:
    """Runs the jobs in turn, `warmup + repeat` times. One run may take `limit` seconds."""
    with on_device(ordinal), contextlib.ExitStack() as resources:
        loaded = [LoadedJob(ordinal, job, resources) for job in jobs]
        stopwatch = Stopwatch(ordinal, limit, resources)
        starts = [job.start for job in loaded]
        seconds = stopwatch.interleave(starts, 1)
        contents = [job.download() for job in loaded]
        later = stopwatch.interleave(starts, warmup + repeat - 1)
    return [
        Outcome(tuple((first + rest)[warmup:]), content)
        for first, rest, content in zip(seconds, later, contents, strict=True)
    ]


def run_untimed(ordinal: int, job: Job) -> Outcome:
    with on_device(ordinal), contextlib.ExitStack() as resources:
        loaded = LoadedJob(ordinal, job, resources)
        loaded.start()
        call("cuStreamSynchronize", DEFAULT_STREAM)
        return Outcome((), loaded.download())


class LoadedJob:
    """A job whose code and memories are on the device, until `resources` closes."""

    def __init__(self, ordinal: int, job: Job, resources: contextlib.ExitStack) -> None:
        self.job = job
        module = _module(ordinal, job.cubin)
        self._function = call("cuModuleGetFunction", module, job.name.encode())
        if job.lds:
            most = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call("cuFuncSetAttribute", self._function, most, job.lds)
        self._addresses = [_upload(memory, resources) for memory in job.memories]
        data = bytearray(job.arguments)
        for memory, address in zip(job.memories, self._addresses, strict=True):
            for offset, position in memory.pointers:
                struct.pack_into("<Q", data, offset, address + position)
        for field in job.tensor_maps:
            encoded = _encode_tensor_map(field, *struct.unpack_from("<Q", data, field.offset))
            data[field.offset : field.offset + len(encoded)] = encoded
        self._data = np.frombuffer(data + bytes(1), np.uint8)
        self._parameters = np.array(job.argument_offsets, np.uint64) + self._data.ctypes.data

    def start(self) -> None:
        shape = (*self.job.grid, *self.job.block, self.job.lds)
        parameters = self._parameters.ctypes.data
        call("cuLaunchKernel", self._function, *shape, DEFAULT_STREAM, parameters, 0)

    def download(self) -> list[Bytes | None]:
        return [
            download(address, memory.content.size) if memory.is_writable else None
            for memory, address in zip(self.job.memories, self._addresses, strict=True)
        ]


class Stopwatch:
    """Times work on the default stream with events, each run from an empty L2."""

    def __init__(self, ordinal: int, limit: float, resources: contextlib.ExitStack) -> None:
        self._limit, self._resources = limit, resources
        self._words = L2_SIZES_FILLED * attribute(ordinal, "L2_CACHE_SIZE") // 4
        self._filler = _allocate(4 * self._words, resources)

    def interleave(self, starts: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
        """Each round is shuffled: the clock that a run gets depends on the power drawn before."""
        runs, random = [], np.random.default_rng(0)
        for _ in range(rounds):
            for index in random.permutation(len(starts)):
                begin, end = self._event(), self._event()
                for _ in range(FILLS):
                    call("cuMemsetD32Async", self._filler, 0, self._words, DEFAULT_STREAM)
                call("cuEventRecord", begin, DEFAULT_STREAM)
                starts[index]()
                call("cuEventRecord", end, DEFAULT_STREAM)
                runs.append((index, begin, end))
        seconds: list[list[float]] = [[] for _ in starts]
        for index, begin, end in runs:
            self._await(end)
            seconds[index].append(call("cuEventElapsedTime", begin, end) / 1000)
        return seconds

    def _event(self) -> Any:
        event = call("cuEventCreate", 0)
        self._resources.callback(bindings().cuEventDestroy, event)
        return event

    def _await(self, event: Any) -> None:
        deadline = time.monotonic() + self._limit
        while (status := bindings().cuEventQuery(event)[0]).name == "CUDA_ERROR_NOT_READY":
            if time.monotonic() > deadline:
                self._resources.pop_all()  # Freeing memory would wait for the kernel.
                raise KernelFault(
                    f"the kernel was still running after {self._limit:g} s; if it does not hang, "
                    "raise WORKBENCH_GPU_SECONDS"
                )
            time.sleep(1e-4)
        check("cuEventQuery", status)


def download(address: int, size: int) -> Bytes:
    content = np.empty(size, np.uint8)
    if size:
        call("cuMemcpyDtoH", content.ctypes.data, address, size)
    return content


@functools.cache
def _module(ordinal: int, cubin: bytes) -> Any:
    return call("cuModuleLoadData", cubin)


def _allocate(size: int, resources: contextlib.ExitStack) -> int:
    """Freeing goes unchecked: after a fault it fails too, and must not hide the fault."""
    address = call("cuMemAlloc", max(size, 1))
    resources.callback(bindings().cuMemFree, address)
    return int(address)


def _upload(memory: Memory, resources: contextlib.ExitStack) -> int:
    address = _allocate(memory.lead + memory.content.size, resources) + memory.lead
    if memory.content.size:
        call("cuMemcpyHtoD", address, memory.content.ctypes.data, memory.content.size)
    return address


def _encode_tensor_map(field: TensorMapField, address: int) -> bytes:
    driver = bindings()
    encoded = call(
        "cuTensorMapEncodeTiled",
        getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * field.strides[-1]}"),
        len(field.shape),
        address,
        [driver.cuuint64_t(length) for length in reversed(field.shape)],
        [driver.cuuint64_t(stride) for stride in reversed(field.strides[:-1])],
        [driver.cuuint32_t(length) for length in reversed(field.box)],
        [driver.cuuint32_t(1) for _ in field.shape],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(encoded.getPtr(), TensorMap.BYTES)
