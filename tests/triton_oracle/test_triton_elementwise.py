import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

N = 512


def wide(*values):
    return [pytest.param(value, marks=pytest.mark.wide) for value in values]


@triton.jit
def integer_work(A, B, Out, divisor, N: tl.constexpr, BITS: tl.constexpr):
    at = tl.arange(0, N)
    a, b = tl.load(A + at), tl.load(B + at)
    shift = b & (BITS - 1)
    divisor = divisor.to(a.dtype)  # A scalar argument is signed.
    tl.store(Out + at, a // b)
    tl.store(Out + N + at, a % b)
    tl.store(Out + 2 * N + at, a * b + a - b)
    tl.store(Out + 3 * N + at, (a << shift) ^ (a >> shift))
    tl.store(Out + 4 * N + at, tl.where(a < b, a & ~b, a | b))
    tl.store(Out + 5 * N + at, tl.maximum(a, b) - tl.minimum(a, b))
    tl.store(Out + 6 * N + at, a // 7 + a // divisor)
    tl.store(Out + 7 * N + at, tl.load(A) // divisor + tl.load(A + 1) % divisor)


def truncating_divide(a, b):
    return (a - np.fmod(a, b)) // b


@pytest.mark.parametrize(
    "dtype", [np.int32, np.int64, *wide(np.uint32, np.uint64, np.int16, np.uint8)]
)
def test_integer_work(run, rng, dtype):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min + 1, limits.max, (2, N), dtype)
    b >>= rng.integers(0, limits.bits - 1, N).astype(dtype)
    b[b == 0] = 3
    seven, divisor, out = dtype(7), dtype(37), np.zeros((8, N), dtype)
    run(integer_work, (1,), a, b, out, divisor, N=N, BITS=limits.bits)
    shift = b & dtype(limits.bits - 1)
    expected = [
        truncating_divide(a, b),
        np.fmod(a, b),
        a * b + a - b,
        (a << shift) ^ (a >> shift),
        np.where(a < b, a & ~b, a | b),
        np.maximum(a, b) - np.minimum(a, b),
        truncating_divide(a, seven) + truncating_divide(a, divisor),
        np.full(N, truncating_divide(a[0], divisor) + np.fmod(a[1], divisor)),
    ]
    np.testing.assert_array_equal(out, expected)


@triton.jit
def collatz_steps(Start, Steps):
    value, steps = tl.load(Start + tl.program_id(0)), 0
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    tl.store(Steps + tl.program_id(0), steps)


def test_loops_that_depend_on_data(run):
    steps = np.full(4, -1, np.int32)
    run(collatz_steps, (4,), np.array([1, 27, 97, 670617279], np.int64), steps, num_warps=1)
    assert steps.tolist() == [0, 111, 118, 986]


@triton.jit
def convert(X, Y, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(Y + at, tl.load(X + at).to(Y.dtype.element_ty))


def float_type(name, target):
    if name.startswith("float8") and target == "gfx942":
        name = name.removesuffix("fn") + "fnuz"
    return np.dtype(getattr(ml_dtypes, name, name))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", *wide("float16", "float8_e5m2")])
def test_narrowing_rounds_to_nearest_even_and_widening_is_exact(run, target, rng, name):
    dtype = float_type(name, target)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    codes = rng.integers(0, np.iinfo(unsigned).max, N).astype(unsigned)
    with np.errstate(invalid="ignore"):
        low, high = (bits.view(dtype).astype(np.float64) for bits in (codes, codes + 1))
        between = low + (high - low) * rng.choice([0, 0.25, 0.5, 0.75], N)
    x = np.where(np.isfinite(between), between, 1).astype(np.float32)
    narrow, back = np.zeros(N, dtype), np.zeros(N, np.float32)
    run(convert, (1,), x, narrow, N=N)
    run(convert, (1,), narrow, back, N=N)
    np.testing.assert_array_equal(narrow.astype(np.float32), x.astype(dtype).astype(np.float32))
    np.testing.assert_array_equal(back, narrow.astype(np.float32))


@pytest.mark.parametrize(
    "names",
    [
        "float32-int32",
        "int64-float32",
        *wide("float32-int64", "int32-float16", "float64-float32", "float64-int64", "int8-float64"),
    ],
)
def test_conversions_between_integers_and_floats(run, rng, names):
    source, result = map(np.dtype, names.split("-"))
    bits = min(8 * source.itemsize, 8 * result.itemsize if result.kind == "i" else 64)
    largest = 15 if result == np.float16 else bits - 2
    x = (rng.uniform(-1, 1, N) * 2.0 ** rng.integers(0, largest, N)).astype(source)
    y = np.zeros(N, result)
    run(convert, (1,), x, y, N=N)
    np.testing.assert_array_equal(y, x.astype(result))


@triton.jit
def functions(X, Out, N: tl.constexpr):
    at = tl.arange(0, N)
    x = tl.load(X + at)
    tl.store(Out + at, tl.exp(x))
    tl.store(Out + N + at, tl.log(tl.abs(x)))
    tl.store(Out + 2 * N + at, tl.sqrt(tl.abs(x)))
    tl.store(Out + 3 * N + at, (x + 1) / (x * x + 3))
    tl.store(Out + 4 * N + at, tl.floor(x) + 2 * tl.ceil(x))
    tl.store(Out + 5 * N + at, tl.sin(x) + 2 * tl.cos(x))
    tl.store(Out + 6 * N + at, tl.erf(x))
    tl.store(Out + 7 * N + at, tl.clamp(x, -1.0, 2.0))


@pytest.mark.parametrize("dtype", [np.float32, *wide(np.float64)])
def test_math_functions(run, rng, dtype):
    given, out = rng.normal(0, 3, N).astype(dtype), np.zeros((8, N), dtype)
    run(functions, (1,), given, out, N=N)
    x = given.astype(np.float64)
    expected = [
        np.exp(x),
        np.log(abs(x)),
        np.sqrt(abs(x)),
        (x + 1) / (x * x + 3),
        np.floor(x) + 2 * np.ceil(x),
        np.sin(x) + 2 * np.cos(x),
        [math.erf(value) for value in x],
        x.clip(-1, 2),
    ]
    tolerance = 16 * np.finfo(dtype).eps
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance)


@triton.jit
def half_arithmetic(A, B, Out, N: tl.constexpr):
    at = tl.arange(0, N)
    a, b = tl.load(A + at), tl.load(B + at)
    tl.store(Out + at, a + b)
    tl.store(Out + N + at, a * b)
    tl.store(Out + 2 * N + at, tl.where(a > b, -a, tl.abs(b)))


@pytest.mark.parametrize("dtype", [np.float16, *wide(ml_dtypes.bfloat16)])
def test_sixteen_bit_arithmetic(run, rng, dtype):
    a, b = rng.normal(0, 4, (2, N)).astype(dtype)
    out = np.zeros((3, N), dtype)
    run(half_arithmetic, (1,), a, b, out, N=N, num_warps=1)
    expected = np.array([a + b, a * b, np.where(a > b, -a, abs(b))])
    np.testing.assert_array_equal(out.astype(np.float32), expected.astype(np.float32))
