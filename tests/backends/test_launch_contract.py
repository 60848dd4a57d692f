"""What every backend must do: the emulator, the HIP stand-in, and a real GPU where there is one."""

import numpy as np
import pytest

import workbench as wb

SOURCE = """
#include <hip/hip_runtime.h>
struct Line { char tag; const float* in; float slope; float* out; short offset; };
__global__ void line(Line l) {
  l.out[threadIdx.x] = l.slope * l.in[threadIdx.x] + l.offset + l.tag;
}

__global__ void coordinates(int* out) {
  int group = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  int lane = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  out[group * blockDim.x * blockDim.y * blockDim.z + lane] = group * 1000 + lane + gridDim.z;
}
__global__ void strided(int* out, const int* in, long out_step, long in_step) {
  out[threadIdx.x * out_step] = in[threadIdx.x * in_step] + 100;
}
__global__ void relay(volatile int* a, volatile int* b) { a[2] = 9, b[1] = b[0] + 1; }
__global__ void is_set(int* out, char* pointer) { *out = pointer != nullptr; }
__global__ void reverse(int* x) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
__device__ int table[] = {5, 7, 11};
__device__ int* volatile entry = &table[1];
__global__ void follow(int* out) { *out = *entry; }
__global__ void idle() {}
"""


@pytest.fixture
def launch(backend):
    def launch(name, *arguments, **options):
        return wb.compile(SOURCE, "gfx950", name).launch(*arguments, backend=backend, **options)

    return launch


def test_a_struct_given_field_by_field(launch):
    x, y = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    x.flags.writeable = False
    fields = {"tag": np.int8(1), "x": x, "slope": np.float32(2), "y": y, "offset": np.int16(-4)}
    launch("line", 1, 8, fields)
    assert y.tolist() == (2 * x - 3).tolist()


def test_three_dimensions_and_the_hidden_arguments(launch):
    out = np.zeros((2 * 3 * 4, 5 * 3 * 7), np.int32)
    launch("coordinates", (2, 3, 4), (5, 3, 7), [out])
    assert np.array_equal(out, np.arange(24)[:, None] * 1000 + np.arange(105) + 4)


def test_strided_and_reversed_views_leave_their_gaps_alone(launch):
    out, source = np.full(12, -1, np.int32), np.arange(8, dtype=np.int32)
    launch("strided", 1, 4, [out[1::3], source[::-2], np.int64(3), np.int64(-2)])
    assert out.tolist() == [-1, 107, -1, -1, 105, -1, -1, 103, -1, -1, 101, -1]


def test_interleaved_views_of_one_array(launch):
    both = np.arange(8, dtype=np.int32)
    launch("strided", 1, 4, [both[::2], both[1::2], np.int64(2), np.int64(2)])
    assert both.tolist() == [101, 1, 103, 3, 105, 5, 107, 7]


def test_overlapping_arrays_stay_aliases(launch):
    pool = np.zeros(6, np.int32)
    launch("relay", 1, 1, [pool[1:4], pool[3:]])
    assert pool.tolist() == [0, 0, 0, 9, 10, 0]


@pytest.mark.parametrize(("pointer", "is_set"), [(None, 0), (np.zeros(0, np.uint8), 1)])
def test_none_is_null_and_an_empty_array_is_not(launch, pointer, is_set):
    out = np.full(1, -1, np.int32)
    launch("is_set", 1, 1, [out, pointer])
    assert out[0] == is_set


def test_dynamic_lds(launch):
    values = np.arange(256, dtype=np.int32)
    launch("reverse", 1, 256, [values], lds=1024)
    assert values.tolist() == list(range(255, -1, -1))


def test_a_pointer_in_device_data_is_relocated(launch):
    out = np.zeros(1, np.int32)
    launch("follow", 1, 1, [out])
    assert out[0] == 7


def test_no_arguments(launch, backend):
    assert launch("idle", 1, 1).backend == backend


def test_pointers_inside_structs_and_tables(backend):
    kernel = wb.compile("""
    struct Part { char scale; const int* values; short count; };
    struct Job { int parts; const Part* part; int** outputs; };
    __global__ void k(char first, Job job) {
      for (int p = 0; p < job.parts; ++p)
        for (int i = 0; i < job.part[p].count; ++i)
          job.outputs[p][i] = first + job.part[p].scale * job.part[p].values[i];
    }""")
    values = [np.arange(3, dtype=np.int32), np.arange(10, 15, dtype=np.int32)]
    outputs = [np.zeros_like(one) for one in values]
    parts = [{"scale": np.int8(2), "values": one, "count": np.int16(len(one))} for one in values]
    job = {"parts": np.int32(2), "part": parts, "outputs": outputs}
    kernel.launch(1, 1, [np.int8(1), job], backend=backend)
    assert [one.tolist() for one in outputs] == [[1, 3, 5], [21, 23, 25, 27, 29]]
