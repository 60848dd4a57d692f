import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

M, N, K = 144, 176, 272


@triton.jit
def gemm(A, B, C, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, BT: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), C.dtype.element_ty)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        a_inside = (rows[:, None] < m) & (depth[None, :] < k)
        b_inside = (depth[:, None] < k) & (columns[None, :] < n)
        if BT:
            b_offsets = depth[:, None] + columns[None, :] * k
        else:
            b_offsets = depth[:, None] * n + columns[None, :]
        a = tl.load(A + rows[:, None] * k + depth[None, :], mask=a_inside, other=0.0)
        b = tl.load(B + b_offsets, mask=b_inside, other=0.0)
        acc = tl.dot(a, b, acc, out_dtype=C.dtype.element_ty)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(C + rows[:, None] * n + columns[None, :], acc, mask=inside)


def element_type(name, target):
    if name == "e4m3":
        return ml_dtypes.float8_e4m3fnuz if target == "gfx942" else ml_dtypes.float8_e4m3fn
    if name == "e5m2":
        return ml_dtypes.float8_e5m2fnuz if target == "gfx942" else ml_dtypes.float8_e5m2
    return {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32, "i8": np.int8}[name]


def operands(rng, dtype):
    """Small integers, so that every summation order gives the same bits."""
    return rng.integers(-7, 8, (M, K)).astype(dtype), rng.integers(-7, 8, (K, N)).astype(dtype)


def case(element, tile, warps, mfma, transposed, wide=True):
    name = f"{element}-{'x'.join(map(str, tile))}-{warps}w-mfma{mfma}{'-bt' * transposed}"
    marks = [pytest.mark.wide] * wide
    return pytest.param(element, tile, warps, mfma, transposed, id=name, marks=marks)


@pytest.mark.parametrize(
    ("element", "tile", "warps", "mfma", "transposed"),
    [
        case("fp16", (64, 64, 32), 4, 32, False, wide=False),
        case("bf16", (32, 64, 64), 2, 16, True, wide=False),
        case("e4m3", (64, 64, 64), 4, 32, False, wide=False),
        case("i8", (32, 32, 64), 4, 16, True, wide=False),
        case("bf16", (128, 128, 64), 8, 32, False),
        case("fp16", (16, 16, 16), 1, 16, False),
        case("fp16", (128, 64, 64), 4, 16, True),
        case("e4m3", (32, 32, 128), 2, 16, True),
        case("e4m3", (32, 32, 32), 1, 16, False),
        case("e5m2", (64, 64, 32), 4, 32, True),
        case("i8", (64, 64, 64), 4, 32, False),
        case("fp32", (32, 32, 16), 4, 16, False),
        case("fp32", (64, 64, 16), 4, 32, True),
    ],
)
def test_gemm(run, target, rng, element, tile, warps, mfma, transposed):
    a, b = operands(rng, element_type(element, target))
    c = np.full((M, N), 99, np.int32 if element == "i8" else np.float32)
    bm, bn, bk = tile
    run(
        gemm, (triton.cdiv(M, bm), triton.cdiv(N, bn)),
        a, b.T.copy() if transposed else b, c, np.int32(M), np.int32(N), np.int32(K),
        BM=bm, BN=bn, BK=bk, BT=transposed, num_warps=warps, matrix_instr_nonkdim=mfma,
    )  # fmt: skip
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@triton.jit
def descriptor_gemm(A, B, C, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    a_boxes = tl.make_tensor_descriptor(A, [m, k], [k, 1], [BM, BK])
    b_boxes = tl.make_tensor_descriptor(B, [k, n], [n, 1], [BK, BN])
    c_boxes = tl.make_tensor_descriptor(C, [m, n], [n, 1], [BM, BN])
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        acc = tl.dot(a_boxes.load([row, start]), b_boxes.load([start, column]), acc)
    c_boxes.store([row, column], acc)


@pytest.mark.parametrize("target", ["gfx1250"])
@pytest.mark.parametrize("element", ["fp16", pytest.param("e4m3", marks=pytest.mark.wide)])
def test_gemm_through_tensor_descriptors(run, target, rng, element):
    a, b = operands(rng, element_type(element, target))
    c = np.full((M, N), 99, np.float32)
    sizes = np.int32(M), np.int32(N), np.int32(K)
    kernel = run(descriptor_gemm, (3, 3), a, b, c, *sizes, BM=64, BN=64, BK=64)
    assert "tensor_load_to_lds" in kernel.assembly
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))
