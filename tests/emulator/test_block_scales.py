"""Block-scaled fp8, fp6 and fp4, by the CDNA4 guide's 7.2.1 and CDNA5's 7.6.3 and 7.12.6."""

import ml_dtypes
import numpy as np
import pytest
from assembly import evaluate, launch

import workbench as wb

FORMATS = {
    "FP8": ml_dtypes.float8_e4m3fn,
    "BF8": ml_dtypes.float8_e5m2,
    "FP6": ml_dtypes.float6_e2m3fn,
    "BF6": ml_dtypes.float6_e3m2fn,
    "FP4": ml_dtypes.float4_e2m1fn,
}
SPARE = np.uint32(0)


def packed(codes, bits):
    """[lane, element] as rows of dwords."""
    digits = np.unpackbits(codes[..., None], axis=-1, count=bits, bitorder="little")
    return list(np.packbits(digits.reshape(len(codes), -1), 1, "little").view(np.uint32).T)


def wmma_factor(matrix, name):
    """[row, k] in 16 registers, and how many of them it takes."""
    bits = ml_dtypes.finfo(FORMATS[name]).bits
    run = 16 if bits == 8 else 32
    codes = matrix.astype(FORMATS[name]).view(np.uint8).reshape(16, -1, 2, run)
    rows = packed(codes.transpose(2, 0, 1, 3).reshape(32, 64), bits)
    return rows + [SPARE] * (16 - len(rows)), len(rows)


def random_scales(rng, name, shape):
    """Codes and their values."""
    if name == "E8":
        codes = rng.integers(126, 129, shape)
        return codes, 2.0 ** (codes - 127)
    exponent, mantissa = rng.integers(-1, 2, shape), rng.choice([0, 4], shape)
    bias = 15 if name == "E5M3" else 7
    return (exponent + bias) * 8 + mantissa, (1 + mantissa / 8) * 2.0**exponent


@pytest.mark.wide(share=0.25)
@pytest.mark.parametrize("block", [32, 16])
@pytest.mark.parametrize(
    "sides",
    [
        "FP8:E8 BF8:E8",
        "BF8:E8 FP6:E8",
        "FP6:E8 FP4:E4M3",
        "FP4:E5M3 BF6:E8",
        "FP4:E4M3 FP4:E4M3",
        "FP4:E8 FP8:E8",
    ],
)
def test_scaled_wmma(simd, sides, block):
    rng = np.random.default_rng(list(sides.encode()))
    factors, scale_rows, counts, values, modifiers = [], [], [], [], [""] * 3
    for side, choice in zip("ab", sides.split(), strict=True):
        name, scale_name = choice.split(":")
        matrix, half = rng.integers(-4, 5, (16, 128)), rng.integers(2)
        codes, scales = random_scales(rng, scale_name, (32, 8))
        rows, count = wmma_factor(matrix, name)
        factors += rows
        counts.append(count)
        scale_rows += packed(codes.astype(np.uint8), 8)
        values.append(matrix * scales[16 * half :][:16].repeat(block, 1)[:, :128])
        modifiers[0] += f" matrix_{side}_fmt:MATRIX_FMT_{name}"
        modifiers[1] += f" matrix_{side}_scale:MATRIX_SCALE_ROW{half}"
        modifiers[2] += f" matrix_{side}_scale_fmt:MATRIX_SCALE_FMT_{scale_name}"
    if block == 32:
        kind, scale_operands = "scale", "v34, v36"
    else:
        kind, scale_operands = "scale16", "v[34:35], v[36:37]"
    body = (
        f"v_wmma_{kind}_f32_16x16x128_f8f6f4 v[40:47], v[2:{1 + counts[0]}], "
        f"v[18:{17 + counts[1]}], 1.0, {scale_operands}{''.join(modifiers)}"
    )
    found = evaluate(body, [SPARE, *factors, *scale_rows], 8, "gfx1250").view(np.float32)
    product = found.reshape(8, 2, 16).transpose(1, 0, 2).reshape(16, 16)
    np.testing.assert_array_equal(product, values[0] @ values[1].T + 1)


MFMA = "v_mfma_scale_f32_16x16x128_f8f6f4 v[40:43], v[2:9], v[2:9], 0"
WMMA = "v_wmma_scale_f32_16x16x128_f8f6f4 v[40:47], v[2:17], v[2:17], 0"
# As words, since LLVM 22 does not assemble constant scales.
MFMA_BY_1_AND_4 = f".long 0xd3ac0000, {242 | 246 << 9}, 0xd3ad0828, {258 | 258 << 9 | 128 << 18}"
FOURS = "; ".join(f"v_mov_b32 v{n}, 0x48484848" for n in range(2, 18))


@pytest.mark.parametrize(
    ("target", "instruction", "factor"),
    [
        ("gfx950", MFMA_BY_1_AND_4, 4),
        ("gfx950", f"{MFMA}, v20, v21 op_sel:[1,0,0] op_sel_hi:[1,0,0]", 2.0**-3),
        ("gfx950", f"{MFMA}, v20, v20 op_sel_hi:[0,0,0]", 2.0**-4),
        ("gfx950", f"{MFMA}, v23, v22 op_sel_hi:[0,0,0]", 2),
        ("gfx1250", f"{WMMA}, 0, 0", 1),
        ("gfx1250", f"{WMMA}, s4, 0", 2.0**-2),
        ("gfx1250", f"{WMMA}, v23, v22", 2),
        ("gfx1250", f"{WMMA}, 0, v24", np.nan),
        ("gfx1250", WMMA.replace("_scale", ""), 1),
    ],
)
def test_kinds_of_scale_operand(target, instruction, factor):
    scales = [0x7C7F807D, 0x7F, 0x01010101, 0xFEFEFEFE, 0xFFFFFFFF]
    setup = "; ".join(f"v_mov_b32 v{20 + n}, {scale}" for n, scale in enumerate(scales))
    body = f"{FOURS}; {setup}; s_mov_b32 s4, {scales[0]}; {instruction}"
    found = evaluate(body, outputs=4, target=target).view(np.float32)
    np.testing.assert_array_equal(found, np.full_like(found, 128 * 16 * factor))


@pytest.mark.parametrize(
    ("target", "unwritten_lane", "storing_lane", "modifiers", "reported"),
    [
        ("gfx950", 19, 3, "op_sel_hi:[0,0,0]", True),
        ("gfx950", 19, 4, "op_sel_hi:[0,0,0]", False),
        ("gfx1250", 3, 3, "", True),
        ("gfx1250", 19, 3, "", False),
        ("gfx1250", 19, 3, "matrix_b_scale:MATRIX_SCALE_ROW1", True),
    ],
)
def test_an_unwritten_scale_spoils_its_column(
    target, unwritten_lane, storing_lane, modifiers, reported
):
    only, read, wait, product, pause, store = {
        "gfx950": ("s_mov_b64 exec,", "ds_read_b32", "s_waitcnt 0", MFMA, "s_nop 15", "dword"),
        "gfx1250": ("s_mov_b32 exec_lo,", "ds_load_b32", "s_wait_idle", WMMA, "v_nop", "b32"),
    }[target]
    body = f"""
        {FOURS}; v_mov_b32 v20, 0; v_mov_b32 v21, 0
        {only} {1 << unwritten_lane}; {read} v21, v20; {only} -1; {wait}; {pause}
        {product}, v20, v21 {modifiers}; {pause}
        {only} {1 << storing_lane}; global_store_{store} v20, v40, s[0:1]"""
    assert list(launch(body, target, lds=64).findings.kind) == ["lds_uninitialized"] * reported


@pytest.mark.wide(share=0.3)
@pytest.mark.parametrize(
    ("name", "choice", "first_lane", "bytes_by_half"),
    [
        ("fp4", 0, 0, (0, 1)),
        ("fp4", 1, 16, (0, 1)),
        ("fp4", 2, 0, (2, 3)),
        ("fp4", 4, 0, (0, 2)),
        ("fp4", 7, 16, (1, 3)),
        ("fp8", 0, 0, (0, 0)),
        ("fp8", 3, 16, (2, 2)),
        ("bf8", 4, 0, (1, 1)),
        ("bf8", 6, 0, (3, 3)),
        ("fp8", 8, 0, (0, 1)),
    ],
)
def test_conversions_take_scales_from_other_lanes(name, choice, first_lane, bytes_by_half):
    rng = np.random.default_rng(choice)
    values, (codes, scales) = rng.integers(-4, 5, (32, 8)), random_scales(rng, "E8", (32, 4))
    rows = packed(values.astype(FORMATS[name.upper()]).view(np.uint8), int(name[-1]))
    source = "v2" if name == "fp4" else "v[2:3]"
    body = f"v_cvt_scale_pk8_f32_{name} v[40:47], {source}, v1 scale_sel:{choice}"
    found = evaluate(body, [*packed(codes.astype(np.uint8), 8), *rows], 8, "gfx1250")
    lane = np.arange(32)
    chosen = scales[first_lane + lane % 16, np.repeat(bytes_by_half, 16)]
    np.testing.assert_array_equal(found.view(np.float32), values.T * chosen)


def test_a_selection_that_the_guide_leaves_unclear_is_refused():
    with pytest.raises(wb.WorkbenchError, match="lacks scale_sel:9"):
        evaluate("v_cvt_scale_pk8_f32_fp8 v[40:47], v[2:3], v1 scale_sel:9", target="gfx1250")
