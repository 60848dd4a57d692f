"""qr and qr_async with 8-bit inputs, on every AMD targets."""

import random
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from pipeline_cases import FEATURES, assert_clean, assert_lean, random_problem

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import run_variant
from workbench.support.errors import Unsupported

BASE = "-prec=fp8bf16 -qscale=pt -b=2 -h=2 -d=64 -s=150 -s_k=200 -lse=1 "
MATRIX_OPS = {
    "gfx942": "v_mfma_f32_32x32x16_fp8_fp8",
    "gfx950": "v_mfma_f32_32x32x16_fp8_fp8",
    "gfx1250": "v_wmma_f32_16x16x64_fp8_fp8",
}
each_target = pytest.mark.parametrize("target", MATRIX_OPS)


@each_target
@pytest.mark.parametrize("prec", ["fp8", pytest.param("fp8bf16", marks=pytest.mark.wide)])
def test_fp8_has_its_own_matrix_op(target, prec):
    fp8 = ml_dtypes.float8_e4m3fnuz if target == "gfx942" else ml_dtypes.float8_e4m3fn
    output = fp8 if prec == "fp8" else ml_dtypes.bfloat16
    run = wb.run(BASE + f"-prec={prec} -d=128 -mask=b", target, timing=False)
    assert_clean(run)
    assert_lean(run.variant)
    assert run.variant.pipeline == ("qr" if target == "gfx1250" else "qr_async")
    assert run.output.dtype == output
    assert "_pertensor_" in run.variant.name
    mnemonics = {text.split()[0] for text in run.kernel.isa["text"]}
    assert {name for name in mnemonics if "mma" in name or "mfma" in name} == {MATRIX_OPS[target]}


@each_target
@pytest.mark.parametrize("descale", ["q_descale", "k_descale", "v_descale"])
def test_each_descale_matters(target, descale):
    run = wb.run(BASE, target, timing=False)
    assert run.valid
    other = replace(run.tensors, **{descale: 1.5 * getattr(run.tensors, descale)})
    assert not validate(run.problem, other).valid


@pytest.mark.wide(share=0.1)
@each_target
@pytest.mark.parametrize("flags", [*FEATURES, "-p_drop=0.3", "-qscale=n", "-s_k=3000 -b=1"])
def test_feature(target, flags):
    assert_clean(wb.run(BASE + flags, target, timing=False))


@each_target
def test_rows_of_odd_bytes(target):
    assert_clean(wb.run(BASE + "-prec=fp8 -d=21 -d_v=19", target, timing=False))


@pytest.mark.wide(share=0.1)
@each_target
@pytest.mark.parametrize("seed", range(12))
def test_random_problem(target, seed):
    generator = random.Random(f"fp8 {target} {seed}")
    prec = generator.choice(["fp8", "fp8bf16"])
    problem = random_problem(generator, dropout=True).replace(prec=prec, qscale="pt")
    pipeline, knobs = generator.choice([None, "qr"]), {"m0": generator.choice([None, 64])}
    assert_clean(wb.run(problem, target, pipeline, schedule=seed, timing=False, **knobs))


@each_target
def test_an_fp8_output_saturates_and_keeps_nan(target):
    problem = wb.Problem.from_flags(BASE + "-prec=fp8 -d=128")
    tensors = replace(make_tensors(problem, target), v_descale=4.0)
    largest = 240 if target == "gfx942" else 448
    tensors.v[..., :64], tensors.v[..., 64:] = largest, -largest
    tensors.q[0, 0, 5, 0] = np.nan
    wanted = tensors.v[:, :, :150].astype(np.float32)
    wanted[0, 0, 5] = np.nan
    run = run_variant(problem, dispatch(problem, target), tensors, timing=False)
    np.testing.assert_array_equal(run.output.astype(np.float32), wanted)


def test_attention_takes_fp8_arrays():
    problem = wb.Problem.from_flags(BASE + "-qscale=n -lse=0")
    tensors = make_tensors(problem)
    output = wb.attention(tensors.q, tensors.k, tensors.v, target="gfx1250")
    assert validate(problem, replace(tensors, o=output)).valid


def test_refusals():
    problem = wb.Problem.from_flags(BASE + "-bias=e")
    with pytest.raises(Unsupported, match="n0 of at least 64"):
        dispatch(problem, "gfx1250", knobs={"n0": 32})
    with pytest.raises(Unsupported, match="prec=fp8bf16 on sm_90"):
        dispatch(problem, "sm_90", "qr")
    tensors = make_tensors(problem)
    with pytest.raises(wb.WorkbenchError, match="bias is float8_e4m3fn"):
        dispatch(problem).bind(problem, replace(tensors, bias=tensors.bias.astype(tensors.q.dtype)))
