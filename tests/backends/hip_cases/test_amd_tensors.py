"""Arrays that are already on the GPU, shared as a ROCm build of torch shares them."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.backends.hip import runtime

DL_ROCM = 10
STAGE = """
__global__ void stage(int* x, const int* y) {
  __shared__ int staged[64];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[63 - threadIdx.x] + *y;
}"""
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor:
    """NumPy writes the capsule, in which only the place is then changed."""

    device = "cuda:0"

    def __init__(self, array, ordinal=0):
        self.like, self.dtype, self.ordinal = array, array.dtype, ordinal
        self.address = int(runtime.call("hipMalloc", array.nbytes))
        runtime.copy(self.address, array.ctypes.data, array.nbytes, "HostToDevice")

    def __dlpack_device__(self):
        return DL_ROCM, self.ordinal

    def __dlpack__(self, stream):
        assert stream not in (1, 2), "torch refuses CUDA's special streams on ROCm"
        capsule = self.like.__dlpack__()
        place = np.array([self.address, DL_ROCM + (self.ordinal << 32)], np.uint64)
        ctypes.memmove(capsule_pointer(capsule, b"dltensor"), place.ctypes.data, place.nbytes)
        return capsule

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return Tensor(np.empty(shape, dtype))

        return SimpleNamespace(__name__="tensors", empty=empty, float32=np.float32)

    def cpu(self):
        array = np.empty_like(self.like)
        runtime.copy(array.ctypes.data, self.address, array.nbytes, "DeviceToHost")
        return array


def counting():
    return Tensor(np.arange(64, dtype=np.int32))


ONE = np.ones(1, np.int32)
STAGED_ONCE = list(range(64, 0, -1))


def test_attention_copies_nothing_and_gives_tensors_of_the_same_kind(hip):
    arrays = np.random.default_rng(0).normal(size=(3, 1, 2, 70, 64)).astype(np.float16)
    q, k, v = map(Tensor, arrays)
    hip.calls.clear()
    out, lse = wb.attention(q, k, v, mask="t", return_lse=True)
    assert not {x.address for x in (q, k, v, out, lse)} & {s for _, s, *_ in hip.named("hipMemcpy")}
    wanted = wb.attention(*arrays, mask="t", return_lse=True, backend="emulator")
    assert np.array_equal(out.cpu(), wanted[0])
    assert np.array_equal(lse.cpu(), wanted[1])


@pytest.mark.parametrize(
    ("options", "backend"), [({}, "hip"), ({"repeat": 4}, "hip"), ({"check": True}, "emulator")]
)
def test_a_launch_shows_one_run_in_place_and_is_probed_as_it_was(options, backend, hardware):
    launch = wb.compile(STAGE).launch(1, 64, {"x": (x := counting()), "y": ONE}, **options)
    assert launch.backend == backend
    assert x.cpu().tolist() == STAGED_ONCE
    staged = launch.lds("barrier").head(256)
    assert staged["value"].to_numpy().view(np.int32).tolist() == list(range(64))
    assert set(staged["region"]) == {"X"}


@pytest.mark.parametrize("backend", ["hip", "emulator"])
def test_a_table_of_tensors_that_are_one(backend):
    kernel = wb.compile("__global__ void k(volatile int** t) { t[0][1] = 50, t[1][2] = t[1][1]; }")
    launch = kernel.launch(1, 1, [[x := counting(), x]], backend=backend)
    assert x.cpu()[:4].tolist() == [0, 50, 50, 3]
    assert launch.findings.empty


def test_the_launch_goes_to_the_gpu_that_holds_the_tensors(hip):
    hip.pretend(*[(name, "gfx950") for name in ("first", "second")])
    x = Tensor(np.arange(64, dtype=np.int32), ordinal=1)
    assert wb.compile(STAGE).launch(1, 64, [x, ONE]).device == "second"
    with pytest.raises(wb.WorkbenchError, match="different GPUs: hip:0, hip:1"):
        wb.compile(STAGE).launch(1, 64, [x, counting()])


def test_a_second_runtime_would_not_know_the_tensor(monkeypatch):
    assert len(runtime.loaded_runtimes()) == 1
    monkeypatch.setattr(runtime, "loaded_runtimes", lambda: [Path("/opt/a"), Path("/torch/b")])
    with pytest.raises(wb.Unsupported, match=r"/opt/a and /torch/b.*import torch before"):
        wb.compile(STAGE).launch(1, 64, [counting(), ONE])
