"""Registers that nothing wrote or that a wave lacks, and ranges that did not fit in 32 bits."""

import numpy as np
import pytest

import workbench as wb

TARGETS = ["gfx942", "gfx950", "gfx1250"]
# `junk` and `uniform_junk` are what v40 and s40 held at first, unless FAULT is 0.
SOURCE = r"""
#define T threadIdx.x
extern "C" __global__ void k(unsigned* out, const unsigned* in) {
  __shared__ unsigned tile[64];
  unsigned junk, uniform_junk;
  if (!FAULT) asm volatile("v_mov_b32 v40, 0\n s_mov_b32 s40, 0" ::: "v40", "s40");
  asm volatile("v_mov_b32 %0, v40\n s_mov_b32 %1, s40"
               : "=v"(junk), "=s"(uniform_junk) :: "v40", "s40");
  BODY
}"""
HIDE = 'asm volatile("" : "+v"(x));'
SPILL = "volatile unsigned stack[8]; stack[in[0]] = junk; stack[1] = T;"
HARMFUL = {
    "a sum": ("store", "out[T] = junk + T;"),
    "a scalar": ("store", "out[T] = uniform_junk * 3;"),
    "one byte": ("store", "((char*)out)[T] = junk >> 24;"),
    "a running maximum": ("store", "out[T] = __builtin_fmaxf(__builtin_bit_cast(float, junk), T);"),
    "a choice": ("store", "out[T] = int(junk) > 5 ? T : 9;"),
    "an atomic": ("store", "__atomic_fetch_add(out + T, junk, __ATOMIC_RELAXED);"),
    "LDS": ("store", "tile[T] = T == 3 ? junk : T; __syncthreads(); out[T] = tile[63 - T];"),
    "scratch": ("store", SPILL + "out[T] = stack[0];"),
    "another lane": (
        "store",
        "out[T] = __builtin_amdgcn_ds_bpermute(4 * (T ^ 1), T == 3 ? junk : T);",
    ),
    "an index": ("address", "out[T] = in[junk & 63];"),
    "a branch": ("branch", 'if (uniform_junk == 0) { asm volatile("s_nop 0"); out[T] = 1; }'),
    "a divergent branch": ("branch", "if (junk & 1) out[T] = 1;"),
}
HARMLESS = {
    "masked": f"unsigned x = junk << 4 | T & 15; {HIDE} out[T] = x & 15;",
    "selected away": "out[T] = in[T] ? junk : T;",
    "cancelled": f"unsigned x = junk + T; {HIDE} out[T] = x - junk;",
    "the other half": f"unsigned x = junk << 16 | T; {HIDE} ((short*)out)[T] = x;",
    "unread LDS": "tile[T] = T & 1 ? junk : T; __syncthreads(); out[T] = tile[T & 62];",
    "overwritten LDS": "volatile unsigned* p = tile; p[T] = junk; p[T] = 1; out[T] = p[T];",
    "unread scratch": SPILL + "out[T] = stack[1];",
    "idle lanes": f"unsigned x = T < 8 ? T : junk; {HIDE} if (T < 8) out[x] = x;",
}


def findings(body, fault, target="gfx950", **options):
    kernel = wb.compile(SOURCE.replace("BODY", body), target, defines={"FAULT": fault})
    args = [np.zeros(64, np.uint32), np.zeros(64, np.uint32)]
    return kernel.launch(1, 64, args, backend="emulator", timing=False, **options).findings


def targets(usual):
    return [one if one in usual else pytest.param(one, marks=pytest.mark.wide) for one in TARGETS]


@pytest.mark.parametrize("target", targets(["gfx950"]))
@pytest.mark.parametrize("name", HARMFUL)
def test_an_unwritten_register_is_followed_to_its_use(name, target):
    use, body = HARMFUL[name]
    assert findings(body, 0, target).empty
    for schedule in ("early", "late"):
        found = findings(body, 1, target, schedule=schedule)
        assert set(zip(found.kind, found.pattern, strict=True)) == {
            ("register_uninitialized", f"read/{use}")
        }
        assert ("s40" if "uniform" in body else "v40") in found.advice[0]


@pytest.mark.parametrize("target", targets(["gfx1250"]))
@pytest.mark.parametrize("name", HARMLESS)
def test_bits_that_change_nothing_are_silent(name, target):
    assert findings(HARMLESS[name], 1, target).empty


def test_an_accumulator_that_was_never_cleared():
    body = r"""asm volatile(CLEAR "s_nop 4\n v_mfma_f32_16x16x4_f32 a[0:3], %1, %1, a[0:3]\n"
        "s_nop 15\n v_accvgpr_read_b32 %0, a2" : "=v"(junk) : "v"(T) : "a0", "a1", "a2", "a3");
        out[T] = junk;"""
    assert findings(body.replace("CLEAR", r'"v_accvgpr_write_b32 a2, 0\n"'), 0).empty
    (row,) = findings(body.replace("CLEAR", r'"v_accvgpr_write_b32 a1, 0\n"'), 0).itertuples()
    assert row.kind == "register_uninitialized" and row.first_text.startswith("v_mfma")


def test_a_fault_at_an_unwritten_address_says_so():
    with pytest.raises(wb.KernelFault, match="made from v40, which nothing has written"):
        findings("out[junk] = 1;", 1)


@pytest.mark.parametrize(
    ("target", "register", "write", "read"),
    [
        ("gfx950", "v200", "v_mov_b32", "v_mov_b32"),
        ("gfx1250", "v200", "v_mov_b32", "v_mov_b32"),
        ("gfx942", "a9", "v_accvgpr_write_b32", "v_accvgpr_read_b32"),
    ],
)
def test_a_register_past_the_allocation(target, register, write, read):
    text = f"{write} {register}, %1\\n {read} %0, {register}"
    body = f'asm volatile("{text}" : "=v"(junk) : "v"(T) CLOBBER); out[T] = junk;'
    assert findings(body.replace("CLOBBER", f': "{register}"'), 0, target).empty
    (row,) = findings(body.replace("CLOBBER", ""), 0, target).itertuples()
    assert row.kind == "register_out_of_bounds" and f"uses {register}," in row.advice


RANGED = """extern "C" __global__
void k(char* data, int* out, long base, unsigned range, unsigned at) {
  auto buffer = __builtin_amdgcn_make_buffer_rsrc(data + base, 0, range, 0x00020000);
  out[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b32(buffer, at, 0, 0);
}"""
GIB, MIB = 1 << 30, 1 << 20


@pytest.mark.parametrize(
    ("size", "base", "limit", "offset", "is_noted"),
    [
        (4 * GIB + MIB, 0, MIB, MIB + 64, True),  # The size wrapped.
        (5 * GIB, MIB, GIB - MIB, 2 * GIB + 64, True),
        (3 * GIB, 0, 2 * GIB - 2, 2 * GIB + MIB, True),  # The size is the largest int.
        (4 * GIB + MIB, 0, MIB, MIB - 64, False),
        (3 * GIB, 0, 2 * GIB - 2, 2 * GIB, False),  # Triton's offset for a masked lane.
        (3 * GIB, 0, 2 * GIB - 2, 3 * GIB, False),
        (5 * GIB, 0, MIB, MIB + 64, False),  # One head's rows.
        (5 * GIB, GIB - MIB, MIB, MIB + 64, False),
        (MIB, 0, 4096, 8192, False),
    ],
)
def test_a_range_that_overflowed_is_noted_and_a_mask_is_not(
    size, base, limit, offset, is_noted, tmp_path
):
    data = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=size)
    args = {"data": data, "out": np.zeros(64, np.int32), "base": np.int64(base)}
    args |= {"range": np.uint32(limit), "at": np.uint32(offset)}
    found = wb.compile(RANGED, "gfx950").launch(1, 64, args, backend="emulator").findings
    assert list(found.kind) == ["range_overflow"] * is_noted
    assert not is_noted or f"data[{base + offset}]" in found.advice[0]


def test_a_prefetch_into_the_gap_after_a_far_slice_is_no_overflow(tmp_path):
    pool = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=4 * GIB + MIB)
    data = np.lib.stride_tricks.as_strided(pool, (5, MIB), (GIB, 1))
    args = [data, np.zeros(64, np.int32), np.int64(0), np.uint32(MIB), np.uint32(MIB + 64)]
    assert wb.compile(RANGED, "gfx950").launch(1, 64, args, backend="emulator").findings.empty
