"""Every pipeline on a Hopper GPU, against the float64 reference."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hopper_cases import PIPELINES, needs_gpu
from pipeline_cases import FEATURES, random_problem

import workbench as wb
from workbench.fmha.dispatcher import dispatch, explain
from workbench.fmha.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.fmha.tiles import HEAD_SIZES
from workbench.fmha.unified.pipeline import TIERS

pytestmark = needs_gpu

BASE = "-prec=bf16 -b=2 -h=2 -d=128 -s=150 -s_k=200 -lse=1 -warmup=0 -repeat=1 "
PAGED = "-b=3 -mode=1 -h=6 -h_k=2 -s=1,90,7 -s_k=300,90,130 -mask=b -page_block_size=32"


def serves(pipeline, flags):
    return any(
        one.reason is None for one in explain(wb.Problem.from_flags(flags), "sm_90", pipeline)
    )


def served(flag_sets):
    return [
        (name, flags) for name in PIPELINES for flags in flag_sets if serves(name, BASE + flags)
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
    served([f"-d={d} -d_v={v} -prec={prec}" for d, v in HEAD_SIZES for prec in ("fp16", "bf16")]),
)
def test_default_kernel(pipeline, flags):
    assert_valid(wb.run(f"{BASE} {flags} -b=1 -s=300 -s_k=600 -mask=b", "sm_90", pipeline))


@pytest.mark.parametrize(
    "flags", ["-h=70 -s=400 -s_k=300 -mask=b", "-h=35 -h_k=5 -s=700 -s_k=700 -mask=t:90,0,3 -d=256"]
)
@pytest.mark.parametrize("copy", ["box", "async"])
def test_workgroups_that_take_several_jobs(flags, copy):
    """There are more query tiles than multiprocessors, and the first case has empty ones."""
    assert_valid(wb.run(BASE + flags, "sm_90", "tma_wgmma", copy=copy))


def test_the_last_section_of_heads_may_be_short():
    assert_valid(wb.run(BASE + "-b=1 -h=7 -s=260 -s_k=12000", "sm_90", "tma_wgmma"))


@pytest.mark.parametrize(
    "knobs",
    [{"n0": n0} for n0 in (64, 80, 96, 160, 176)]
    + [{"stages": 3}, {"n0": 64, "stages": 4}, {"q_in": "lds"}, {"turns": "free"}],
    ids=str,
)
def test_knob_of_the_tuned_pipeline(knobs):
    assert_valid(wb.run(BASE + "-h=40 -s=300 -s_k=900 -mask=b", "sm_90", "tma_wgmma", **knobs))


@pytest.mark.parametrize("prec", ["fp16", "bf16", "fp8 -qscale=pt", "fp8bf16 -qscale=pt"])
@pytest.mark.parametrize(("d", "m0"), [(d, m0) for d, sizes in TIERS.items() for m0 in sizes])
def test_unified_tier(d, m0, prec):
    flags = f"{BASE} {PAGED} -prec={prec} -d={d}"
    assert_valid(wb.run(flags, "sm_90", "unified", m0=m0))
    if "fp8" in prec:
        choices = {how: {"m0": m0, "relayout": how} for how in ("bpermute", "lds", "none")}
        table = wb.time_ab(flags, choices)
        assert table["valid"].tolist() == table["same_bits"].tolist() == [True, True, False]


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
    assert_valid(wb.run(problem.replace(warmup=0, repeat=1), "sm_90", pipeline))


@pytest.mark.parametrize("growth", [1.02, 0.98])
@pytest.mark.parametrize("pipeline", ["qr_async_trload", "tma_wgmma"])
def test_scores_that_keep_growing_or_falling(pipeline, growth):
    problem = wb.Problem.from_flags(BASE + "-s_k=700")
    tensors = make_tensors(problem)
    tensors.k[:] = tensors.k * growth ** (np.arange(700) - 350.0)[:, None]
    assert_valid(run_on(problem, pipeline, tensors))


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
