import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant

SOFTMAX = """extern "C" __global__ void k(const float* scores, float* out) {
  const float* row = scores + 2 * (blockIdx.x * 64 + threadIdx.x);
  const float top = fmaxf(row[0], row[1]);
  const float weight = __builtin_amdgcn_exp2f(row[0] - top);
  out[blockIdx.x * 64 + threadIdx.x] = KEEP ? weight * 3 : top == -INFINITY ? 0 : weight;
}"""


def softmax(scores, target="gfx950", keep=1):
    out = np.zeros(scores.shape[:2], np.float32)
    kernel = wb.compile(SOFTMAX, target, defines={"KEEP": keep, "INFINITY": "__builtin_inff()"})
    return kernel.launch(len(scores), 64, {"scores": scores, "out": out}), out


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_an_empty_row_is_traced_to_its_subtraction(target):
    scores = np.ones((3, 64, 2), np.float32)
    scores[2, 37] = -np.inf
    launch, _ = softmax(scores, target)
    (row,) = launch.first_nan().itertuples()
    assert (row.workgroup, row.line, row.store_line) == ((2, 0, 0), 4, 5)
    assert row.wave * launch.request.kernel.wave_size + row.lane == 37
    assert row.text.startswith("v_sub_f32")
    assert row.cause.count("= -inf") == 2
    assert launch.first_nan(workgroup=1).empty


def test_a_nan_that_is_selected_away_is_not_reported():
    launch, out = softmax(np.full((1, 64, 2), -np.inf, np.float32), keep=0)
    assert not out.any()
    assert launch.first_nan().empty


def test_a_nan_in_the_input_is_named():
    scores = np.ones((2, 64, 2), np.float32)
    scores[1, 5, 0] = np.nan
    assert "loaded from scores[1,5,0]" in softmax(scores)[0].first_nan().cause[0]


def test_a_nan_in_v_is_named_through_lds_and_the_matrix_core():
    problem = wb.Problem.from_flags("-prec=bf16 -b=1 -h=1 -s=64 -d=64")
    tensors = make_tensors(problem)
    tensors.v[0, 0, 17, 40] = ml_dtypes.bfloat16("nan")
    run = run_variant(problem, dispatch(problem, "gfx950", "qr_async_trload"), tensors)
    first = run.launch.first_nan().iloc[0]
    assert first.text.startswith("v_mfma")
    assert first.cause.endswith("loaded from V[17,40]")


def test_unwritten_lds_is_named():
    source = """extern "C" __global__ void k(float* out) {
      extern __shared__ float tile[];
      out[threadIdx.x] = tile[threadIdx.x + 2] * 2;
    }"""
    launch = wb.compile(source).launch(1, 64, [np.zeros(64, np.float32)], lds=512)
    (row,) = launch.first_nan().itertuples()
    assert row.text.startswith("ds_read")
    assert row.cause in [f"it reads LDS byte {n}, which nothing has written" for n in range(8, 12)]
