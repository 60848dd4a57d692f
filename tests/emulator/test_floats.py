"""Floating-point instructions against NumPy and ml_dtypes, bit for bit where IEEE says how."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from assembly import LANES, UNTOUCHED, evaluate_each
from ml_dtypes import (
    bfloat16,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
)

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
f16, f32, f64 = np.float16, np.float32, np.float64
RANDOM = np.random.default_rng(1)
EDGES = [0.0, -0.0, 1.0, -2.5, 1e-40, 65520.0, np.inf, np.nan]
A, B, C = (RANDOM.standard_normal((3, LANES)) * 2.0 ** RANDOM.integers(-20, 20, (3, LANES))).astype(
    f32
)
A[:512], B[:512], C[:512] = np.array(list(itertools.product(EDGES, repeat=3)), f32).T
# Pairs of halves, with no signalling NaN.
with np.errstate(over="ignore"):
    X, Y, Z = (np.stack([v, np.roll(v, 100)], 1).astype(f16) for v in (A, B, C))
INPUTS = [v.view(np.uint32).ravel() for v in (A, B, C, A, X, Y, Z)]
KEPT = np.full(LANES, UNTOUCHED, np.uint32).view(f16).reshape(-1, 2)
ZERO = np.zeros(LANES, f16)


def pair(low, high):
    return np.stack([low, high], 1)


def fused(a, b, c, dtype=f32):
    """The float64 sum, nudged toward the exact one so that it rounds only once."""
    rough = a.astype(f64) * b + c
    for n in zip(*np.nonzero(np.isfinite(rough)), strict=True):
        exact = Fraction(float(a[n])) * Fraction(float(b[n])) + Fraction(float(c[n]))
        if exact != rough[n] and not rough[n].view(np.uint64) & 1:
            rough[n] = np.nextafter(rough[n], np.inf if exact > rough[n] else -np.inf)
    return rough.astype(dtype)


def toward_zero(x):
    nearest = x.astype(f16)
    return np.where(np.abs(nearest.astype(f32)) > np.abs(x), np.nextafter(nearest, f16(0)), nearest)


def integer(x, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.nan_to_num(np.trunc(x.astype(f64))), limits.min, limits.max).astype(dtype)


def larger(a, b):
    """A number beats a NaN, and +0 beats -0."""
    return np.where((a == 0) & (b == 0), a + b, np.fmax(a, b))


def exact_cases(target):
    """A, B, C and A again are in v2 to v5, and X, Y and Z in v6 to v8."""
    is_gfx9 = target != "gfx1250"
    num, upper = ("", ZERO) if is_gfx9 else ("_num", KEPT[:, 1])
    cases = {
        "v_add_f32 v40, -v2, |v3|": -A + np.abs(B),
        "v_subrev_f32 v40, v2, v3": B - A,
        "v_mul_f32 v40, 0.5, v3": f32(0.5) * B,
        "v_mul_f32 v40, 0x3fb8aa3b, v3": f32(np.log2(np.e)) * B,
        "v_add_f32 v40, v2, v3 clamp": np.where(A + B > 0, np.minimum(A + B, 1), 0).astype(f32),
        "v_fma_f32 v40, v2, v3, -v4": fused(A, B, -C),
        "v_mov_b32 v40, v4; v_fmac_f32 v40, v2, v3": fused(A, B, C),
        "v_fmamk_f32 v40, v2, 0x40400000, v4": fused(A, np.full(LANES, 3.0), C),
        f"v_max{num}_f32 v40, v2, v3": larger(A, B),
        f"v_min3{num}_f32 v40, v2, v3, v4": -larger(larger(-A, -B), -C),
        "v_floor_f32 v40, v2": np.floor(A),
        "v_rndne_f32 v40, v2": np.rint(A),
        "v_ldexp_f32 v40, v2, -16": np.ldexp(A, -16),
        "v_frexp_mant_f32 v40, v2": np.frexp(A)[0],
        "v_cvt_i32_f32 v40, v2": integer(A, np.int32),
        "v_cvt_u32_f32 v40, v2": integer(A, np.uint32),
        "v_cvt_f32_i32 v40, v2": A.view(np.int32).astype(f32),
        "v_cvt_f32_ubyte2 v40, v2": (A.view(np.uint32) >> 16 & 255).astype(f32),
        "v_cvt_pkrtz_f16_f32 v40, v2, v3": pair(toward_zero(A), toward_zero(B)),
        "v_pk_mul_f32 v[40:41], v[2:3], v[4:5]": pair(A * C, B * A),
        "v_pk_add_f32 v[40:41], v[2:3], v[4:5] op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[0,1]": pair(
            B + C, A - C
        ),
        "v_pk_fma_f16 v40, v6, v7, v8 neg_lo:[1,0,0]": fused(X * f16([-1, 1]), Y, Z, f16),
        "v_pk_add_f16 v40, v6, 1.0 op_sel_hi:[1,0]": X + f16(1),
        "v_fma_mix_f32 v40, v6, v3, v8 op_sel:[1,0,0] op_sel_hi:[1,0,1]": fused(
            X[:, 1], B, Z[:, 0]
        ),
        "v_cvt_f64_f32 v[10:11], v2; v_fma_f64 v[40:41], v[10:11], v[10:11], 0": A.astype(f64) ** 2,
        "v_cmp_nge_f32 v2, v3; v_cndmask_b32_e64 v40, 0, 1, VCC": (~(A >= B)).astype(np.uint32),
        "v_cmp_class_f32_e64 VCC, v2, 0x24; v_cndmask_b32_e64 v40, 0, 1, VCC": (
            np.signbit(A) & ((A == 0) | np.isinf(A))
        ).astype(np.uint32),
    }
    if is_gfx9:
        cases |= {
            "v_cvt_f16_f32 v40, v2": pair(A.astype(f16), upper),
            "v_mul_f16 v40, v6, v7": pair(X[:, 0] * Y[:, 0], upper),
            "v_fma_f16 v40, v6, v7, v8 op_sel:[1,1,1,1]": pair(
                KEPT[:, 0], fused(X, Y, Z, f16)[:, 1]
            ),
            "v_cvt_f32_f16_sdwa v40, v6 src0_sel:WORD_1": X[:, 1].astype(f32),
        }
    if target != "gfx942":
        cases |= {
            "v_cvt_pk_bf16_f32 v40, v2, v3": pair(A, B).astype(bfloat16),
            "v_cvt_pk_f16_f32 v40, v2, v3": pair(A, B).astype(f16),
            "v_maximum3_f32 v40, v2, v3, v3": np.where(
                np.isnan(A + 0) | np.isnan(B), np.nan, larger(A, B)
            ).astype(f32),
        }
    vcc = "vcc" if is_gfx9 else "vcc_lo"
    return {
        text.replace("VCC", vcc).replace("nge_f32 ", f"nge_f32 {vcc}, "): wanted
        for text, wanted in cases.items()
    }


def same_bits(dwords, wanted):
    """`dwords` is [register, lane]. Any NaN stands for any other."""
    wanted = np.ascontiguousarray(wanted).reshape(LANES, -1)
    found = np.ascontiguousarray(dwords.T).view(wanted.dtype)[:, : wanted.shape[1]]
    bits = f"u{wanted.itemsize}"
    return (found.view(bits) == wanted.view(bits)) | ((found != found) & (wanted != wanted))


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
def test_exact(target, simd):
    cases = exact_cases(target)
    results = evaluate_each(cases, INPUTS, target)
    agreed = {
        text: same_bits(found, cases[text]) for text, found in zip(cases, results, strict=True)
    }
    lanes = {text: int(np.argmin(same.all(1))) for text, same in agreed.items() if not same.all()}
    assert not {text: (A[n], B[n], C[n]) for text, n in lanes.items()}


def test_transcendentals_are_within_one_unit(simd):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-126, 127, 512), 2.0 ** rng.uniform(-20, 6, 512)]).astype(f32)
    wide = x.astype(f64)
    cases = {
        "v_exp_f32 v40, v2": np.exp2(wide),
        "v_log_f32 v40, |v2|": np.log2(np.abs(wide)),
        "v_rcp_f32 v40, v2": 1 / wide,
        "v_rsq_f32 v40, |v2|": np.abs(wide) ** -0.5,
        "v_sqrt_f32 v40, |v2|": np.abs(wide) ** 0.5,
    }
    for wanted, found in zip(
        cases.values(), evaluate_each(cases, [x.view(np.uint32)]), strict=True
    ):
        np.testing.assert_array_max_ulp(found[0].view(f32), wanted.astype(f32), 1)


def test_the_exponential_has_no_subnormals():
    x = np.resize(f32([-np.inf, -127, -126, 0, 128, np.inf, np.nan, 1e-40]), LANES)
    found = evaluate_each(["v_exp_f32 v40, v2"], [x.view(np.uint32)])[0, 0].view(f32)
    np.testing.assert_array_equal(found[:8], f32([0, 0, 2.0**-126, 1, np.inf, np.inf, np.nan, 1]))


@pytest.mark.parametrize(
    ("target", "name", "dtype"),
    [
        ("gfx942", "fp8", float8_e4m3fnuz),
        ("gfx942", "bf8", float8_e5m2fnuz),
        ("gfx950", "fp8", float8_e4m3fn),
        ("gfx950", "bf8", float8_e5m2),
        ("gfx1250", "fp8", float8_e4m3fn),
    ],
)
def test_every_8_bit_code_and_every_tie(target, name, dtype, simd):
    codes = np.resize(np.arange(256, dtype=np.uint32), LANES)
    values = codes.astype(np.uint8).view(dtype).astype(f32)
    ties = ((values.astype(f64) + np.roll(values, 1)) / 2).astype(f32)
    trials = np.concatenate([values[:256], ties[:256], np.nextafter(ties[:256], f32(0)), A[-256:]])
    snippets = [f"v_cvt_f32_{name} v40, v2", f"v_cvt_pk_{name}_f32 v40, v3, v3 op_sel:[0,0,1]"]
    widened, narrowed = evaluate_each(snippets, [codes, trials.view(np.uint32)], target)
    assert same_bits(widened, values).all()
    assert (narrowed[0] & 0xFFFF == UNTOUCHED & 0xFFFF).all()
    assert same_bits(narrowed >> 16, pair(trials, trials).astype(dtype)).all()


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize(("name", "dtype"), [("float", f32), ("double", f64)])
def test_the_compilers_division_and_root_are_ieee(target, name, dtype):
    limits = np.finfo(dtype)
    rng = np.random.default_rng(0)
    exponents = rng.integers(limits.minexp - limits.nmant, limits.maxexp + 1, (2, 512 * LANES))
    a, b = np.ldexp(rng.uniform(-1, 1, exponents.shape), exponents).astype(dtype)
    a[:LANES], b[:LANES] = A, B
    source = f"""__global__ void k({name}* a, {name}* b) {{
      const int i = blockIdx.x * 256 + threadIdx.x;
      const {name} x = a[i], y = b[i];
      a[i] = x / y, b[i] = __builtin_elementwise_sqrt(y);
    }}"""
    quotient, root = a.copy(), b.copy()
    wb.compile(source, target).launch(len(a) // 256, 256, [quotient, root], backend="emulator")
    np.testing.assert_array_equal(quotient, a / b)
    np.testing.assert_array_equal(root, np.sqrt(b))
