"""The stand-in HIP headers, by running kernels that use them."""

import math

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


SPECIAL = [0, -0.0, 1, -1, 2, -3, 10, 0.5, 1e-40, 1e-30, 88, -104, 1e5, np.inf, -np.inf, np.nan]
UNARY = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh"]
MATHS = {f"{name}(x)": getattr(np, name) for name in [*UNARY, "cosh", "tanh", "sqrt", "floor"]} | {
    "rsqrt(x)": lambda x: 1 / np.sqrt(x),
    "sincos(x, &s, &c), s": np.sin,
    "sincos(x, &s, &c), c": np.cos,
    "std::pow(x, T(0.75))": lambda x: x**0.75,
    "max(x, T(1)) + min(-1, 2u) + std::abs(-2) * sqrt(4)": lambda x: np.fmax(x, 1) + 6,
    "pow(x, 3)": lambda x: x * x * x,
    "pow(x, T(-3))": lambda x: 1 / (x * x * x),
    "pow(T(1.25), x)": lambda x: 1.25**x,
    "fmod(x, T(0.75))": lambda x: np.fmod(x, 0.75),
}


def evaluate(calls, x, backend):
    out = np.zeros((len(calls), x.size), x.dtype)
    rows = "".join(f"out[{row}][threadIdx.x] = ({call});" for row, call in enumerate(calls))
    kind = "float" if x.dtype == np.float32 else "double"
    rows = rows.replace("sincos", "sincosf") if kind == "float" else rows
    source = f"""using T = {kind};
    __global__ void k(T (*out)[{x.size}], T* in) {{ T x = in[threadIdx.x], s, c; {rows} }}"""
    wb.compile(f"#include <cmath>\n{source}").launch(1, x.size, [out, x], backend=backend)
    return dict(zip(calls, out, strict=True))


def spread(dtype):
    sizes = np.concatenate([np.geomspace(1e-6, 80, 500), np.linspace(0.01, 7, 500)])
    return np.concatenate([sizes * (-1) ** np.arange(1000), SPECIAL]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_maths_to_a_few_units_in_the_last_place(backend, dtype):
    x, limits = spread(dtype), np.finfo(dtype)
    for call, found in evaluate(MATHS, x, backend).items():
        with np.errstate(all="ignore"):
            exact = MATHS[call](x.astype(np.longdouble)).astype(dtype)
        units = 512 if "pow" in call and dtype == np.float64 else 4
        np.testing.assert_allclose(found, exact, units * limits.eps, limits.tiny, err_msg=call)


def test_maths_of_single_precision_alone(backend):
    x = spread(np.float32)[:-4]
    exact = {"erff(x)": np.vectorize(math.erf), "__sinf(x)": np.sin, "__cosf(x)": np.cos}
    for call, found in evaluate(exact, x, backend).items():
        limits = {"rtol": 5e-7, "atol": 1e-44 if "erf" in call else 2e-5}
        np.testing.assert_allclose(found, exact[call](x.astype(float)), **limits, err_msg=call)


def test_integer_intrinsics_and_counting_barriers(backend):
    out = np.zeros(11, np.uint32)
    wb.compile("""__global__ void k(unsigned* out, int five) {
      int thirds = __syncthreads_count(threadIdx.x % 3 == 0);
      int votes = __syncthreads_or(threadIdx.x == 99) + 2 * __syncthreads_and(threadIdx.x < 127);
      atomicInc(out, 99), atomicDec(out + 1, 99);
      if (threadIdx.x < 127) return;
      out[2] = thirds, out[3] = votes;
      out[4] = __byte_perm(0x33221100, 0x77665544, 0x7200 + five);
      out[5] = __mul24(0x1fffffe, five), out[6] = __mulhi(1 << 30, -4 * five);
      out[7] = __clz(five - 5) + __clzll(five), out[8] = __float2int_rn(five / 2.0f);
      out[9] = __bitextract_u32(0xabcd, five - 1, 8), out[10] = __float_as_uint(five);
    }""").launch(1, 128, [out, np.int32(5)], backend=backend)
    expected = [28, 72, 43, 1, 0x77220055, -10, -5, 93, 2, 0xBC, 0x40A00000]
    assert out.view(np.int32).tolist() == expected


@pytest.mark.parametrize(
    ("target", "name", "dtype"),
    [
        ("gfx950", "e4m3", ml_dtypes.float8_e4m3fn),
        ("gfx950", "e5m2", ml_dtypes.float8_e5m2),
        ("gfx942", "e4m3_fnuz", ml_dtypes.float8_e4m3fnuz),
    ],
)
def test_eight_bit_floats_saturate(target, name, dtype):
    x, narrow = np.float32([0.3, -17, 239, 1e9, -1e9, np.nan]), np.zeros(6, dtype)
    largest = float(ml_dtypes.finfo(dtype).max)
    expected = x.clip(-largest, largest).astype(dtype).astype(np.float32)
    source = f"""#include <hip/hip_fp8.h>
    __global__ void k(float* x, __hip_fp8_{name}* y) {{
      x[threadIdx.x] = y[threadIdx.x] = x[threadIdx.x];
    }}"""
    wb.compile(source, target).launch(1, 6, [x, narrow], backend="emulator")
    np.testing.assert_array_equal([x, narrow.astype(np.float32)], [expected, expected])


@pytest.mark.parametrize(
    "flags",
    ["-mcode-object-version=4 -std=c++17", "-nostdlibinc -nostdinc++", "--hip-version=7.0.0"],
)
def test_an_older_format_a_machine_with_no_c_library_and_one_with_rocm(backend, flags):
    out = np.zeros(2, np.float32)
    source = """#include <hip/hip_runtime.h>
    #if __has_include(<new>)
    #include <math.h>
    #include <new>
    #endif
    __global__ void k(float* x) { assert(x); x[0] = gridDim.y; new (x + 1) float(cosf(0)); }"""
    wb.compile(source, flags=flags).launch((2, 3), 64, [out], backend=backend)
    assert out.tolist() == [3, 1]


def test_vector_and_sixteen_bit_types(backend):
    vector, halves = np.float32([1, 2, 3, 4]), np.float16([1.5, 2])
    brain = np.array([3], ml_dtypes.bfloat16)
    wb.compile("""#include <hip/hip_fp16.h>
    #include <hip/hip_bf16.h>
    static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(short2) == 4);
    __global__ void k(float4* v, half2* h, __hip_bfloat16* b) {
      *v = 10 - *v * make_float4(1, 1, 2, 2) / 2;
      *h = __hfma2(*h, *h, __floats2half2_rn(1, 2));
      *b = __hmax(__hneg(*b), __float2bfloat16(__bfloat162float(*b) + 0.5f));
    }""").launch(1, 1, [vector, halves, brain], backend=backend)
    assert (vector.tolist(), halves.tolist(), brain[0]) == ([9.5, 9, 7, 6], [3.25, 6], 3.5)


def test_a_whole_program_with_its_host_code():
    source = """#include <hip/hip_runtime.h>
    template <int N> __global__ void k(float* x) { *x = std::exp(*x) + expf(N) + sqrt(*x); }
    int main() {
      float* x;
      if (hipMalloc(&x, 4) != hipSuccess) return std::exp(1.0);
      hipDeviceProp_t device;
      hipGetDeviceProperties(&device, 0);
      printf("%s", device.gcnArchName);
      k<1><<<1, device.warpSize, 0, hipStreamDefault>>>(x);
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
    with pytest.raises(wb.CompileError, match="j0f"):
        wb.compile("__global__ void k(float* x) { *x = j0f(*x); }")


def test_a_line_of_the_maths_headers_is_charged_to_its_caller():
    isa = wb.compile("__global__ void k(float* x) {\n *x = tanhf(*x);\n}").isa
    assert set(isa.file.dropna()) == {"kernel.hip"}
