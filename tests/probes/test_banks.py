"""Conflict counts against those that were measured on GPUs. docs/probes.md names the sources."""

import numpy as np
import pytest
from assembly import WAVE, assemble

READS = {4: "b32 v4", 8: "b64 v[4:5]", 12: "b96 v[4:6]", 16: "b128 v[4:7]"}
LANES = np.arange(64)


def access(text, addresses, target="gfx950", repeats=1):
    """One workgroup for each row of `addresses`; lanes with a negative one are off."""
    addresses = np.atleast_2d(addresses).astype(np.int32)
    load = "global_load_b32" if target == "gfx1250" else "global_load_dword"
    wait = "s_wait_idle" if target == "gfx1250" else "s_waitcnt 0"
    body = f"""v_lshlrev_b32 v1, 2, v0; {load} v1, v1, s[0:1]; {wait}
        v_cmpx_le_i32_e32 {"" if target == "gfx1250" else "vcc,"} 0, v1
        .rept {repeats}; {text}; .endr"""
    kernel = assemble(body, target, lds=32768)
    return [kernel.launch(1, WAVE[target], [row], check=True, timing=False) for row in addresses]


def conflicts(launches):
    return [launch.counters["SQ_LDS_BANK_CONFLICT"] for launch in launches]


@pytest.mark.parametrize(
    ("width", "counted"),
    [
        (4, {4: 0, 16: 384, 64: 1920, 128: 3968}),
        (8, {8: 0, 32: 768, 128: 3840}),
        (16, {32: 512, 128: 3584}),
    ],
)
def test_mi300x_counters_by_stride(width, counted):
    launches = access(f"ds_read_{READS[width]}, v1", np.outer(list(counted), LANES), "gfx942", 64)
    assert conflicts(launches) == list(counted.values())
    assert {launch.counters["SQ_INSTS_LDS"] for launch in launches} == {64}


@pytest.mark.parametrize(
    ("text", "width", "with_lane_0", "banks"),
    [
        ("ds_read_b64 v[4:5], v1", 8, range(1, 32), 64),
        ("ds_read_b96 v[4:6], v1", 16, [1, 2, 3, 20, 21, 22, 23], 32),
        ("ds_read_b128 v[4:7], v1", 16, [1, 2, 3, *range(12, 16), *range(20, 28)], 64),
        ("ds_write_b64 v1, v[4:5]", 8, range(1, 16), 32),
    ],
)
def test_gfx950_lane_groups_and_banks(text, width, with_lane_0, banks):
    """As they were measured: two lanes at a time."""

    def pair(lane, address):
        return np.where(LANES == 0, 0, np.where(lane == LANES, address, -1))

    met = conflicts(access(text, [pair(lane, 1024) for lane in range(1, 64)]))
    assert (np.flatnonzero(met) + 1).tolist() == list(with_lane_0)
    offsets = range(width, 257, width)
    swept = conflicts(access(text, [pair(1, offset) for offset in offsets]))
    assert offsets[np.flatnonzero(swept)[0]] == 4 * banks


def test_gfx950_padding_against_thread_traces():
    """Four waves issued every 4 x these cycles."""
    interval = {16: 32, 32: 32, 64: 32, 128: 64, 256: 128, 4: 256}
    rows = [(1024 + pad) * (LANES % 16) + 32 * (LANES // 16) for pad in interval]
    rows.append(1040 * (LANES % 16) + 32 * (LANES % 16 // 2) + 32 * (LANES // 16))
    active = [run.counters["SQ_LDS_IDX_ACTIVE"] for run in access("ds_read_b128 v[4:7], v1", rows)]
    assert [4 * cycles for cycles in active] == [*interval.values(), 16]


@pytest.mark.parametrize("target", WAVE)
@pytest.mark.parametrize("width", READS)
def test_the_lane_table_explains_the_count(target, width):
    rows = np.random.default_rng(width).integers(64, size=(4, 64)) * 16
    rows[0] = 48
    name = "ds_load" if target == "gfx1250" else "ds_read"
    launches = access(f"{name}_{READS[width]}, v1", rows, target)
    assert conflicts(launches)[0] == 0
    for launch in launches:
        (read,) = launch.instructions.query("pipe == 'lds'").itertuples()
        ways = launch.banks(read.pc).groupby("phase").ways.max()
        assert (read.lds_ideal_cycles, read.lds_cycles) == (len(ways), ways.sum())
        assert launch.lines.lds_conflicts.sum() == read.lds_conflicts == (ways - 1).sum()
