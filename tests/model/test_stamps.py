"""The build switch for real GPUs. The emulator's clock counts instructions."""

import numpy as np
import pytest

import workbench as wb
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant

SOURCE = r"""
#include "probe.hpp"
extern "C" __global__ void k(int *out, int trips WB_STAMP_PARAMETER) {
#pragma nounroll
  for (int i = 0; i < trips; ++i) {
    WB_PROBE("long");
    asm volatile(".rept 500\ns_nop 0\n.endr");
    WB_PROBE("short");
    asm volatile(".rept 100\ns_nop 0\n.endr");
  }
  out[threadIdx.x + 32 * threadIdx.y] = trips;
}
"""
PLACE = ["wave", "probe", "visit"]


def launch(target="gfx950", source=SOURCE, **defines):
    out = np.zeros(128, np.int32)
    result = wb.compile(source, target, defines=defines).launch((2, 2), (32, 4), [out, np.int32(6)])
    assert (out == 6).all()
    return result


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_stamps_fill_the_table_that_the_model_does(target):
    stamped = launch(target, WB_STAMP_CLOCK=1, WB_STAMP_WORKGROUP=3)
    stamps, modelled = (
        stamped.stamps,
        launch(target).profile().by_probe().query("probe != '(start)'"),
    )
    assert list(stamps) == list(modelled)[: len(stamps.columns)]
    assert stamps[PLACE].to_numpy().tolist() == modelled[PLACE].to_numpy().tolist()
    assert set(stamps.workgroup) == {3} and stamps.attrs["origin"] == "emulated"
    assert stamps.query("probe == 'long'").cycles.between(500, 550).all()
    assert stamps.query("probe == 'short'").cycles.dropna().between(100, 150).all()
    assert stamped.findings.empty


def test_a_stamped_pipeline_is_still_right():
    problem = wb.Problem.from_flags("-prec=bf16 -b=1 -h=1 -s=256 -d=128")
    variant = dispatch(problem, "gfx950", "qr_async_trload")
    kernel = variant.compile({"WB_STAMP_CLOCK": 1})
    run = run_variant(problem, variant, make_tensors(problem, "gfx950"), kernel=kernel)
    assert run.valid and run.launch.findings.empty
    visits = run.launch.stamps.query("probe == 'v_ready'").groupby("wave").size()
    assert visits.tolist() == [256 // variant.tile.n0] * variant.tile.waves


@pytest.mark.parametrize(
    ("defines", "advice"),
    [
        ({}, "WB_STAMP_CLOCK"),
        ({"WB_STAMP_CLOCK": 1, "WB_STAMP_SLOTS": 8}, "overwritten"),
        ({"WB_STAMP_CLOCK": 1, "WB_STAMP_WORKGROUP": 4}, "reached no probe point"),
    ],
)
def test_missing_stamps_are_never_a_short_table(defines, advice):
    with pytest.raises(wb.NotCollected, match=advice):
        _ = launch(**defines).stamps


@pytest.mark.parametrize("parameters", ["int *out, int trips", "int trips, int *out"])
def test_a_kernel_without_the_parameter_is_refused(parameters):
    source = SOURCE.replace("int *out, int trips WB_STAMP_PARAMETER", parameters)
    args = [np.zeros(128, np.int32), np.int32(6)][:: 1 if parameters.endswith("trips") else -1]
    with pytest.raises(wb.WorkbenchError, match=r"WB_STAMP_PARAMETER|takes 2 arguments"):
        wb.compile(source, defines={"WB_STAMP_CLOCK": 1}).launch(1, 64, args)
