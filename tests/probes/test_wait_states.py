"""Each rule fires one wait state short of the ISA guides' count, and is silent at it."""

import re

import pytest
from assembly import FIRST_LINE, launch

MFMA_8 = "v_mfma_f32_32x32x8_f16 v[16:31], v[2:3], v[4:5], v[32:47]"
MFMA_4 = "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[4:5], v[32:35]"
SGEMM = "v_mfma_f32_32x32x2_f32 v[16:31], v2, v4, v[32:47]"
MIXED = "v_mfma_f32_32x32x64_f8f6f4 v[16:31], v[48:55], v[56:63], v[32:47]"
FP4 = "v_mfma_f32_32x32x64_f8f6f4 v[16:31], v[48:51], v[56:59], v[32:47] cbsz:4 blgp:4"
MFMA_2 = "v_mfma_f32_4x4x4_16b_f16 v[16:19], v[2:3], v[4:5], v[32:35]"
TWO_BLOCKS = "v_mfma_f32_32x32x4_2b_f16 v[16:47], v[2:3], v[4:5], 0"
WMMA = "v_wmma_f32_16x16x32_f16 v[16:23], v[48:55], v[56:63], v[32:39]"
WMMA_FP8 = "v_wmma_f32_16x16x64_fp8_fp8 v[16:23], v[48:55], v[56:63], v[32:39]"
WMMA_FP4 = (
    "v_wmma_scale_f32_16x16x128_f8f6f4 v[16:23], v[48:55], v[56:63], v[32:39], v2, v3"
    " matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4"
)
WMMA_MIXED = "v_wmma_f32_16x16x128_f8f6f4 v[16:23], v[48:63], v[64:79], v[32:39]"
USE = "v_add_f32 v1, v17, v17"
READ_FIRST = "v_readfirstlane_b32 s4, v0"
SETUP = "v_mov_b32 v8, 0; v_mov_b32 v9, 0; s_mov_b32 m0, 0; s_mov_b64 s[4:5], s[0:1]; s_nop 7"

RULES = [
    ("gfx950", MFMA_8, USE, 12),
    ("gfx942", MFMA_8, USE, 11),
    ("gfx950", MFMA_4, USE, 8),
    ("gfx942", MFMA_4, "v_mov_b32 v19, 0", 7),
    ("gfx950", MFMA_2, USE, 5),
    ("gfx942", MFMA_2, USE, 5),
    ("gfx942", MFMA_2, MFMA_2.replace("32:35", "16:19"), 2),
    ("gfx950", MFMA_2, MFMA_2.replace("32:35", "18:21"), 4),
    ("gfx950", MFMA_2, "v_mfma_f32_4x4x1_16b_f32 v[60:63], v2, v4, v[18:21]", 3),
    ("gfx942", TWO_BLOCKS, USE, 19),
    ("gfx950", SGEMM, USE, 18),
    ("gfx950", MIXED, USE, 20),
    ("gfx950", FP4, USE, 12),
    ("gfx950", MFMA_8, "global_store_dword v8, v31, s[0:1]", 12),
    ("gfx950", MFMA_8, "ds_write_b32 v8, v16", 12),
    ("gfx950", MFMA_8, "v_mfma_f32_16x16x16_f16 v[60:63], v[16:17], v[4:5], 0", 12),
    ("gfx950", MFMA_8, "v_mfma_f32_16x16x16_f16 v[60:63], v[2:3], v[4:5], v[16:19]", 10),
    ("gfx942", MFMA_8, "v_mfma_f32_16x16x16_f16 v[60:63], v[2:3], v[4:5], v[16:19]", 9),
    ("gfx950", MFMA_8, "v_mov_b32 v40, 0", 7),
    ("gfx950", "v_mov_b32 v2, 0", MFMA_8, 2),
    (
        "gfx950",
        "v_accvgpr_write_b32 a0, 0",
        MFMA_4.replace("v[32:35]", "a[0:3]").replace("v[16", "a[16"),
        2,
    ),
    ("gfx950", "v_dot2_f32_f16 v17, v2, v3, v4", USE, 3),
    ("gfx950", "v_mov_b32 v17, 0", "v_mov_b32_dpp v1, v17 row_shr:1", 2),
    ("gfx950", "v_mov_b32 v17, 0", "v_permlane32_swap_b32 v1, v17", 2),
    ("gfx950", "v_mov_b32 v17, 0", "v_readlane_b32 s8, v17, 3", 1),
    ("gfx950", "v_exp_f32 v17, v2", USE, 1),
    ("gfx950", "v_mov_b32_sdwa v17, v2 dst_sel:WORD_1", USE, 1),
    ("gfx950", "v_readfirstlane_b32 s4, v10", "global_load_dword v1, v8, s[4:5]", 5),
    ("gfx950", READ_FIRST, "v_add_u32 v1, s4, v0", 2),
    ("gfx950", READ_FIRST, "v_readlane_b32 s8, v0, s4", 4),
    ("gfx950", "v_cmp_eq_u32 vcc, v0, v0", "v_div_fmas_f32 v1, v2, v3, v4", 4),
    ("gfx950", "v_cmpx_eq_u32 vcc, v0, v0", "v_mov_b32_dpp v1, v17 row_shr:1", 5),
    ("gfx950", "v_cmpx_eq_u32 vcc, v0, v0", READ_FIRST, 4),
    ("gfx950", "v_cmpx_eq_u32 vcc, v0, v0", MFMA_8, 4),
    ("gfx950", "s_mov_b32 m0, 0", "global_load_lds_dword v8, s[0:1]", 1),
    ("gfx950", "global_store_dwordx4 v8, v[16:19], s[0:1]", "v_mov_b32 v18, 0", 2),
    ("gfx1250", WMMA, USE, 4),
    ("gfx1250", WMMA, "v_dual_mov_b32 v48, 0 :: v_dual_mov_b32 v1, 0", 4),
    ("gfx1250", WMMA, "v_exp_f32 v1, v16", 4),
    ("gfx1250", WMMA, WMMA.replace("v[16:23], v[48:55]", "v[64:71], v[16:23]"), 5),
    ("gfx1250", WMMA_FP8, USE, 1),
    ("gfx1250", WMMA_FP4, USE, 1),
    ("gfx1250", WMMA_MIXED, USE, 4),
    ("gfx1250", "v_exp_f32 v17, v2", USE, 1),
    ("gfx1250", "v_exp_f32 v17, v2", "v_mov_b32 v2, 0", 1),
]


def findings(body, target="gfx950"):
    setup = f"v_mov_b32 v10, s0; {SETUP}"
    found = launch(f"{setup}; {body}", target, lds=1024).findings
    # The pairs work on whatever their registers hold, and some store it.
    return found[found["kind"] != "register_uninitialized"]


@pytest.mark.wide(share=0.34)
@pytest.mark.parametrize(("target", "first", "second", "needed"), RULES)
def test_rule(target, first, second, needed):
    nop = "v_nop;" if target == "gfx1250" else "s_nop 0;"
    (short,) = findings(f"{first}; {nop * (needed - 1)} {second}", target).itertuples()
    assert short.kind == "wait_states"
    assert short.first_text.startswith(first.split()[0])
    assert short.second_text.startswith(second.split()[0])
    assert findings(f"{first}; {nop * needed} {second}", target).empty


@pytest.mark.parametrize(
    "second", [USE, "v_mfma_f32_16x16x16_f16 v[60:63], v[16:17], v[4:5], 0"], ids=["VALU", "MFMA"]
)
def test_the_advice_is_just_enough(second):
    (found,) = findings(f"{MIXED}; s_nop 1; {second}").itertuples()
    assert (found.first_line, found.second_line) == (FIRST_LINE + 6, FIRST_LINE + 8)
    advised = re.findall(r"`(s_nop \d+)`", found.advice)
    assert advised == ["s_nop 15", "s_nop 1"]
    assert findings(f"{MIXED}; s_nop 1; {';'.join(advised)}; {second}").empty


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(f"{MFMA_8}; {MFMA_8.replace('32:47', '16:31')}", id="accumulation"),
        pytest.param(f"{MFMA_4}; {MFMA_8.replace('16:31', '48:63')}; s_nop 3; {USE}", id="stall"),
        pytest.param("v_dot2_f32_f16 v1, v2, v3, v1; v_dot2_f32_f16 v1, v4, v5, v1", id="dots"),
        pytest.param("v_exp_f32 v1, v2; v_rcp_f32 v3, v1", id="trans to trans"),
        pytest.param("v_cmp_eq_u32 vcc, v0, v0; v_cndmask_b32 v1, v2, v3, vcc", id="a mask"),
        pytest.param(f"{READ_FIRST}; s_and_b32 s4, s4, 1; v_add_u32 v1, s4, v0", id="via SALU"),
        pytest.param("v_mov_b32 v2, 0; v_add_f32_dpp v1, v3, v2 row_shr:1", id="unshuffled"),
        pytest.param(f"{MFMA_8}; s_cbranch_execnz over; {USE}; over:", id="never run"),
    ],
)
def test_legal_code_is_silent(body):
    assert findings(body).empty


def test_a_hazard_around_a_loop():
    loop = f"s_mov_b32 s8, 0; top:; {USE}; s_add_u32 s8, s8, 1; s_cmp_lt_u32 s8, 3; {MFMA_4}"
    (found,) = findings(f"{loop}; s_cbranch_scc1 top").itertuples()
    assert found.first_pc > found.second_pc
    assert "v17 1 wait states after" in found.advice


def test_scalar_instructions_do_not_pad_on_gfx1250():
    assert len(findings(f"{WMMA}; s_nop 15; {USE}", "gfx1250")) == 1


@pytest.mark.parametrize(
    ("wait", "count"),
    [
        ("s_wait_alu depctr_va_vdst(0)", 0),
        ("s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(0)", 0),
        ("s_wait_idle", 0),
        ("s_wait_alu depctr_va_vdst(1)", 1),
        ("s_wait_alu depctr_vm_vsrc(0)", 1),
    ],
)
def test_a_wait_for_all_vector_results_needs_no_padding(wait, count):
    assert len(findings(f"{WMMA}; {wait}; {USE}", "gfx1250")) == count


def test_a_wmmas_scales_may_be_overwritten_at_once():
    assert findings(f"{WMMA_FP4}; v_mov_b32 v2, 0", "gfx1250").empty


@pytest.mark.parametrize(("nops", "explained"), [(3, True), (2, False)])
def test_a_copy_does_not_pad_and_the_advice_says_that_llvm_counts_it(nops, explained):
    copy = "global_load_async_to_lds_b32 v8, v9, s[0:1]"
    (advice,) = findings(f"{WMMA}; {copy}; {'v_nop;' * nops} {USE}", "gfx1250").advice
    assert ("LLVM counts the asynchronous copies" in advice) == explained
