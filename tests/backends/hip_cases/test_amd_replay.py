"""A launch that ran on a GPU answers probes from the emulator, and each number keeps its origin."""

import warnings

import numpy as np
import pytest

import workbench as wb
from workbench.backends import replay

README = "-prec=bf16 -d=256 -b=1 -h=2 -s=256 -mask=t -warmup=0 -repeat=1"
SMALL = "-prec=bf16 -d=64 -b=1 -h=1 -s=64 -warmup=0 -repeat=1"
# With no barrier, the second wave's read races with the first one's write.
SHIFT = """
#include "probe.hpp"
__global__ void shift(int** table WB_DUMP_PARAMETER WB_STAMP_PARAMETER) {
  __shared__ int staged[128];
  int* x = table[0] + 128 * blockIdx.x;
  staged[threadIdx.x] = x[threadIdx.x];
  WB_PROBE("staged");
  x[threadIdx.x] = staged[threadIdx.x % 64] + 1000;
}"""


def shift(workgroups=1, **options):
    values = np.arange(128 * workgroups, dtype=np.int32)
    return wb.compile(SHIFT).launch(workgroups, 128, [[values]], **options), values


@pytest.fixture
def emulations(monkeypatch):
    started, true = [], replay.EmulatedLaunch
    monkeypatch.setattr(replay, "EmulatedLaunch", lambda *given: started.append(1) or true(*given))
    return started


def test_the_readmes_example(hardware, emulations):
    run = wb.run(README, lds_plan="overlapping")
    assert (run.launch.backend, run.timing.origin) == ("hip", "measured")
    assert "modelled" not in repr(run)
    assert "not checked" in repr(run.launch)
    assert not emulations

    emulated = wb.run(README, lds_plan="overlapping", backend="emulator")
    assert len(run.launch.findings) > 0
    assert run.launch.findings.equals(emulated.launch.findings)
    assert run.launch.lds("barrier", iteration=3).equals(
        emulated.launch.lds("barrier", iteration=3)
    )
    assert run.launch.profile().by_line().equals(emulated.launch.profile().by_line())
    assert len(emulations) == 1
    ours, theirs = run.figures(), emulated.figures()
    assert ours["time_origin"] == "measured"
    assert all(ours[name] == theirs[name] for name in ("findings", "cycles", "lds_conflict_cycles"))


def test_probes_see_the_arrays_as_they_were_and_leave_them_alone():
    launch, values = shift(20)
    assert launch.backend == "hip"
    assert values[0] == 1000
    values[:] = -1
    staged = launch.lds("staged", workgroup=19)["value"].to_numpy()[:512].view(np.int32)
    assert staged.tolist() == list(range(19 * 128, 20 * 128))
    assert "lds_race" in set(launch.findings["kind"])
    assert "20 of 20 workgroups emulated" in repr(launch)
    assert (values == -1).all()


def test_a_grid_too_large_is_sampled_and_says_so_each_time(monkeypatch):
    monkeypatch.setattr(replay, "MOST_FOR_THE_GRID", 500)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("default")
        for _ in range(2):
            assert len((launch := shift(100)[0]).findings) > 0
    assert ["cover 8 of the 100 workgroups" in str(one.message) for one in said] == [True, True]
    assert launch.coverage[["workgroups_run", "workgroups"]].tolist() == [8, 100]
    with pytest.warns(UserWarning, match="the counters cover 8 of"):
        assert launch.counters["SQ_WAVES"] == 16


def test_a_run_counts_no_findings_from_a_sample(monkeypatch, hardware):
    monkeypatch.setattr(replay, "MOST_FOR_THE_GRID", 500)
    figures = wb.run(SMALL.replace("-h=1", "-h=12")).figures()
    assert (figures["findings"], figures["lds_conflict_cycles"]) == (None, None)
    assert figures["cycles"] > 0


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("MOST_COPIED_BYTES", "its arrays take 1 MiB"), ("MOST_FOR_THE_SAMPLE", "the cap of 10 wave")],
)
def test_what_is_too_large_is_refused_once_and_the_measurement_stays(
    limit, cause, monkeypatch, emulations, hardware
):
    monkeypatch.setattr(replay, limit, 10)
    run = wb.run(SMALL)
    for name in ("findings", "counters", "instructions", "cycles"):
        with pytest.raises(wb.NotCollected, match=f'{cause}.*backend="emulator"'):
            getattr(run.launch, name)
    assert len(emulations) <= 1
    figures = run.figures()
    assert [figures[name] for name in ("status", "findings", "cycles")] == ["valid", None, None]
    assert figures["ms"] > 0


def test_what_was_turned_off_is_not_shown_as_clean(emulations):
    launch, _ = shift(check=False, timing=False)
    assert launch.execution.replay.kept is None
    for name in ("findings", "counters", "instructions", "cycles"):
        with pytest.raises(wb.NotCollected):
            getattr(launch, name)
    with pytest.raises(wb.NotCollected, match="check=False"):
        shift(check=False)[0].findings  # noqa: B018
    assert not emulations


def test_a_stray_access_that_the_gpu_let_pass():
    pool = np.zeros(64, np.int32)
    kernel = wb.compile("__global__ void k(int* part, int* whole) { part[8] = *whole; }")
    launch = kernel.launch(1, 1, [pool[:4], pool])
    with pytest.raises(wb.KernelFault, match=r"ran on AMD Instinct .* when it is emulated"):
        launch.findings  # noqa: B018


@pytest.mark.parametrize("is_real", [False, True])
def test_only_hardware_measures(is_real, request):
    if is_real:
        request.getfixturevalue("hardware")
    run = wb.run(SMALL)
    assert run.launch.backend == "hip"
    assert run.timing.origin == ("measured" if is_real else "modelled")
    assert ("modelled for MI355X" in run.line) != is_real
    assert ("measured" in wb.diff(run, run).summary.to_string()) == is_real
    args = [[np.zeros(128, np.int32)]]
    stamps = wb.compile(SHIFT, defines={"WB_STAMP_CLOCK": 1}).launch(1, 128, args).stamps
    dump = wb.compile(SHIFT, defines={"WB_DUMP_LDS": 1}).dump_lds(1, 128, args, at="staged")
    assert stamps.attrs["origin"] == dump.attrs["origin"] == ("measured" if is_real else "emulated")
