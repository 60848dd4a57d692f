"""Integer instructions against Python's own integers, on edge values and random ones."""

import itertools

import numpy as np
import pytest
from assembly import LANES, UNTOUCHED, WAVE, evaluate_each

EDGES = [0, 1, 31, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
INPUTS = np.random.default_rng(0).integers(2**32, size=(4, LANES), dtype=np.uint32)
INPUTS[:3, :512] = np.array(list(itertools.product(EDGES, repeat=3)), np.uint32).T
ROWS = INPUTS.T.tolist()


def field(x, first, bits):
    return x >> first & (1 << bits) - 1


def signed(x, bits=32, first=0):
    return field(x, first, bits) - (field(x, first + bits - 1, 1) << bits if bits else 0)


def clamp(x, low, high):
    return max(low, min(high, x))


def halves(function, *values, read=field):
    low, high = (function(*(read(x, first) for x in values)) for first in (0, 16))
    return low & 0xFFFF | (high & 0xFFFF) << 16


def u16(x, first=0):
    return field(x, first, 16)


def i16(x, first=0):
    return signed(x, 16, first)


def permuted(a, b, c):
    source = a << 32 | b
    signs = [-field(source, bit, 1) & 0xFF for bit in (15, 31, 47, 63)]
    choices = [*source.to_bytes(8, "little"), *signs, 0, *[0xFF] * 243]
    return int.from_bytes(bytes(choices[s] for s in c.to_bytes(4, "little")), "little")


def dot(a, b, bits, read):
    return sum(read(a, bits, n) * read(b, bits, n) for n in range(0, 32, bits))


# The operands a, b, c and d are in v2 to v5. Results of 64 bits are in v[40:41].
EVERYWHERE = {
    "v_mul_lo_u32 v40, v2, v3": lambda a, b, *_: a * b,
    "v_mul_hi_u32 v40, v2, v3": lambda a, b, *_: a * b >> 32,
    "v_mul_hi_i32 v40, v2, v3": lambda a, b, *_: signed(a) * signed(b) >> 32,
    "v_mul_i32_i24 v40, v2, v3": lambda a, b, *_: signed(a, 24) * signed(b, 24),
    "v_mul_hi_u32_u24 v40, v2, v3": lambda a, b, *_: field(a, 0, 24) * field(b, 0, 24) >> 32,
    "v_mad_u32_u24 v40, v2, v3, v4": lambda a, b, c, _: field(a, 0, 24) * field(b, 0, 24) + c,
    "v_mad_i32_i16 v40, v2, v3, v4 op_sel:[1,0,0,0]": lambda a, b, c, _: i16(a, 16) * i16(b) + c,
    "v_add3_u32 v40, v2, v3, -7": lambda a, b, *_: a + b - 7,
    "v_xad_u32 v40, v2, v3, v4": lambda a, b, c, _: (a ^ b) + c,
    "v_lshl_add_u32 v40, v2, v3, v4": lambda a, b, c, _: (a << b % 32) + c,
    "v_add_lshl_u32 v40, v2, v3, v4": lambda a, b, c, _: a + b << c % 32,
    "v_lshl_or_b32 v40, v2, v3, v4": lambda a, b, c, _: a << b % 32 | c,
    "v_ashrrev_i32 v40, v2, v3": lambda a, b, *_: signed(b) >> a % 32,
    "v_lshrrev_b32 v40, v2, v3": lambda a, b, *_: b >> a % 32,
    "v_bfe_u32 v40, v2, v3, v4": lambda a, b, c, _: field(a, b % 32, c % 32),
    "v_bfe_i32 v40, v2, v3, v4": lambda a, b, c, _: (
        signed(signed(a), c % 32, b % 32) if c % 32 else 0
    ),
    "v_bfi_b32 v40, v2, v3, v4": lambda a, b, c, _: a & b | ~a & c,
    "v_bfm_b32 v40, v2, v3": lambda a, b, *_: (1 << a % 32) - 1 << b % 32,
    "v_alignbit_b32 v40, v2, v3, v4": lambda a, b, c, _: (a << 32 | b) >> c % 32,
    "v_alignbyte_b32 v40, v2, v3, v4": lambda a, b, c, _: (a << 32 | b) >> c % 4 * 8,
    "v_and_b32 v41, 0x0f0f0f0f, v5; v_perm_b32 v40, v2, v3, v41": lambda a, b, _, d: permuted(
        a, b, d & 0x0F0F0F0F
    ),
    "v_bfrev_b32 v40, v2": lambda a, *_: int(f"{a:032b}"[::-1], 2),
    "v_bcnt_u32_b32 v40, v2, v3": lambda a, b, *_: a.bit_count() + b,
    "v_ffbh_u32 v40, v2": lambda a, *_: 32 - a.bit_length() if a else -1,
    "v_ffbl_b32 v40, v2": lambda a, *_: (a & -a).bit_length() - 1,
    "v_med3_i32 v40, v2, v3, v4": lambda a, b, c, _: sorted(map(signed, (a, b, c)))[1],
    "v_min3_u32 v40, v2, v3, v4": lambda a, b, c, _: min(a, b, c),
    "v_max_i32 v40, v2, v3": lambda a, b, *_: max(signed(a), signed(b)),
    "v_sad_u32 v40, v2, v3, v4": lambda a, b, c, _: abs(a - b) + c,
    "v_sad_u16 v40, v2, v3, v4": lambda a, b, c, _: (
        abs(a % 65536 - b % 65536) + abs(a // 65536 - b // 65536) + c
    ),
    "v_pk_add_u16 v40, v2, v3 clamp": lambda a, b, *_: halves(
        lambda x, y: min(x + y, 0xFFFF), a, b, read=u16
    ),
    "v_pk_sub_i16 v40, v2, v3 op_sel:[1,0] op_sel_hi:[0,0]": lambda a, b, *_: (
        u16(i16(a, 16) - b) | u16(a - b) << 16
    ),
    "v_pk_max_i16 v40, v2, v3": lambda a, b, *_: halves(max, a, b, read=i16),
    "v_pk_ashrrev_i16 v40, v2, v3": lambda a, b, *_: halves(
        lambda n, x: x >> n % 16, a, b, read=i16
    ),
    "v_cvt_pk_i16_i32 v40, v2, v3": lambda a, b, *_: (
        u16(clamp(signed(a), -32768, 32767)) | clamp(signed(b), -32768, 32767) << 16
    ),
}
WIDE = {
    "v_lshlrev_b64 v[40:41], v4, v[2:3]": lambda a, b, c, _: (b << 32 | a) << c % 64,
    "v_ashrrev_i64 v[40:41], v4, v[2:3]": lambda a, b, c, _: signed(b << 32 | a, 64) >> c % 64,
    "v_lshl_add_u64 v[40:41], v[2:3], 3, v[4:5]": lambda a, b, c, d: (
        8 * (b << 32 | a) + (d << 32 | c)
    ),
    "v_mov_b64 v[40:41], -2": lambda *_: -2,
}
CDNA = {
    "v_add_u32 v40, v2, v3 clamp": lambda a, b, *_: min(a + b, 2**32 - 1),
    "v_sub_i32 v40, v2, v3 clamp": lambda a, b, *_: clamp(
        signed(a) - signed(b), -(2**31), 2**31 - 1
    ),
    "v_subrev_u32 v40, v2, v3": lambda a, b, *_: b - a,
    "v_add_u16 v40, v2, v3": lambda a, b, *_: u16(a + b),
    "v_mad_u16 v40, v2, v3, v4": lambda a, b, c, _: UNTOUCHED & ~0xFFFF | u16(a * b + c),
    "v_add_i16 v40, v2, v3 op_sel:[1,0,1]": lambda a, b, *_: u16(UNTOUCHED) | (a >> 16) + b << 16,
    "v_dot4_i32_i8 v40, v2, v3, v4": lambda a, b, c, _: dot(a, b, 8, signed) + c,
    "v_dot8_i32_i4 v40, v2, v3, v4": lambda a, b, c, _: dot(a, b, 4, signed) + c,
    "v_add_u32_sdwa v40, v2, sext(v3) src0_sel:BYTE_2 src1_sel:WORD_1": lambda a, b, *_: (
        field(a, 16, 8) + i16(b, 16)
    ),
    "v_mov_b32_sdwa v40, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE": lambda a, *_: (
        UNTOUCHED & ~0xFF00 | a % 256 << 8
    ),
    "v_mov_b32_sdwa v40, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT": lambda a, *_: signed(a, 8) << 8,
    "v_or_b32_sdwa v40, v2, v3 dst_sel:WORD_1 dst_unused:UNUSED_PAD": lambda a, b, *_: (
        (a | b) << 16
    ),
    "v_cmp_lt_i64 vcc, v[2:3], v[4:5]; v_cndmask_b32 v40, 0, v3, vcc": lambda a, b, c, d: (
        b * (signed(b << 32 | a, 64) < signed(d << 32 | c, 64))
    ),
    "v_cmpx_gt_u16 vcc, v2, v3; v_mov_b32 v40, 5": lambda a, b, *_: (
        5 if u16(a) > u16(b) else UNTOUCHED
    ),
    "v_accvgpr_write_b32 a3, v2; v_accvgpr_read_b32 v40, a3": lambda a, *_: a,
}
CDNA_WIDE = {
    "v_add_co_u32 v40, vcc, v2, v4; v_addc_co_u32 v41, vcc, v3, v5, vcc": lambda a, b, c, d: (
        (b + d << 32) + a + c
    ),
    "v_sub_co_u32 v40, s[4:5], v2, v4; v_subb_co_u32 v41, vcc, v3, v5, s[4:5]": lambda a, b, c, d: (
        (b - d << 32) + a - c
    ),
    "v_mad_i64_i32 v[40:41], vcc, v2, v3, v[4:5]": lambda a, b, c, d: (
        signed(a) * signed(b) + (d << 32 | c)
    ),
    "v_pk_mov_b32 v[40:41], v[2:3], v[4:5] op_sel:[1,0]": lambda _, b, c, d: c << 32 | b,
}
BITOP = {"v_bitop3_b32 v40, v2, v3, v4 bitop3:0xd8": lambda a, b, c, _: c & b | ~c & a}
GFX1250 = {
    "v_add_nc_u32 v40, v2, v3 clamp": lambda a, b, *_: min(a + b, 2**32 - 1),
    "v_maxmin_i32 v40, v2, v3, v4": lambda a, b, c, _: min(max(signed(a), signed(b)), signed(c)),
}
GFX1250_WIDE = {
    "v_mul_u64 v[40:41], v[2:3], v[4:5]": lambda a, b, c, d: (b << 32 | a) * (d << 32 | c),
    "v_add_nc_u64 v[40:41], 0x123456789, v[2:3]": lambda a, b, *_: (b << 32 | a) + 0x123456789,
    "v_mad_nc_u64_u32 v[40:41], v2, v3, v[4:5]": lambda a, b, c, d: a * b + (d << 32 | c),
}
VECTOR = {
    "gfx942": (EVERYWHERE | CDNA, WIDE | CDNA_WIDE),
    "gfx950": (EVERYWHERE | CDNA | BITOP, WIDE | CDNA_WIDE),
    "gfx1250": (EVERYWHERE | GFX1250 | BITOP, WIDE | GFX1250_WIDE),
}


@pytest.mark.parametrize("target", VECTOR)
def test_vector(target, simd):
    narrow, wide = VECTOR[target]
    cases = narrow | wide
    results = evaluate_each(cases, INPUTS, target).astype(object)
    wrong = {}
    for (text, expected), (low, high) in zip(cases.items(), results, strict=True):
        found, modulus = (high << 32 | low, 2**64) if text in wide else (low, 2**32)
        misses = [row for row, x in zip(ROWS, found, strict=True) if x != expected(*row) % modulus]
        if misses:
            wrong[text] = [hex(x) for x in misses[0]]
    assert not wrong


def nonzero(x):
    return x, x % 2**32 != 0


def overflowing(x):
    return x, x != signed(x % 2**32)


# From a in s4, b in s5 and SCC: the result in s8, and SCC.
SCALAR = {
    "s_add_u32 s8, s4, s5": lambda a, b, _: (a + b, a + b >> 32),
    "s_addc_u32 s8, s4, s5": lambda a, b, scc: (a + b + scc, a + b + scc >> 32),
    "s_sub_u32 s8, s4, s5": lambda a, b, _: (a - b, b > a),
    "s_subb_u32 s8, s4, s5": lambda a, b, scc: (a - b - scc, b + scc > a),
    "s_add_i32 s8, s4, s5": lambda a, b, _: overflowing(signed(a) + signed(b)),
    "s_sub_i32 s8, s4, s5": lambda a, b, _: overflowing(signed(a) - signed(b)),
    "s_mul_hi_i32 s8, s4, s5": lambda a, b, scc: (signed(a) * signed(b) >> 32, scc),
    "s_min_i32 s8, s4, s5": lambda a, b, _: (min(a, b, key=signed), signed(a) < signed(b)),
    "s_abs_i32 s8, s4": lambda a, *_: nonzero(abs(signed(a))),
    "s_andn2_b32 s8, s4, s5": lambda a, b, _: nonzero(a & ~b),
    "s_xnor_b32 s8, s4, s5": lambda a, b, _: nonzero(~(a ^ b)),
    "s_ashr_i32 s8, s4, s5": lambda a, b, _: nonzero(signed(a) >> b % 32),
    "s_lshl3_add_u32 s8, s4, s5": lambda a, b, _: (8 * a + b, 8 * a + b >= 2**32),
    "s_bfe_i32 s8, s4, 0x90007": lambda a, *_: nonzero(signed(a, 9, 7)),
    "s_bcnt1_i32_b64 s8, s[4:5]": lambda a, b, _: nonzero(a.bit_count() + b.bit_count()),
    "s_ff1_i32_b32 s8, s4": lambda a, _, scc: ((a & -a).bit_length() - 1, scc),
    "s_cselect_b32 s8, s4, s5": lambda a, b, scc: (a if scc else b, scc),
    "s_pack_lh_b32_b16 s8, s4, s5": lambda a, b, scc: (u16(a) | b & ~0xFFFF, scc),
    "s_mov_b32 s8, s4; s_mulk_i32 s8, 0xfffd": lambda a, _, scc: (-3 * a, scc),
    "s_movk_i32 s8, 0x8000; s_cmp_le_i32 s4, s5": lambda a, b, _: (-0x8000, signed(a) <= signed(b)),
    "s_sext_i32_i8 s8, s4; s_bitcmp1_b32 s4, s5": lambda a, b, _: (signed(a, 8), a >> b % 32 & 1),
    "s_lshr_b64 s[8:9], s[4:5], 20": lambda a, b, _: (
        (b << 32 | a) >> 20,
        (b << 32 | a) >> 20 != 0,
    ),
}


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_scalar(target):
    def for_each_lane(number, text):
        read = "; ".join(f"v_readlane_b32 s{4 + n}, v{2 + n}, m0" for n in range(3))
        return f"""s_mov_b32 m0, 0; lane{number}:; {read}; s_bitcmp1_b32 s6, 0; {text}
            s_cselect_b32 s9, 1, 0; v_writelane_b32 v40, s8, m0; v_writelane_b32 v41, s9, m0
            s_add_u32 m0, m0, 1; s_cmp_lt_u32 m0, {WAVE[target]}; s_cbranch_scc1 lane{number}"""

    results = evaluate_each([for_each_lane(*case) for case in enumerate(SCALAR)], INPUTS, target)
    wrong = [
        text
        for (text, expected), found in zip(SCALAR.items(), results, strict=True)
        if found.T.tolist() != [[x % 2**32 for x in expected(a, b, c & 1)] for a, b, c, _ in ROWS]
    ]
    assert not wrong
