"""Every pipeline, run against the float64 reference."""

import mmap
import random
from dataclasses import replace

import numpy as np
import pytest
from pipeline_cases import FEATURES, assert_clean, random_problem

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.support.errors import WorkbenchError

PIPELINES = ("qr", "qr_async", "qr_async_trload")
BASE = "-prec=bf16 -b=2 -h=2 -d=64 -s=150 -s_k=200 -lse=1 "


def run_on(problem, pipeline, tensors):
    return run_variant(problem, dispatch(problem, "gfx950", pipeline), tensors, timing=False)


@pytest.mark.parametrize("flags", FEATURES)
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_feature(pipeline, flags):
    assert_clean(wb.run(BASE + flags, pipeline=pipeline, timing=False))


@pytest.mark.wide(share=0.5)
@pytest.mark.parametrize(("d", "d_v"), [(32, 32), (128, 128), (192, 128), (256, 256)])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_head_size(pipeline, d, d_v):
    problem = wb.Problem(prec="bf16", b=1, h=1, s=140, s_k=400, d=d, d_v=d_v, mask="b")
    for schedule in ("early", "late"):
        assert_clean(wb.run(problem, pipeline=pipeline, schedule=schedule, timing=False))


@pytest.mark.parametrize(
    ("flags", "m0"),
    [("-mask=b", 64), ("-d=256", 64), ("-d=37 -bias=e -p_drop=0.1 -prec=fp16", 128)],
)
def test_qr_on_wave32(flags, m0):
    assert_clean(wb.run(BASE + flags, "gfx1250", "qr", m0=m0, timing=False))


@pytest.mark.parametrize("flags", ["-s=1 -d=128", "-s=16 -mask=b", "-s=17 -d=128 -mask=b", "-s=32"])
def test_decode_tile(flags):
    run = wb.run(BASE + "-prec=fp16 " + flags, pipeline="qr_async_trload", timing=False)
    assert run.variant.tile.waves == 1
    assert_clean(run)


@pytest.mark.parametrize("flags", ["-p_drop=0.2", "-p_drop=0.9 -mode=1 -drop_seed=7 -mask=t:30,0"])
def test_dropout(flags):
    assert_clean(wb.run(BASE + flags, pipeline="qr", timing=False))


@pytest.mark.wide(share=0.03)
@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_random_problem(pipeline, seed):
    generator = random.Random(f"{pipeline} {seed}")
    problem = random_problem(generator, dropout=pipeline == "qr")
    schedule = generator.choice(["early", "late", seed])
    assert_clean(wb.run(problem, pipeline=pipeline, schedule=schedule, timing=False))


@pytest.mark.wide(share=0.02)
@pytest.mark.parametrize("d", [32, 64, 128, 192, 256])
@pytest.mark.parametrize("n0", [32, 64, 128])
@pytest.mark.parametrize("m0", [16, 32, 64, 128, 256])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_any_tile_is_right_or_refused_for_its_size(pipeline, m0, n0, d):
    problem = wb.Problem(b=1, h=1, s=m0 + 20, s_k=400, d=d, d_v=128 if d == 192 else d, mask="b")
    try:
        variant = dispatch(problem, "gfx950", pipeline, {"m0": m0, "n0": n0})
    except WorkbenchError as refusal:
        assert "equal shares" in str(refusal) or "bytes of LDS" in str(refusal)
    else:
        assert_clean(run_variant(problem, variant, make_tensors(problem), timing=False))


@pytest.mark.parametrize("growth", [1.02, 0.98])
def test_scores_that_keep_growing_or_falling(growth):
    problem = wb.Problem.from_flags(BASE + "-s_k=700")
    tensors = make_tensors(problem)
    tensors.k[:] = tensors.k * growth ** (np.arange(700) - 350.0)[:, None]
    assert_clean(run_on(problem, "qr_async_trload", tensors))


def test_huge_scores_pick_one_key_exactly():
    problem = wb.Problem.from_flags(BASE + "-scale_s=1e12")
    tensors = make_tensors(problem)
    q, k = tensors.q.astype(np.float64), tensors.k.astype(np.float64)
    best = (q @ k.swapaxes(2, 3)).argmax(axis=3)
    output = run_on(problem, "qr_async_trload", tensors).output
    assert (output == np.take_along_axis(tensors.v, best[..., None], axis=2)).all()


@pytest.mark.parametrize("hidden", [-np.inf, -1e9, np.finfo(np.float32).min])
def test_a_float_bias_that_hides_keys(hidden):
    problem = wb.Problem.from_flags(BASE + "-bias=e")
    bias = np.zeros((2, 2, 150, 200), np.float32)
    bias[..., :70] = bias[..., 130:] = hidden
    tensors = replace(make_tensors(problem), bias=bias)
    assert_clean(run_on(problem, "qr_async_trload", tensors))


def test_a_nan_reaches_its_own_rows_only():
    problem = wb.Problem.from_flags(BASE + "-mask=t")
    tensors = make_tensors(problem)
    tensors.q[0, 0, 5, 3] = tensors.k[1, 1, 100, 0] = np.nan
    run = run_on(problem, "qr_async_trload", tensors)
    wanted = np.zeros((2, 2, 150), bool)
    wanted[0, 0, 5] = wanted[1, 1, 100:] = True
    assert (np.isnan(run.output) == wanted[..., None]).all()
    assert (np.isnan(run.lse) == wanted).all()


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_offsets_beyond_4_gib(pipeline):
    """Heads and rows lie far apart in a mapping of which only the touched pages exist."""
    problem = wb.Problem.from_flags(BASE + "-b=1 -s=1100 -s_k=1100 -mask=t:100,0")
    tensors = make_tensors(problem)
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000)
    pool = mmap.mmap(-1, 10 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    pool.madvise(mmap.MADV_NOHUGEPAGE)
    spread = {}
    for index, name in enumerate("qkvo"):
        dense = getattr(tensors, name)
        spread[name] = np.ndarray(
            dense.shape, dense.dtype, pool, index * 256, (0, 5 << 30, 4 << 20, 2)
        )
        spread[name][:] = dense
    tensors = replace(tensors, **spread)
    variant = dispatch(problem, "gfx950", pipeline)
    assert variant.bind(problem, tensors).args["k"] is spread["k"]
    assert_clean(run_variant(problem, variant, tensors, backend="emulator", timing=False))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, :, ::-1],
        lambda x: np.broadcast_to(x[:, :, :1], x.shape),
        lambda x: np.pad(x, [(0, 0)] * 3 + [(1, 2)], constant_values=np.nan)[..., 1:-2],
        lambda x: np.pad(x, [(0, 0)] * 3 + [(0, 8)], constant_values=np.nan)[..., :-8],
        lambda x: x[::-1, ::-1],
    ],
    ids=["reversed", "one_row", "misaligned", "nan_between_rows", "reversed_heads"],
)
def test_any_view_of_the_inputs(view):
    problem = wb.Problem.from_flags(BASE + "-d=40")
    t = make_tensors(problem)
    tensors = replace(t, q=view(t.q), k=view(t.k), v=view(t.v))
    assert_clean(run_on(problem, "qr_async_trload", tensors))


def test_tensors_of_another_problem_are_refused():
    problem = wb.Problem.from_flags(BASE)
    variant = dispatch(problem)
    with pytest.raises(WorkbenchError, match=r"k is bfloat16\[2, 2, 9, 64\]"):
        variant.bind(problem, make_tensors(problem.replace(s_k=9)))
    with pytest.raises(WorkbenchError, match="slopes does not go with bias=n"):
        variant.bind(problem, make_tensors(problem.replace(bias="a")))
