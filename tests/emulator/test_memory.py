"""Loads, stores and atomics in each address space, with their edges."""

import numpy as np
import pytest
from assembly import LANES, UNTOUCHED, evaluate_each, launch

import workbench as wb

WORDS = np.random.default_rng(2).integers(2**32, size=LANES, dtype=np.uint32)
BYTES = WORDS.view(np.uint8)
LANE = np.arange(LANES)


def resource(records, stride=0):
    """A buffer over the data, in s[8:11]."""
    return f"""s_mov_b32 s8, s0; s_or_b32 s9, s1, {stride << 16}
        s_mov_b32 s10, {records}; s_mov_b32 s11, 0x20000; v_lshlrev_b32 v10, 2, v0"""


def test_loads(simd):
    shorts = WORDS.view(np.uint16)[::2].astype(np.int64)
    cases = {
        "global_load_sbyte v40, v0, s[0:1] offset:3": BYTES.view(np.int8)[LANE + 3],
        # With ECC memory, as on these GPUs, a 16-bit load clears the other half.
        "global_load_ubyte_d16_hi v40, v0, s[0:1]": BYTES[LANE].astype(int) << 16,
        f"{resource(4096)}; global_load_short_d16 v40, v10, s[0:1]": shorts,
        "v_add_co_u32 v10, vcc, s0, v0; v_mov_b32 v11, s1; flat_load_ubyte v40, v[10:11]": BYTES[
            LANE
        ],
        "s_load_dword s4, s[0:1], 0x24; s_waitcnt 0; v_mov_b32 v40, s4": np.full(LANES, WORDS[9]),
        f"{resource(4096)}; buffer_load_dword v40, v10, s[8:11], 0 offen": WORDS,
        # Out of range, a load gives 0. Both offsets count.
        f"{resource(100)}; buffer_load_dword v40, v10, s[8:11], 8 offen offset:4": np.roll(
            WORDS, -3
        )
        * (LANE < 22),
        f"{resource(10, 8)}; buffer_load_dword v40, v0, s[8:11], 0 idxen offset:4": np.resize(
            WORDS[1::2], LANES
        )
        * (LANE < 10),
        "s_mov_b64 exec, 1; global_load_ubyte v40, v0, s[0:1]": np.where(
            LANE % 64, UNTOUCHED, BYTES[LANE].astype(int)
        ),
    }
    results = evaluate_each(cases, [WORDS])[:, 0]
    pairs = zip(cases.items(), results, strict=True)
    assert not [
        text for (text, wanted), found in pairs if (found != wanted.astype(np.uint32)).any()
    ]


def test_a_wide_buffer_access_is_cut_at_the_end():
    data = np.arange(1, 65, dtype=np.uint32)
    body = f"""{resource(24)}; v_lshlrev_b32 v10, 4, v0
        buffer_load_dwordx4 v[4:7], v10, s[8:11], 0 offen; s_waitcnt 0
        v_mov_b32 v7, 99; v_mov_b32 v5, v6; buffer_store_dwordx4 v[4:7], v10, s[8:11], 0 offen"""
    launch(body, data=data)
    assert data[:9].tolist() == [1, 3, 3, 99, 5, 0, 7, 8, 9]


@pytest.mark.parametrize(
    ("target", "offsets", "wraps"),
    [
        ("gfx942", "0 offen offset:256", True),
        ("gfx950", "0 offen offset:256", True),
        ("gfx950", "s4 offen", False),
        ("gfx1250", "null offen offset:256", False),
    ],
)
def test_only_gfx9_wraps_a_lanes_offset_and_only_with_the_instructions(target, offsets, wraps):
    load, size = ("b32", "32; s_mov_b32 s11, 0") if target == "gfx1250" else ("dword", "4096")
    body = f"""{resource(4096)}; s_mov_b32 s10, {size}; s_mov_b32 s4, 256
        buffer_load_{load} v40, v2, s[8:11], {offsets}"""
    lane_offsets = (4 * LANE - 256).astype(np.uint32)
    found = evaluate_each([body], [lane_offsets], target)[0, 0]
    np.testing.assert_array_equal(found, lane_offsets * (wraps | (LANE >= 64)))


def test_a_buffer_indexed_by_the_lane_alone_has_no_range_check():
    body = f"{resource(1, 4)}; s_mov_b32 s11, {1 << 23}; buffer_load_dword v40, off, s[8:11], 0"
    np.testing.assert_array_equal(evaluate_each([body], [WORDS])[0, 0], WORDS[LANE % 64])


def test_lds_pieces_and_copies():
    data = WORDS.copy()
    body = f"""{resource(200)}; s_mov_b32 m0, 256; s_nop 0
        buffer_load_dword v10, s[8:11], 0 offen lds; s_waitcnt 0
        ds_write2st64_b32 v10, v0, v10 offset0:0 offset1:2
        ds_read2_b32 v[4:5], v10 offset0:64 offset1:128; ds_read_i8 v6, v10 offset:259; s_waitcnt 0
        v_mul_u32_u24 v10, 12, v0; global_store_dwordx3 v10, v[4:6], s[0:1]"""
    assert launch(body, lds=768, data=data).findings.empty
    copied = WORDS[:64] * (LANE[:64] < 50)
    wanted = [copied, 4 * LANE[:64], copied.view(np.int32) >> 24]
    np.testing.assert_array_equal(data[:192].reshape(64, 3).T, np.array(wanted).astype(np.uint32))


def test_the_transposing_read_gives_columns():
    """Each 16 lanes name 4 rows of 16 values, and lane i gets column i."""
    tile = np.arange(256, dtype=np.uint16)
    data = tile.copy()
    body = """v_lshlrev_b32 v10, 3, v0; global_load_dwordx2 v[4:5], v10, s[0:1]; s_waitcnt 0
        ds_write_b64 v10, v[4:5]; ds_read_b64_tr_b16 v[6:7], v10; s_waitcnt 0
        global_store_dwordx2 v10, v[6:7], s[0:1]"""
    launch(body, lds=512, data=data)
    np.testing.assert_array_equal(data.reshape(4, 16, 4), tile.reshape(4, 4, 16).transpose(0, 2, 1))


SPACES = """
__attribute__((noinline)) __device__ int through_flat(int* pointer, int value) {
  return __hip_atomic_fetch_add(pointer, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
extern "C" __global__ void k(const int* order, int* out, int* totals, float* sum) {
  __shared__ int shared;
  int own[300];
  const int id = blockIdx.x * 128 + threadIdx.x;
  if (threadIdx.x == 0) shared = 0;
  for (int i = 0; i < 300; ++i) own[order[i]] = i * id;
  __syncthreads();
  through_flat(threadIdx.x % 2 ? &shared : totals, id);
  atomicMax(totals + 1, order[id % 300] - 400);
  atomicAdd(sum, 0.5f);
  __syncthreads();
  out[id] = own[id % 300] + shared;
}"""


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
@pytest.mark.parametrize("schedule", ["early", "late"])
def test_scratch_calls_flat_pointers_and_atomics(target, schedule):
    order = np.random.default_rng(0).permutation(300).astype(np.int32)
    out, totals, total = np.zeros(1024, np.int32), np.int32([0, -999]), np.zeros(1, np.float32)
    kernel = wb.compile(SPACES, target)
    assert kernel.info.scratch_bytes >= 1200
    ran = kernel.launch(8, 128, [order, out, totals, total], check=True, schedule=schedule)
    odd_sums = LANE.reshape(8, 128)[:, 1::2].sum(1).repeat(128)
    np.testing.assert_array_equal(out, np.argsort(order)[LANE % 300] * LANE + odd_sums)
    assert (totals.tolist(), total[0]) == ([LANE[::2].sum(), -101], 512)
    assert ran.findings.empty


def test_a_view_is_addressed_as_it_lies_in_memory():
    source = "__global__ void k(int* x, long step) { x[threadIdx.x * step] += 1; }"
    whole = np.zeros(200, np.int32)
    wb.compile(source).launch(1, 64, [whole[::-3], np.int64(-3)], backend="emulator")
    assert np.flatnonzero(whole).tolist() == list(range(10, 200, 3))
