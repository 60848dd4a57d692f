"""Each kind of finding on the smallest kernel that has it, and the legal code next to it."""

import random
import re

import numpy as np
import pytest
from assembly import FIRST_LINE, launch

import workbench as wb

# v1 is the lane's own dword, and v2 that of the same lane in the other of two waves.
ADDRESSES = "v_lshlrev_b32 v1, 2, v0; v_xor_b32 v2, 0x100, v1; s_mov_b32 m0, 0; s_nop 0"
BODY_LINE = FIRST_LINE + 4
WRITE, WRITE_OTHER = "ds_write_b32 v1, v0", "ds_write_b32 v2, v1"
READ, READ_OTHER = "ds_read_b32 v3, v1", "ds_read_b32 v3, v2"
COPY = "global_load_lds_dword v1, s[0:1]"
LOAD, STORE = "global_load_dword v3, v1, s[0:1]", "global_store_dword v1, v3, s[0:1]"
LDS_DONE, LOADS_DONE = "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"
SYNC = f"{LDS_DONE}; s_barrier"
ONLY_WAVE_0 = "v_readfirstlane_b32 s4, v0; s_cmp_eq_u32 s4, 0; s_cbranch_scc0"
SCHEDULES = ["early", "late", 1, 2]


def run(body, waves=2, lds=512, **options):
    return launch(f"{ADDRESSES}; {body}", waves=waves, lds=lds, **options)


def sites(findings):
    """Each finding's kind and its two places in the body, in either order."""
    return {
        (row.kind, *sorted([row.first_line - BODY_LINE, row.second_line - BODY_LINE]))
        for row in findings.itertuples()
    }


FAULTS = {
    "write/read": (f"{WRITE}; {LDS_DONE}; {READ_OTHER}", 2, ("lds_race", 0, 2)),
    "write/write": (f"{WRITE}; {LDS_DONE}; {WRITE_OTHER}", 2, ("lds_race", 0, 2)),
    "read/write": (f"{WRITE}; {SYNC}; {READ_OTHER}; {LDS_DONE}; {WRITE}", 2, ("lds_race", 3, 5)),
    "one byte": (f"ds_write_b8 v1, v0 offset:3; {LDS_DONE}; {READ_OTHER}", 2, ("lds_race", 0, 2)),
    "write at a barrier": (f"{WRITE}; s_barrier; {READ_OTHER}", 2, ("missing_wait", 0, 2)),
    "read at a barrier": (f"{READ_OTHER}; s_barrier; {WRITE}", 2, ("missing_wait", 0, 2)),
    "copy in flight": (f"{COPY}; {LDS_DONE}; {READ}", 1, ("missing_wait", 0, 2)),
    "read under a copy": (f"{READ}; {COPY}", 1, ("missing_wait", 0, 1)),
    "register read": (f"{LOAD}; {LDS_DONE}; v_mov_b32 v4, v3", 1, ("missing_wait", 0, 2)),
    "register overwritten": (f"{READ}; v_mov_b32 v3, 0", 1, ("missing_wait", 0, 1)),
    "wait one too loose": (
        f"{LOAD}; global_load_dword v4, v1, s[0:1]; s_waitcnt vmcnt(1); v_add_u32 v5, v3, v4",
        1,
        ("missing_wait", 1, 3),
    ),
    "scalar loads in any order": (
        "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4;"
        "s_waitcnt lgkmcnt(1); v_mov_b32 v4, s4",
        1,
        ("missing_wait", 0, 3),
    ),
    "past the end": ("ds_read_b32 v3, v1 offset:260", 1, ("lds_out_of_bounds", 0, 0)),
    "unwritten": (
        f"{READ}; {LDS_DONE}; v_mul_f32 v3, 0, v3; {STORE}",
        1,
        ("lds_uninitialized", 0, 3),
    ),
    "one wave leaves": (
        f"{ONLY_WAVE_0} on; s_endpgm; on: s_barrier",
        2,
        ("barrier_mismatch", 3, 4),
    ),
}


@pytest.mark.parametrize(("body", "waves", "site"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_under_every_schedule(body, waves, site):
    for schedule in SCHEDULES:
        assert sites(run(body, waves, schedule=schedule).findings) == {site}, schedule


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if "wait" in fault[2][0]])
def test_the_advised_wait_mends_it(name):
    body, waves, _ = FAULTS[name]
    advice = run(body, waves).findings.advice[0]
    wait, place = re.search(r"Put `(.*)` before (.*)", advice).groups()
    lines = body.split(";")
    line = re.search(r":(\d+)", place)
    lines.insert(int(line[1]) - BODY_LINE if line else len(lines) - 1, wait)
    assert run(";".join(lines), waves).findings.empty


LEGAL = {
    "barrier": (f"{WRITE}; {SYNC}; {READ_OTHER}; {SYNC}; {WRITE}", 2),
    "one wave's order": (f"{WRITE}; ds_read_b32 v3, v1 offset:4; {WRITE}", 1),
    "partial wait": (f"{LOAD}; global_load_dword v4, v1, s[0:1]; s_waitcnt vmcnt(1); {STORE}", 1),
    "full counter": (f"{READ}; .rept 15; ds_read_b32 v4, v1; .endr; v_mov_b32 v5, v3", 1),
    "broadcast": (f"{WRITE}; {SYNC}; v_mov_b32 v2, 8; {READ_OTHER}; {LDS_DONE}; {STORE}", 2),
    "masked lanes": ("s_mov_b64 exec, 1; ds_read_b32 v3, v1 offset:508", 1),
    "no lanes": (f"s_mov_b64 exec, 0; {WRITE}; {WRITE_OTHER}", 2),
    "other lanes": (f"s_mov_b64 exec, 1; {LOAD}; s_mov_b64 exec, 2; v_mov_b32 v3, 0", 1),
    "unused prefetch": (f"{COPY}; {LOAD}; s_barrier", 1),
    "neighbouring bytes": ("ds_write_b8 v1, v0; ds_write_b8 v2, v0 offset:1", 2),
    "unwritten, selected away": (
        f"s_mov_b64 vcc, 0; {READ}; {LDS_DONE}; v_cndmask_b32 v3, v0, v3, vcc; {STORE}",
        1,
    ),
    "atomics": (f"{WRITE}; {SYNC}; ds_add_u32 v1, v0; ds_add_u32 v2, v0", 2),
    "one value from all": ("v_mov_b32 v1, 4; ds_write_b32 v1, v1", 2),
    "barriers at two places": (f"{ONLY_WAVE_0} b; s_barrier; s_endpgm; b: s_barrier", 2),
}


@pytest.mark.parametrize(("body", "waves"), LEGAL.values(), ids=LEGAL)
def test_legal_code_is_silent(body, waves):
    for schedule in SCHEDULES:
        assert sites(run(body, waves, schedule=schedule).findings) == set(), schedule


def test_a_finding_sums_its_occurrences():
    ran = run(f"{WRITE}; s_barrier; {READ_OTHER}", grid=5)
    (found,) = ran.findings.itertuples()
    assert (found.waves, found.bytes, found.start, found.end) == ((0, 1), 512, 0, 512)
    assert (found.count, found.workgroup) == (10, (0, 0, 0))
    assert ran.coverage[["workgroups_run", "wave_instructions"]].tolist() == [5, 10 * 10]


def test_past_the_allocation_reads_give_zero_and_writes_vanish():
    data = np.ones(64, np.uint32)
    body = f"ds_write_b32 v1, v1 offset:1152; ds_read_b32 v3, v1 offset:1152; {LDS_DONE}; {STORE}"
    found = run(body, 1, lds=1200, data=data).findings
    assert data.tolist() == [4 * lane * (lane < 32) for lane in range(64)]
    assert found[["start", "end"]].to_numpy().tolist() == [[1200, 1408]] * 2


def test_a_race_corrupts_the_output_repeatably():
    def output(schedule):
        data = np.zeros(128, np.uint32)
        run(f"{WRITE}; {LDS_DONE}; {READ_OTHER}; {LDS_DONE}; {STORE}", data=data, schedule=schedule)
        return tuple((data.reshape(2, 64) ^ 64 == np.arange(128).reshape(2, 64)).all(1).tolist())

    assert (output("early"), output("late")) == ((False, True), (True, False))
    seeded = [output(seed) for seed in range(20)]
    assert seeded == [output(seed) for seed in range(20)]
    # A seed means the same schedule whichever compiler built the core.
    assert "".join(str(first + 2 * second) for first, second in seeded) == "21212321112211221122"


def test_a_late_load_leaves_the_old_value():
    for schedule, wanted in (("early", 7), ("late", 1)):
        data = np.full(64, 7, np.uint32)
        run(f"v_mov_b32 v3, 1; {LOAD}; {STORE}", 1, data=data, schedule=schedule)
        assert set(data.tolist()) == {wanted}


def test_an_early_copy_does_not_overtake_reads_that_are_level_with_it():
    """Tuned kernels count on a load's latency here. The output is right, and the race reported."""
    data = np.full(256, 7, np.uint32)
    keep = "global_store_dword v1, v3, s[0:1] offset:512"
    ran = run(f"{WRITE}; {SYNC}; {READ_OTHER}; {LDS_DONE}; {COPY}; {LOADS_DONE}; {keep}", data=data)
    assert (data[128:] == np.arange(128) ^ 64).all()
    assert ("lds_race", 3, 5) in sites(ran.findings)


def test_not_checked_never_looks_clean():
    unchecked = run(WRITE, check=False)
    assert "not checked" in repr(unchecked)
    with pytest.raises(wb.NotCollected):
        _ = unchecked.findings


@pytest.mark.wide(share=0.1)
@pytest.mark.parametrize("seed", range(100))
def test_random_programs_against_happens_before(seed):
    """Two accesses conflict unless a wait and then a barrier stand between them."""
    rng = random.Random(seed)
    program = rng.choices([WRITE, WRITE_OTHER, READ, READ_OTHER, LDS_DONE, "s_barrier", SYNC], k=7)
    program = ";".join(program).replace("; ", ";").split(";")

    def is_ordered(between):
        return LDS_DONE in between and "s_barrier" in between[between.index(LDS_DONE) :]

    own, other = (WRITE, READ), (WRITE_OTHER, READ_OTHER)
    conflicts = {
        (i, j)
        for j, b in enumerate(program)
        for i, a in enumerate(program[:j])
        if {a, b} & set(own) and {a, b} & set(other) and "write" in a + b
        if not is_ordered(program[i + 1 : j])
    }
    for schedule in ("early", "late", seed):
        found = {site[1:] for site in sites(run(";".join(program), schedule=schedule).findings)}
        assert found <= conflicts
        assert bool(found) == bool(conflicts)
