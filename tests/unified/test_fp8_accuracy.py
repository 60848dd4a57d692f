"""fp8 attention keeps the mass of long rows, and its validation is no formality."""

from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.validation import validate
from workbench.fmha.runs import run_variant

BASE = "-prec=fp8bf16 -b=1 -h=1 -page_block_size=64"
KEYS = 8192


@pytest.mark.parametrize("shape", ["-s=8 -d=128", "-s=40 -d=64 -num_splits=4"])
def test_zeros_flipped_signs_and_each_wrong_descale_are_rejected(shape):
    run = wb.run(f"{BASE} {shape} -qscale=pt -s_k={KEYS}", timing=False)
    assert run.valid
    for wrong in (np.zeros_like(run.output), -run.output):
        assert validate(run.problem, replace(run.tensors, o=wrong)).wrong_share > 0.6
    for name in ("q_descale", "k_descale", "v_descale"):
        other = replace(run.tensors, **{name: 1.5 * getattr(run.tensors, name)})
        assert not validate(run.problem, other).valid


@pytest.mark.parametrize("peak_at", [0, KEYS - 1])
@pytest.mark.parametrize("shape", ["-s=16 -d=128", "-s=64 -d=64", "-s=32 -d=128 -num_splits=8"])
def test_with_v_all_ones_a_long_peaked_row_gives_one(shape, peak_at):
    """One key stands 6 to 9 above 8,191 others, which still hold over half of the mass.

    Their weights are 2^-9 to 2^-13 of the peak's, so plain E4M3 would round most of them to zero.
    """
    problem = wb.Problem.from_flags(f"{BASE} {shape} -s_k={KEYS} -scale_s=1")
    tensors = make_tensors(problem)
    tensors.v[:], tensors.q[:] = 1, 0
    tensors.q[0, 0, :, 0], tensors.q[0, 0, :, 1] = np.linspace(6, 9, problem.s), 0.25
    tensors.k[..., 0] = 0
    tensors.k[tensors.block_table[0, peak_at // 64], 0, peak_at % 64, 0] = 1
    run = run_variant(problem, dispatch(problem), tensors, check=False, timing=False)
    worst = np.abs(run.output.astype(float) - 1).max()
    print(f"worst |output - 1|: {worst}")
    assert run.valid and worst < 0.02
