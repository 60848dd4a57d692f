"""Which tier a problem gets, what is refused, and the host's arithmetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.unified.binding import divisor_fields, split_count


def variant_for(flags, **knobs):
    return dispatch(wb.Problem.from_flags(f"-page_block_size=16 {flags}"), "gfx950", None, knobs)


@pytest.mark.parametrize(
    ("flags", "tier", "waves", "keys", "op"),
    [
        ("-d=128 -s=16", "decode_d128_m16", 1, 32, (16, 16, 32)),
        ("-d=128 -s=17", "decode_d128_m32", 1, 32, (32, 32, 16)),
        ("-d=128 -s=5 -h=6 -h_k=1", "decode_d128_m32", 1, 32, (32, 32, 16)),
        ("-d=128 -s=33", "decode_d128_m128", 4, 32, (32, 32, 16)),
        ("-d=128 -s=129", "prefill_d128", 8, 32, (32, 32, 16)),
        ("-d=64 -s=2 -h=8 -h_k=1", "decode_d64_m16", 1, 64, (16, 16, 32)),
        ("-d=64 -s=17", "decode_d64_m64", 2, 64, (32, 32, 16)),
        ("-d=64 -s=128", "decode_d64_m128", 4, 64, (32, 32, 16)),
        ("-d=64 -mode=1 -b=50 -s=129,1", "prefill_d64", 8, 64, (32, 32, 16)),
    ],
)
def test_tiers_are_upstreams(flags, tier, waves, keys, op):
    variant = variant_for(flags)
    tile = variant.tile
    assert (variant.tier, tile.waves, tile.n0, tile.mma) == (tier, waves, keys, op)


@pytest.mark.parametrize(
    ("flags", "knobs", "words"),
    [
        ("-page_block_size=24", {}, "not a multiple of 16"),
        ("-d=256", {}, "over 128"),
        ("-prec=fp8 -d=72", {}, "multiples of 16"),
        ("-p_drop=0.1", {}, "dropout"),
        ("-prec=bf16", {"n0": 128}, "needs 196608 bytes of LDS"),
        ("-prec=bf16", {"relayout": "lds"}, "is for fp8"),
        ("-prec=fp8", {"relayout": "bpermute2"}, "is for the m16 tiers"),
    ],
)
def test_refusals(flags, knobs, words):
    with pytest.raises(wb.Unsupported, match=words):
        variant_for(flags, **knobs)


@pytest.mark.parametrize(
    ("flags", "splits"),
    [("-b=1 -s_k=8192", 32), ("-b=32 -s_k=8192", 8), ("-b=512 -s_k=8192", 1), ("-s_k=300", 1)],
)
def test_automatic_splits_fill_the_gpu_and_keep_some_work(flags, splits):
    problem = wb.Problem.from_flags(f"-s=1 -h=8 -num_splits=0 -page_block_size=16 {flags}")
    assert split_count(problem, dispatch(problem).tile) == splits


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 2**29), st.integers(0, 2**31 - 1))
def test_division_by_multiplication_is_exact(value, n):
    _, magic, shift = map(int, divisor_fields("x", value).values())
    for dividend in (n, max(0, n // value * value - 1), 2**31 - 1):
        assert 2 * dividend * magic >> 32 >> shift == dividend // value


@pytest.mark.parametrize("splits", [1, 3])
def test_a_sample_validates_exactly_the_rows_that_it_wrote(splits):
    flags = "-prec=fp8bf16 -mode=1 -b=3 -h=12 -h_k=2 -s=100,1,50 -page_block_size=16 -mask=b"
    run = wb.run(f"{flags} -num_splits={splits}", sample=3 * splits, timing=False)
    assert run.valid and run.sampled
    assert run.validation.checked == np.isfinite(run.output).sum()
