"""Each mechanism of the compute unit, on a few instructions whose time is known."""

import pytest

import workbench as wb

MFMA = "v_mfma_f32_32x32x16_bf16 v[16:31], v[4:7], v[8:11], v[16:31]"
WMMA = "v_wmma_f32_16x16x32_bf16 v[24:31], v[8:15], v[16:23], v[24:31]"
ADD, MAX, EXP = "v_add_f32 v1, v2, v3", "v_max_f32 v1, v2, v3", "v_exp_f32 v1, v2"
REPEATS = 50


def profile(lines, waves=1, target="gfx950", setup=(), repeats=REPEATS, lds=0):
    text = r"\n".join(
        [*setup, ".p2align 5", '\\"wb.probe:start::0\\":', f".rept {repeats}", *lines]
    )
    source = (
        f'extern "C" __global__ void k() {{ asm volatile("{text}\\n.endr\\n'
        '\\"wb.probe:stop::0\\":" ::: "v31", "s31", "vcc"); }'
    )
    kernel = wb.compile(source, target)
    return kernel.launch(1, waves * kernel.info.wave_size, [], lds, check=False).profile()


def cycles(lines, waves=1, **options):
    """From the first wave's start to the last one's stop, for each repeat."""
    visits = profile(lines, waves, **options).by_probe().query("probe == 'start'")
    return ((visits.start + visits.cycles).max() - visits.start.min()) / REPEATS


def about(value):
    return pytest.approx(value, rel=0.03)


@pytest.mark.parametrize(
    ("lines", "waves", "expected"),
    [
        pytest.param([ADD], 4, 4, id="one wave issues every 4 cycles"),
        pytest.param([ADD], 8, 4, id="two waves share a double-rate pipe"),
        pytest.param([MAX], 8, 8, id="two waves queue for a full-rate pipe"),
        pytest.param(["v_add_f32 v1, s2, v3"], 8, 8, id="a scalar operand halves the rate"),
        pytest.param([MAX, "s_add_u32 s4, s4, 1"], 8, 8, id="vector and scalar pipes overlap"),
        pytest.param(
            ["v_cndmask_b32_e32 v1, v2, v3, vcc"], 4, 17.6, id="one unit for short selects"
        ),
        pytest.param(["v_cndmask_b32_e64 v1, v2, v3, vcc"], 4, 4, id="but not for long ones"),
        pytest.param([EXP], 1, 8, id="transcendental"),
        pytest.param(["s_nop 7"], 1, 32, id="nop"),
        pytest.param([MFMA], 8, 64, id="two waves share the matrix pipe"),
        pytest.param(["v_mfma_f32_4x4x4_16b_f16 v[8:11], v[2:3], v[4:5], 0"], 8, 16, id="4x4"),
        pytest.param(["v_mfma_i32_16x16x4_4b_i8 v[8:23], v2, v4, 0"], 1, 32, id="four blocks"),
        pytest.param([MFMA, *[ADD] * 6], 1, 32, id="six additions hide behind an MFMA"),
        pytest.param([MFMA, *[ADD] * 8], 1, 40, id="eight do not"),
        pytest.param([MFMA, *[EXP] * 3], 1, 32, id="three exponentials hide"),
        pytest.param([MFMA, "v_pk_mul_f32 v[0:1], v[2:3], v[2:3]"], 1, 48, id="packed never hides"),
    ],
)
def test_gfx950_issue(lines, waves, expected):
    assert cycles(lines, waves) == about(expected)


def test_gfx942_has_slower_transcendentals_and_no_double_rate():
    assert cycles([EXP], target="gfx942") == about(16)
    assert cycles([ADD], 8, target="gfx942") == about(8)


def test_gfx1250_stalls_on_dependencies_and_holds_a_wave_behind_its_wmma():
    options = {"target": "gfx1250"}
    assert cycles(["v_add_f32 v1, v1, v1"], **options) == about(5)
    assert cycles([ADD], **options) == about(1)
    assert cycles([WMMA, ADD, ADD], **options) == about(10)
    freed = ["s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 1"]
    assert cycles([WMMA, ADD, ADD], setup=freed, **options) == about(8)


@pytest.mark.parametrize(("stride", "expected"), [(16, 16), (32, 32), (256, 256)])
def test_bank_conflicts_slow_every_wave_of_the_unit(stride, expected):
    setup = ["v_and_b32 v1, 63, v0", f"v_mul_u32_u24 v1, {stride}, v1"]
    reads = ["ds_read_b128 v[4:7], v1"] * 8
    assert cycles(reads, 4, setup=setup, lds=16384) / 8 == about(expected)


def test_a_partial_wait_leaves_later_reads_in_flight():
    reads, setup = ["ds_read_b32 v2, v1", "ds_read_b32 v3, v1"], ["v_mov_b32 v1, 0"]
    drained, partial = (
        cycles([*reads, f"s_waitcnt lgkmcnt({left})"], setup=setup, lds=64) for left in (0, 2)
    )
    assert drained > 52 and partial < 0.6 * drained


FIRST_WAVE_ONLY = ["v_readfirstlane_b32 s4, v0", "s_cmp_eq_u32 s4, 0"]


@pytest.mark.parametrize(
    ("target", "barrier", "delay"),
    [
        ("gfx950", ["s_barrier"], ["s_nop 15"] * 4),
        ("gfx1250", ["s_barrier_signal -1", "s_barrier_wait -1"], ["s_nop 15"] * 16),
    ],
)
def test_the_wait_for_a_late_wave_is_charged_to_the_barrier(target, barrier, delay):
    lines = ["s_cbranch_scc0 1f", *delay, "1:", *barrier]
    waves = profile(lines, 2, target, FIRST_WAVE_ONLY, repeats=1).by_wave()
    assert 220 < waves.barrier[1] - waves.barrier[0] <= 256


def test_work_between_signal_and_wait_hides_a_late_wave():
    late = ["s_cbranch_scc0 1f", *["s_nop 15"] * 8, "1:", "s_barrier_signal -1"]
    lines = [*late, *["s_nop 15"] * 10, "s_barrier_wait -1"]
    assert "barrier" not in profile(lines, 2, "gfx1250", FIRST_WAVE_ONLY, repeats=1).by_wave()


def test_an_ended_wave_does_not_hold_up_a_barrier():
    lines = ["s_cbranch_scc0 1f", "s_nop 15", "s_endpgm", "1:", "s_barrier", "s_barrier"]
    assert profile(lines, 2, setup=FIRST_WAVE_ONLY, repeats=1).cycles < 200


def test_priority_beats_age():
    def finishing_order(setup):
        waves = profile([MFMA], 5, setup=setup).by_wave().query("simd == 0")
        return waves.sort_values("cycles").wave.tolist()

    assert finishing_order([]) == [0, 4]
    assert finishing_order([*FIRST_WAVE_ONLY, "s_cbranch_scc1 1f", "s_setprio 1", "1:"]) == [4, 0]
