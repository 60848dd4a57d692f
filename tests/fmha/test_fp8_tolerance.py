"""What the fp8 tolerance lets through, on outputs made in NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.forward import reference_outputs
from workbench.fmha.reference.validation import validate

BASE = "-qscale=pt -b=1 -h=1 -d=64 -s=32 "


def verdict_on(problem, tensors, output):
    return validate(problem, replace(tensors, o=output.astype(tensors.o.dtype)))


@pytest.mark.parametrize("prec", ["fp8", "fp8bf16", "fp8fp32"])
@pytest.mark.parametrize("flags", ["-s_k=40", "-s_k=8192", "-s_k=512 -init=uf", "-scale_s=3"])
def test_zeros_and_flipped_signs_are_rejected(prec, flags):
    problem = Problem.from_flags(f"{BASE} -prec={prec} {flags}")
    tensors = make_tensors(problem)
    right = reference_outputs(problem, tensors)[0]
    assert verdict_on(problem, tensors, right).valid
    assert verdict_on(problem, tensors, 0 * right).wrong_share > 0.6
    assert verdict_on(problem, tensors, -right).wrong_share > 0.6


def test_the_fixed_tolerance_of_ck_passes_zeros_on_long_rows():
    problem = Problem.from_flags(f"{BASE} -prec=fp8bf16 -s_k=8192 -scale_s=0.06")
    tensors = make_tensors(problem)
    verdict = verdict_on(problem, tensors, np.zeros(tensors.o.shape))
    assert verdict.wrong_share_by_ck == 0
    assert not verdict.valid


def test_a_peaked_row_may_not_lose_a_tenth():
    problem = Problem.from_flags(f"{BASE} -prec=fp8bf16 -s_k=256 -scale_s=3")
    tensors = make_tensors(problem)
    right = reference_outputs(problem, tensors)[0]
    assert verdict_on(problem, tensors, 0.9 * right).wrong_share > 0.8
