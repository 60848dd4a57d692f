"""The files here are made up by the tests; none is a real measurement."""

import io

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.cli import main
from workbench.fmha.problem.result_line import describe

REVERSE = """template <int N> __global__ void reverse(int* x) {
  __shared__ int staged[N];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[N + blockIdx.x * N + threadIdx.x] = staged[N - 1 - threadIdx.x];
}
template __global__ void reverse<128>(int*);"""
NAME = "void reverse<128>(int*)"
FLAGS = "-prec=bf16 -b=1 -h=1 -s=64 -d=64"


def launch(**options):
    values = np.zeros(512, np.int32)
    return wb.compile(REVERSE).launch(3, 128, [values], backend="emulator", **options)


def profile(path, dispatches, block=128):
    """Each dispatch is its kernel, lanes, nanoseconds and counters."""
    rows = [
        {"Dispatch_Id": number, "Kernel_Name": name, "Grid_Size": lanes, "Workgroup_Size": block}
        | {"Start_Timestamp": 5000, "End_Timestamp": 5000 + time}
        | ({"Counter_Name": counter, "Counter_Value": counters[counter]} if counter else {})
        for number, (name, lanes, time, counters) in enumerate(dispatches)
        for counter in counters or [None]
    ]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def test_counters_and_times_of_the_matching_dispatches(tmp_path):
    counted = {"SQ_INSTS_LDS": 12, "SQ_LDS_BANK_CONFLICT": 0, "SQ_WAVES": 8, "TCC_HIT": 5}
    others = [("copy", 384, 1, {"SQ_WAVES": 1}), (NAME, 128, 1, {"SQ_WAVES": 2})]
    counters = profile(tmp_path / "c.csv", [(NAME, 384, 9000, counted), *others])
    trace = profile(tmp_path / "t.csv", [(NAME, 384, time, {}) for time in (8000, 2000, 2100)])
    ours = launch()
    table = wb.compare_measured([counters, trace], ours, device="MI350X").set_index("quantity")
    assert table.error[["SQ_INSTS_LDS", "SQ_LDS_BANK_CONFLICT", "SQ_WAVES"]].tolist() == [
        0,
        0,
        -0.25,
    ]
    assert np.isnan(table.ours["TCC_HIT"])
    time = table.loc["seconds", ["samples", "measured", "ours", "origin", "note"]].tolist()
    assert time == [3, 2100e-9, ours.modelled_seconds("MI350X"), "modelled", ""]
    assert "collecting counters" in wb.compare_measured(counters, ours).note.iloc[-1]
    assert wb.compare_measured(counters, launch(sample=1)).ours[:4].isna().all()


def test_what_does_not_match_is_refused(tmp_path):
    path = profile(tmp_path / "t.csv", [(NAME, 128, 1, {}), ("their_attention", 256, 1, {})])
    with pytest.raises(wb.WorkbenchError, match=r"384 lanes .* but the profile has 128"):
        wb.compare_measured(path, launch())
    with pytest.raises(wb.WorkbenchError, match=r"no kernel named absent.*their_attention"):
        wb.compare_measured(path, launch(), kernel="absent")
    with pytest.raises(wb.WorkbenchError, match="MI300X does not run gfx950"):
        wb.compare_measured(path, launch(), device="MI300X")
    with pytest.raises(wb.WorkbenchError, match="give the launch"):
        wb.compare_measured(path)
    assert "different kernel" in wb.compare_measured(path, launch(), kernel="attention").note[0]


def test_result_lines_run_their_own_problems():
    run = wb.run(FLAGS, pipeline="qr", backend="emulator")
    start, rates = describe(run.problem), "0.500 ms, 0.00 TFlops, 0.07 GB/s"
    log = f"""{start}, {run.variant.name}, {rates}, valid:y
    {start}, fmha_fwd_d64_theirs_qr_vr, {rates}
    {start.replace("d:64/64", "d:512/512")}, {rates}
    {start}, {rates} (modelled for MI355X)
    {start}, {rates}, valid:n"""
    table = wb.compare_measured(log, device="MI355X")
    assert table.ours[:2].tolist() == [run.launch.modelled_seconds("MI355X")] * 2
    assert table.measured[:3].tolist() == [0.0005] * 3
    assert table.note[0] == "" and "different kernel" in table.note[1] and "512" in table.note[2]
    assert table.error[2:].isna().all() and "failed its own check" in table.note[4]
    with pytest.raises(wb.WorkbenchError, match="do not name their GPU"):
        wb.compare_measured(log)


def test_the_command(tmp_path, capsys):
    run = wb.run(FLAGS, pipeline="qr", backend="emulator")
    lanes, waves = run.launch.request.block[0], run.launch.counters["SQ_WAVES"]
    dispatch = (run.kernel.name + ".kd", waves * 64, 1, {"SQ_WAVES": waves})
    path = profile(tmp_path / "c.csv", [dispatch], block=lanes)
    options = ["--device", "MI355X", "--pipeline", "qr", "--csv"]
    assert main(["measured", str(path), *FLAGS.split(), *options]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.loc[0, ["quantity", "ours", "error"]].tolist() == ["SQ_WAVES", waves, 0]
