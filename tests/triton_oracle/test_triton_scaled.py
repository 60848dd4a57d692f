import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

TYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}
K = 512


@triton.jit
def scaled_gemm(
    A, B, C, ScalesA, ScalesB, K: tl.constexpr, SIZE: tl.constexpr, BK: tl.constexpr,
    BLOCK: tl.constexpr, TYPE_A: tl.constexpr, TYPE_B: tl.constexpr,
):  # fmt: skip
    PER_A: tl.constexpr = 2 if TYPE_A == "e2m1" else 1
    PER_B: tl.constexpr = 2 if TYPE_B == "e2m1" else 1
    index = tl.arange(0, SIZE)
    acc = tl.zeros((SIZE, SIZE), tl.float32)
    for start in range(0, K, BK):
        a = tl.load(A + (index[:, None] * K + start) // PER_A + tl.arange(0, BK // PER_A)[None, :])
        b = tl.load(B + (index[None, :] * K + start) // PER_B + tl.arange(0, BK // PER_B)[:, None])
        blocks = (index[:, None] * K + start) // BLOCK + tl.arange(0, BK // BLOCK)[None, :]
        scales_a = None if ScalesA is None else tl.load(ScalesA + blocks)
        acc = tl.dot_scaled(a, scales_a, TYPE_A, b, tl.load(ScalesB + blocks), TYPE_B, acc)
    tl.store(C + index[:, None] * SIZE + index[None, :], acc)


def factor(rng, name, size, block):
    """Its stored form, its scales and its values, which are small so that every sum is exact."""
    values = rng.integers(-4, 5, (size, K))
    stored = values.astype(TYPES[name])
    if stored.itemsize == 2:
        return stored, None, values
    codes = stored.view(np.uint8)
    if name == "e2m1":
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    if block == 32:
        scales = rng.choice([0.5, 1, 2, 4], (size, K // block)).astype(ml_dtypes.float8_e8m0fnu)
    else:
        scales = rng.choice([0.5, 0.75, 1.5, 2], (size, K // block)).astype(TYPES["e4m3"])
    values = values * scales.astype(float).repeat(block, 1)
    return codes, scales.view(np.uint8) if block == 32 else scales, values


def check(run, rng, types, size, depth, warps, block=32, **options):
    (a, scales_a, left), (b, scales_b, right) = (factor(rng, name, size, block) for name in types)
    c = np.full((size, size), 99, np.float32)
    kernel = run(
        scaled_gemm, (1,), a, b, c, scales_a, scales_b, K, size, depth, block, *types,
        num_warps=warps, **options,
    )  # fmt: skip
    np.testing.assert_array_equal(c, left @ right.T)
    return kernel


@pytest.mark.wide(share=0.1)
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
@pytest.mark.parametrize(("size", "depth", "warps", "mfma"), [(32, 128, 2, 16), (64, 256, 4, 32)])
@pytest.mark.parametrize(
    "types", ["e4m3 e4m3", "e2m1 e2m1", "e5m2 e2m1", "e2m1 e4m3", "bf16 e2m1", "fp16 e4m3"]
)
def test_microscaled_gemm(run, target, rng, types, size, depth, warps, mfma):
    options = {"matrix_instr_nonkdim": mfma}
    if (target, types, size) == ("gfx1250", "fp16 e4m3", 32):
        options["expected"] = "LLVM counts the asynchronous copies"
    kernel = check(run, rng, types.split(), size, depth, warps, **options)
    assert ("_f8f6f4" in kernel.assembly) == (target != "gfx942" and "16" not in types)


@pytest.mark.parametrize("target", ["gfx1250"])
def test_fp4_with_fp8_scales_for_each_16(run, target, rng):
    assert "v_wmma_scale16" in check(run, rng, ["e2m1"] * 2, 32, 128, 2, block=16).assembly


@pytest.mark.parametrize(
    ("target", "sign"),
    [
        pytest.param("gfx942", "0xff80", id="a negative buffer offset"),
        pytest.param("gfx1250", "depctr_va_vdst(0)", id="a wait for padding"),
    ],
)
def test_one_wave_that_scales_by_conversion(run, target, rng, sign):
    assert sign in check(run, rng, ["fp16", "e4m3"], 16, 128, 1).assembly
