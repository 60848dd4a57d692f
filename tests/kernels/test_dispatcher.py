import itertools

import pytest

from workbench.fmha.dispatcher import dispatch, explain
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported, WorkbenchError


@pytest.mark.parametrize(
    ("flags", "target", "pipeline", "m0", "d"),
    [
        ("-d=256 -prec=bf16", "gfx950", "qr_async_trload", 128, 256),
        ("-s=16", "gfx950", "qr_async_trload", 16, 128),
        ("-s=17 -d=40", "gfx950", "qr_async_trload", 32, 64),
        ("-s=33", "gfx950", "qr_async_trload", 128, 128),
        ("-mode=1 -s=1,500", "gfx950", "qr_async_trload", 128, 128),
        ("-d=160 -d_v=128", "gfx950", "qr_async_trload", 128, 192),
        ("-d=160", "gfx950", "qr_async_trload", 128, 256),
        ("-d=16 -d_v=64 -p_drop=0.1", "gfx950", "qr", 128, 64),
        ("-d=32", "gfx1250", "qr", 64, 32),
    ],
)
def test_the_first_match_wins(flags, target, pipeline, m0, d):
    variant = dispatch(Problem.from_flags(flags), target)
    assert (variant.pipeline, variant.tile.m0, variant.tile.d) == (pipeline, m0, d)


def test_names_are_spelled_as_in_ck():
    variant = dispatch(Problem(prec="bf16", d=256, mask="t"))
    assert variant.name == (
        "fmha_fwd_d256_bf16_batch_b128x64x256x256x64x256_r4x1x1_r4x1x1_w32x32x16_w32x32x16_"
        "qr_async_trload_vr_psskddv_nlogits_nbias_mc_nlse_ndropout_nskip_nqscale_trload_nsink"
    )


def test_different_code_has_different_names():
    problems = [Problem(d=d, bias=bias) for d in (100, 128, 256) for bias in "ne"]
    knobs = [{}, {"m0": 64}, {"n0": 32}, {"buffers": 1}, {"buffers": 2}]
    knobs += [{"lds_plan": plan} for plan in KNOBS["lds_plan"].values]
    sources = {}
    for problem, chosen in itertools.product(problems, knobs):
        variant = dispatch(problem, knobs=chosen)
        assert sources.setdefault(variant.name, variant.source) == variant.source


def test_shapes_and_masks_share_one_build():
    plain = dispatch(Problem())
    other = dispatch(Problem(mode=1, s=(70, 300), d=72, h_k=2, mask="b:5,1,2", lse=1, init_sink=1))
    assert plain.source == other.source
    assert plain.name != other.name


def test_every_candidate_has_its_reason():
    other_gpu, *reasons = map(str, explain(Problem(s=20)))
    assert other_gpu == "tma_wgmma: not built for gfx950"
    assert "a decode tile, for at most 16 queries" in reasons[0]
    assert reasons[1] == "qr_async_trload 32x32x128x128x32x128: chosen"
    assert sum(reason.endswith("chosen") for reason in reasons) == 1
    assert "qr 128x128x32x128x32x128: would serve, but qr_async_trload comes first" in reasons


@pytest.mark.parametrize(
    ("flags", "choices", "cause"),
    [
        ("-p_drop=0.1", {"pipeline": "qr_async"}, "does not support dropout"),
        ("-d=512", {}, "d=512"),
        ("-prec=fp32", {}, "prec=fp32"),
        ("-s_knew=4 -rotary_dim=16", {}, "append_kv or rotary"),
        ("", {"pipeline": "qr_async_trload", "target": "gfx1250"}, "not built for gfx1250"),
        ("", {"pipeline": "fast"}, "unknown pipeline 'fast'"),
        ("", {"pipeline": "qr", "knobs": {"lds_plan": "fixed"}}, "has no knob lds_plan"),
        ("", {"knobs": {"lds_plan": "compact", "buffers": 2}}, "does not go with buffers=2"),
        ("-d=256", {"knobs": {"buffers": 2, "n0": 128}}, "needs 262144 bytes of LDS"),
        ("", {"pipeline": "qr_async", "knobs": {"n0": 32}}, "equal shares"),
    ],
)
def test_refusals_name_their_cause(flags, choices, cause):
    with pytest.raises(Unsupported, match=cause):
        dispatch(Problem.from_flags(flags), **choices)


def test_a_refusal_gives_a_reason_once_and_only_for_the_targets_pipelines():
    with pytest.raises(Unsupported) as refusal:
        dispatch(Problem(d=512), "gfx942")
    assert str(refusal.value).endswith("on gfx942: qr_async, qr: d=512, d_v=512 is over 256")


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [({"bufers": 2}, "unknown knob 'bufers'"), ({"m0": 48}, "m0=48 is not one of 16, 32")],
)
def test_bad_knobs(knobs, cause):
    with pytest.raises(WorkbenchError, match=cause):
        dispatch(Problem(), knobs=knobs)


def test_knobs_take_text_and_report_their_defaults():
    variant = dispatch(Problem(d=256), knobs={"n0": "32", "buffers": None})
    assert variant.knobs == {"m0": 128, "n0": 32, "buffers": 1, "lds_plan": "fixed"}


def test_workgroups_cover_each_row_once():
    problem = Problem(mode=1, b=3, h=2, s=(300, 0, 128))
    variant = dispatch(problem)
    written = [
        (sequence, head, row)
        for workgroup in itertools.product(range(2), range(3), range(3))
        for sequence, head, rows in variant.rows(problem, workgroup)
        for row in rows
    ]
    wanted = [(s, h, r) for s in range(3) for h in range(2) for r in range(problem.q_lengths[s])]
    assert sorted(written) == wanted
