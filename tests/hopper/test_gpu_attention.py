"""Every pipeline on a Hopper GPU, against the float64 reference."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hopper_cases import PIPELINES, needs_gpu
from pipeline_cases import FEATURES, random_problem

import workbench as wb
from workbench.experiments.hard.twists import twisted
from workbench.fmha.dispatcher import dispatch, explain
from workbench.fmha.pipelines.tiles import HEAD_SIZES
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.studies.hopper.p_relayout import RELAYOUTS

pytestmark = needs_gpu

BASE = "-prec=bf16 -b=2 -h=2 -d=128 -s=150 -s_k=200 -lse=1 -warmup=0 -repeat=1 "
PRECISIONS = ("fp16", "bf16")
PAGED = "-b=3 -mode=1 -h=6 -h_k=2 -s=1,90,7 -s_k=300,90,130 -mask=b -page_block_size=32"


def serves(pipeline, flags):
    return any(
        one.reason is None for one in explain(wb.Problem.from_flags(flags), "sm_90", pipeline)
    )


def served(flag_sets, pipelines=PIPELINES):
    return [
        (name, flags) for name in pipelines for flags in flag_sets if serves(name, BASE + flags)
    ]


def assert_valid(run):
    assert run.valid, f"{run.problem.to_flags()} on {run.variant.name}: {run.validation}"
    assert run.launch is None or run.launch.backend == "cuda"


def run_on(problem, pipeline, tensors):
    return run_variant(problem, dispatch(problem, "sm_90", pipeline), tensors)


@pytest.mark.parametrize(("pipeline", "flags"), served([*FEATURES, "-p_drop=0.2", "-s=20"]))
def test_feature(pipeline, flags):
    assert_valid(wb.run(BASE + flags, "sm_90", pipeline))


@pytest.mark.parametrize(
    ("pipeline", "flags"),
    served([f"-d={d} -d_v={v} -prec={prec}" for d, v in HEAD_SIZES for prec in PRECISIONS]),
)
def test_default_kernel(pipeline, flags):
    assert_valid(wb.run(f"{BASE} {flags} -b=1 -s=300 -s_k=600 -mask=b", "sm_90", pipeline))


@pytest.mark.parametrize(
    "flags", ["-h=35 -s=500 -s_k=200 -mask=b", "-h=20 -h_k=5 -s=700 -s_k=700 -mask=t:90,0,3 -d=64"]
)
@pytest.mark.parametrize("knobs", [{}, {"copy": "async"}, {"consumers": 3}], ids=str)
def test_workgroups_that_take_several_jobs(flags, knobs):
    """There are more query tiles than multiprocessors, and the first case has empty ones."""
    assert_valid(wb.run(BASE + flags, "sm_90", "tma_wgmma", **knobs))


@pytest.mark.parametrize(
    "flags",
    [flags for _, flags in served(FEATURES, ["tma_wgmma"])]
    + [f"-d={d} -prec={prec} -s=450" for d in (64, 128, "192 -d_v=128") for prec in PRECISIONS],
)
def test_three_consumers(flags):
    assert_valid(wb.run(BASE + flags, "sm_90", "tma_wgmma", consumers=3))


def test_the_last_section_of_heads_may_be_short():
    assert_valid(wb.run(BASE + "-b=1 -h=7 -s=260 -s_k=12000", "sm_90", "tma_wgmma"))


@pytest.mark.parametrize(
    "knobs",
    [{"n0": n0} for n0 in (64, 80, 96)]
    + [{"stages": 3}, {"n0": 64, "stages": 4}, {"q_in": "lds"}, {"turns": "free"}],
    ids=str,
)
def test_knob_of_the_tuned_pipeline(knobs):
    assert_valid(wb.run(BASE + "-h=40 -s=300 -s_k=900 -mask=b", "sm_90", "tma_wgmma", **knobs))


@pytest.mark.parametrize("prec", ["fp16", "bf16", "fp8 -qscale=pt", "fp8bf16 -qscale=pt"])
@pytest.mark.parametrize(("d", "m0"), TIER_SIZES.values())
def test_unified_tier(d, m0, prec):
    flags = f"{BASE} {PAGED} -prec={prec} -d={d}"
    assert_valid(wb.run(flags, "sm_90", "unified", m0=m0))
    if "fp8" in prec:
        choices = {how: {"m0": m0, "relayout": how} for how in RELAYOUTS}
        table = wb.time_ab(flags, choices)
        assert table["valid"].tolist() == table["same_bits"].tolist() == [True, True, True, False]


def test_split_keys():
    assert_valid(wb.run(f"{BASE} {PAGED} -num_splits=3", "sm_90", "unified"))


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_random_problem(pipeline, seed):
    generator = random.Random(f"sm_90 {pipeline} {seed}")
    problem = random_problem(generator, dropout=pipeline == "qr")
    while not serves(pipeline, problem.to_flags()):
        problem = random_problem(generator, dropout=False)
    three = pipeline == "tma_wgmma" and seed % 2 and problem.d_v <= 128
    knobs = {"consumers": 3} if three else {}
    assert_valid(wb.run(problem.replace(warmup=0, repeat=1), "sm_90", pipeline, **knobs))


@pytest.mark.parametrize("growth", [1.02, 0.98])
@pytest.mark.parametrize("pipeline", ["qr_async_trload", "tma_wgmma"])
def test_scores_that_keep_growing_or_falling(pipeline, growth):
    problem = wb.Problem.from_flags(BASE + "-s_k=700")
    tensors = make_tensors(problem)
    tensors.k[:] = tensors.k * growth ** (np.arange(700) - 350.0)[:, None]
    assert_valid(run_on(problem, pipeline, tensors))


@pytest.mark.parametrize("keys", [slice(500, 501), slice(384, 640)], ids=["one key", "two tiles"])
@pytest.mark.parametrize("power_of_two", [7, 9, 12.9, 13.1, 17, 130, 3000])
@pytest.mark.parametrize("prec", PRECISIONS)
def test_a_late_jump_of_the_scores(prec, power_of_two, keys):
    """Around the headroom, the largest sum that is let through, and fp16's and float's limits."""
    problem = wb.Problem.from_flags(BASE + f"-prec={prec} -b=1 -s_k=900 -scale_s={np.log(2)}")
    tensors = make_tensors(problem)
    tensors.q[...] = tensors.q / 64
    tensors.q[..., 0] = np.arange(150) % 3 - 1
    tensors.k[..., 0] = 0
    tensors.k[..., keys, 0] = power_of_two
    assert_valid(run_on(problem, "tma_wgmma", tensors))


@pytest.mark.parametrize("twist", ["nan_gaps", "high_scores", "low_scores", "rising_scores"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_hard_inputs(pipeline, twist):
    problem = wb.Problem.from_flags(BASE + "-s_k=700 -scale_s=4 -mask=b")
    assert_valid(run_on(problem, pipeline, twisted(problem, make_tensors(problem), twist)))


@pytest.mark.parametrize("pipeline", ["qr_async_trload", "tma_wgmma"])
def test_a_nan_reaches_its_own_rows_only(pipeline):
    problem = wb.Problem.from_flags(BASE + "-mask=t")
    tensors = make_tensors(problem)
    tensors.q[0, 0, 5, 3] = tensors.k[1, 1, 100, 0] = np.nan
    wanted = np.zeros((2, 2, 150), bool)
    wanted[0, 0, 5] = wanted[1, 1, 100:] = True
    assert (np.isnan(run_on(problem, pipeline, tensors).output) == wanted[..., None]).all()


VIEWS = {
    "reversed": lambda x: x[:, :, ::-1],
    "reversed_heads": lambda x: x[::-1, ::-1],
    "one_head": lambda x: np.broadcast_to(x[:1, :1], x.shape),
    "nan_between_rows": lambda x: np.pad(x, [(0, 0)] * 3 + [(0, 8)], constant_values=np.nan)[
        ..., :-8
    ],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("pipeline", ["qr_async_trload", "tma_wgmma"])
def test_any_view_of_the_inputs(pipeline, view):
    problem = wb.Problem.from_flags(BASE + "-d=104")
    t = make_tensors(problem)
    views = {name: VIEWS[view](getattr(t, name)) for name in "qkv"}
    assert_valid(run_on(problem, pipeline, replace(t, **views)))
