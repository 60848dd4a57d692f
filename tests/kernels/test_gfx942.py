"""qr and qr_async on gfx942: its narrower matrix ops and copies, 32 banks, and FNUZ fp8."""

import random
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from pipeline_cases import FEATURES, assert_clean, random_problem

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant

BASE = "-prec=bf16 -b=2 -h=2 -d=64 -s=150 -s_k=200 -lse=1 "
each_pipeline = pytest.mark.parametrize("pipeline", ["qr", "qr_async"])


def run_on(problem, tensors):
    return run_variant(problem, dispatch(problem, "gfx942"), tensors, timing=False)


@pytest.mark.parametrize(
    ("flags", "knobs", "matrix_op"),
    [
        ("-d=128", {}, "v_mfma_f32_32x32x8_bf16"),
        ("-prec=fp16", {"m0": 16}, "v_mfma_f32_16x16x16_f16"),
    ],
)
def test_qr_async_is_the_default(flags, knobs, matrix_op):
    run = wb.run(BASE + flags, "gfx942", **knobs)
    assert_clean(run)
    assert run.variant.pipeline == "qr_async"
    assert {text.split()[0] for text in run.kernel.isa["text"] if "mfma" in text} == {matrix_op}
    assert "(modelled for MI300X)" in run.line
    assert knobs or run.launch.counters["SQ_LDS_BANK_CONFLICT"] == 0


@pytest.mark.wide(share=0.1)
@each_pipeline
@pytest.mark.parametrize("flags", FEATURES)
def test_feature(pipeline, flags):
    assert_clean(wb.run(BASE + flags, "gfx942", pipeline, timing=False))


@pytest.mark.wide(share=0.05)
@each_pipeline
@pytest.mark.parametrize("seed", range(20))
def test_random_problem(pipeline, seed):
    generator = random.Random(f"gfx942 {pipeline} {seed}")
    problem = random_problem(generator, dropout=pipeline == "qr")
    knobs = {"m0": generator.choice([None, None, 16, 64])}
    assert_clean(wb.run(problem, "gfx942", pipeline, schedule=seed, timing=False, **knobs))


@pytest.mark.parametrize("bits", [0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_any_nan_survives_the_cheap_rounding_of_weights(bits):
    problem = wb.Problem.from_flags(BASE + "-bias=e")
    bias = np.zeros((2, 2, 150, 200), np.float32)
    bias.view(np.uint32)[0, 1, 7, 90] = bias.view(np.uint32)[1, 0, 9] = bits
    run = run_on(problem, replace(make_tensors(problem), bias=bias))
    assert (np.isnan(run.output) == np.isnan(bias).any(axis=3, keepdims=True)).all()


def test_a_negative_scale_does_not_turn_fnuz_zeros_into_nan():
    run = wb.run(BASE + "-prec=fp8bf16 -init=ui -scale_s=-0.1", "gfx942", timing=False)
    assert (run.tensors.q == 0).any()
    assert_clean(run)


@pytest.mark.parametrize(
    ("target", "other", "words"),
    [
        ("gfx942", "gfx950", r"q holds OCP bytes.*gfx942 would misread as FNUZ.*float8_e4m3fnuz"),
        ("gfx950", "gfx942", r"q holds FNUZ bytes.*gfx950 would misread as OCP.*float8_e4m3fn\b"),
    ],
)
def test_the_other_flavour_of_fp8_is_refused_by_name(target, other, words):
    problem = wb.Problem.from_flags(BASE + "-prec=fp8bf16")
    variant, foreign = dispatch(problem, target), make_tensors(problem, other)
    with pytest.raises(wb.Unsupported, match=words):
        wb.attention(foreign.q, foreign.k, foreign.v, target=target)
    with pytest.raises(wb.Unsupported, match=words):
        variant.bind(problem, foreign)
    grid, block, args, _ = variant.bind(problem, make_tensors(problem, target))
    with pytest.raises(wb.Unsupported, match=words):
        variant.compile().launch(grid, block, args | {"q": foreign.q})


def test_a_kernel_with_no_fp8_matrix_op_may_take_either_flavour():
    kernel = wb.compile("__global__ void flip(char* x) { x[threadIdx.x] ^= 0x80; }", "gfx942")
    values = np.ones(64, ml_dtypes.float8_e4m3fn)
    kernel.launch(1, 64, [values])
    assert (values == -1).all()
