"""The stand-in HIP headers, by running kernels that use them."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb

LANES = np.arange(64)


def test_shuffles_votes_and_atomics_need_no_include(backend):
    out, totals = np.zeros((7, 64), np.int64), np.zeros(4, np.int32)
    wb.compile("""__global__ void k(int64_t (*out)[64], int* totals) {
      int i = threadIdx.x;
      int64_t wide = i * 0x100000001;
      out[0][i] = __shfl(i, 19, 16);
      out[1][i] = __shfl_up(i, 3, 32);
      out[2][i] = __shfl_down_sync(~0ull, i, 5, 8);
      out[3][i] = __shfl_xor(wide, 33);
      out[4][i] = __ballot(i % 8 == 0);
      out[5][i] = __any(i == 9) + 2 * __all(i < 63) + 4 * __all(i < warpSize);
      out[6][i] = __popc(i) + min(i, 7) + __ffs(i);
      atomicAdd(totals, i), atomicMax(totals + 1, i), atomicOr(totals + 2, 1 << i % 8);
      if (i == 0) atomicCAS(totals + 3, 0, 77), atomicCAS(totals + 3, 0, 78);
    }""").launch(1, 64, [out, totals], backend=backend)
    expected = [
        LANES // 16 * 16 + 3,
        np.where(LANES % 32 >= 3, LANES - 3, LANES),
        np.where(LANES % 8 < 3, LANES + 5, LANES),
        (LANES ^ 33) * 0x100000001,
        [0x0101010101010101] * 64,
        [5] * 64,
        [i.bit_count() + min(i, 7) + (i & -i).bit_length() for i in range(64)],
    ]
    np.testing.assert_array_equal(out, expected)
    assert totals.tolist() == [2016, 63, 255, 77]


MATHS = {
    "expf(x)": np.exp,
    "exp2(x)": np.exp2,
    "__expf(x)": np.exp,
    "tanhf(x)": np.tanh,
    "floorf(x)": np.floor,
    "fmaxf(x, -INFINITY)": lambda x: x,
    "logf(fabsf(x))": lambda x: np.log(abs(x)),
    "__logf(fabsf(x))": lambda x: np.log(abs(x)),
    "log10f(fabsf(x))": lambda x: np.log10(abs(x)),
    "rsqrtf(fabsf(x))": lambda x: abs(x) ** -0.5,
    "__powf(fabsf(x), 0.75f)": lambda x: abs(x) ** 0.75,
    "__fdividef(3, x)": lambda x: 3 / x,
    "2 + __sinf(x)": lambda x: 2 + np.sin(x),
    "2 + __cosf(x)": lambda x: 2 + np.cos(x),
}


def test_maths(backend):
    x = (np.geomspace(1e-4, 9, 256) * (-1) ** np.arange(256)).astype(np.float32)
    out = np.zeros((len(MATHS), 256), np.float32)
    body = "float x = in[threadIdx.x];"
    body += "".join(f"out[{row}][threadIdx.x] = {call};" for row, call in enumerate(MATHS))
    source = f"__global__ void k(float (*out)[256], float* in) {{ {body} }}"
    wb.compile(source).launch(1, 256, [out, x], backend=backend)
    for row, (call, exact) in zip(out, MATHS.items(), strict=True):
        np.testing.assert_allclose(row, exact(x.astype(float)), rtol=1.5e-6, err_msg=call)


def test_vector_and_sixteen_bit_types(backend):
    vector, halves = np.float32([1, 2, 3, 4]), np.float16([1.5, 2])
    brain = np.array([3], ml_dtypes.bfloat16)
    wb.compile("""#include <hip/hip_fp16.h>
    #include <hip/hip_bf16.h>
    static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(short2) == 4);
    __global__ void k(float4* v, half2* h, __hip_bfloat16* b) {
      *v = 10 - *v * make_float4(1, 1, 2, 2) / 2;
      *h = __hfma2(*h, *h, __floats2half2_rn(1, 2));
      *b = __float2bfloat16(__bfloat162float(*b) + 0.5f);
    }""").launch(1, 1, [vector, halves, brain], backend=backend)
    assert (vector.tolist(), halves.tolist(), brain[0]) == ([9.5, 9, 7, 6], [3.25, 6], 3.5)


def test_a_whole_program_with_its_host_code():
    source = """#include <hip/hip_runtime.h>
    #include <cmath>
    template <int N> __global__ void k(float* x) { *x = std::exp(*x) + expf(N) + sqrt(*x); }
    int main() {
      float* x;
      if (hipMalloc(&x, 4) != hipSuccess) return std::exp(1.0);
      k<1><<<1, 64>>>(x);
      hipLaunchKernelGGL(k<2>, dim3(1), dim3(64), 0, 0, x);
    }"""
    assert len(wb.compile(source, name="k<2>").code.kernels) == 2


def test_a_source_may_define_hips_names_for_itself(backend):
    out = np.zeros((2, 4), np.float32)
    source = """typedef float float4 __attribute__((ext_vector_type(4)));
    __global__ void k(float4* out) { out[threadIdx.x].yw = 1; }"""
    wb.compile(source).launch(1, 2, [out], backend=backend)
    assert out.tolist() == [[0, 1, 0, 1]] * 2
    with pytest.raises(wb.CompileError, match=r"^kernel.hip:2:.*'oops'"):
        wb.compile(source.replace("threadIdx.x", "oops"))


def test_what_needs_the_device_library_is_an_error():
    with pytest.raises(wb.CompileError, match="erff"):
        wb.compile("__global__ void k(float* x) { *x = erff(*x); }")
