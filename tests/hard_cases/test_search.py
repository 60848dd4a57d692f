"""The twists do what they say, shrinking finds the smallest case, and our pipelines pass."""

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import workbench as wb
from workbench.experiments.hard.edges import Case
from workbench.experiments.hard.shrinking import shrink
from workbench.experiments.hard.twists import FAR_BATCH, twisted
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.forward import reference_outputs

SMALL = wb.Problem(b=FAR_BATCH, h=1, s=5, s_k=40, d=32)


@pytest.mark.parametrize(
    ("twist", "page"), [("far_apart", 0), ("far_apart", 16), ("nan_gaps", 0)], ids=str
)
def test_a_twist_of_memory_keeps_the_values(twist, page):
    problem = SMALL.replace(page_block_size=page)
    plain = make_tensors(problem)
    moved = twisted(problem, plain, twist)
    assert np.array_equal(*(reference_outputs(problem, one)[0] for one in (plain, moved)))
    if twist == "nan_gaps":
        assert np.isnan(moved.v.base).sum() == moved.v.base.size - moved.v.size > 0
    else:
        last = moved.v[moved.block_table.max() if page else -1]
        assert byte_bounds(last)[0] - byte_bounds(moved.v)[0] >= 2**32 * moved.v.itemsize


@pytest.mark.parametrize(("twist", "sign"), [("high_scores", 1), ("low_scores", -1)])
def test_extreme_scores_are_beyond_float32(twist, sign):
    problem = SMALL.replace(scale_s=128 / 32)
    _, lse = reference_outputs(problem, twisted(problem, make_tensors(problem), twist))
    assert (sign * lse).min() > np.log(np.finfo(np.float32).max)


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(case):
        p = case.problem()
        return p.h // p.h_k >= 3 and max(p.k_lengths) > 70 and p.mask.sinks > 1

    flags = {"mode": 1, "b": 3, "h": 14, "h_k": 2, "s": (9, 0, 200), "s_k": (5, 300, 7), "lse": 1}
    case = Case("", flags | {"mask": "b:40,3,9", "prec": "bf16"}, "low_scores")
    smallest = shrink(case, fails, pinned=["prec"])
    assert smallest.twist is None
    assert smallest.problem() == wb.Problem(
        prec="bf16", b=1, h=3, h_k=1, s=0, s_k=71, mask="t:-1,0,2"
    )


def test_only_a_failure_shrinks_and_the_printed_forms_repeat_it():
    knobs = {"lds_plan": "swizzle_mismatch", "m0": 64}
    trial = wb.try_case("qr_async_trload", "-b=1 -h=1 -s=3 -s_k=64 -d=128", schedule=4, **knobs)
    assert list(trial.symptoms) == ["wrong_output"]
    assert wb.Problem.from_flags(trial.ck_command) == trial.problem.replace(init="nf")
    printed = {"wb": wb}
    exec(trial.pytest_case, printed)
    with pytest.raises(AssertionError, match="wrong_output"):
        printed["test_qr_async_trload_wrong_output"]()


def test_weights_that_underflow_beside_a_zero_of_v_are_no_failure():
    flags = "-prec=fp8bf16 -b=2 -h=2 -s=257 -s_k=128 -d=64 -scale_s=2 -mask=t:3,0 -seed=580"
    trial = wb.try_case("unified", flags)
    assert trial.passed, trial
    assert trial.run.output[0, 1, 104, 31] == 0


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize(
    ("pipeline", "target", "only"),
    [
        ("qr", "gfx950", "-d=32"),
        ("qr", "gfx950", "-prec=fp8bf16 -d=64"),
        ("qr", "gfx942", "-d=32"),
        ("qr", "gfx1250", "-d=32"),
        ("qr_async", "gfx942", "-d=64"),
        ("qr_async", "gfx950", "-d=32"),
        ("qr_async_trload", "gfx950", "-prec=bf16 -d=64"),
        ("qr_tdm", "gfx1250", "-d=128"),
        ("qr_async_load", "gfx1250", "-d=128"),
        ("unified", "gfx950", "-prec=bf16 -d=64"),
        ("unified", "gfx950", "-prec=fp8bf16 -d=64"),
    ],
)
def test_our_pipelines_pass(pipeline, target, only):
    cases = wb.hard_cases(pipeline, only, target=target)
    assert cases.passed, cases.failures.to_string()
    assert cases.summary()["valid"]["offsets over 32 bits"] > 0
    with pytest.raises(wb.WorkbenchError, match="only a failing case"):
        cases.shrink()
