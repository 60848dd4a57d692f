import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import workbench as wb
from workbench.cli import main
from workbench.experiments.store import provenance
from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.pipelines.tile_variant import TileVariant

SMALL = "-prec=bf16 -b=1 -h=2 -s=40 -d=128 -mask=t"


@pytest.fixture
def threads():
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_every_point_is_a_row(threads, capsys):
    axes = {"pipeline": ["qr", "qr_async_trload"], "h_k": [1, 3], "backend": "emulator"}
    table = wb.sweep([SMALL, f"{SMALL} -d=512"], **axes, executor=threads)
    assert table["status"].tolist() == ["valid", "error"] * 2 + ["unsupported", "error"] * 2
    assert table["pipeline"].tolist()[:4:2] == ["qr", "qr_async_trload"]
    assert "must divide" in table["reason"][1] and "d=512" in table["reason"][4]
    first = table.iloc[0]
    assert (first["backend"], first["seed"], first["findings"]) == ("emulator", 11939, 0)
    assert "clang" in first["compiler"] and first["code_hash"] != table["code_hash"][2]
    assert main(shlex.split(first["command"])[1:]) == 0
    assert "h:2/1" in capsys.readouterr().out


def test_a_misspelt_axis_stops_before_any_work():
    with pytest.raises(wb.WorkbenchError, match="'pipelin' is not a knob"):
        wb.sweep(SMALL, pipelin=["qr"])


def test_only_current_results_are_reused(threads, tmp_path, monkeypatch):
    def sweep(**axes):
        return wb.sweep(SMALL, **{"s": [8, 40]} | axes, executor=threads, store=tmp_path / "r")

    first, again = sweep(), sweep()
    assert (first.attrs["reused"], again.attrs["reused"]) == (0, 2)
    pd.testing.assert_frame_equal(first, again)
    assert sweep(s=[40, 41]).attrs["reused"] == 1
    assert sweep(seed=5).attrs["reused"] == sweep(check=False).attrs["reused"] == 0
    monkeypatch.setattr(provenance, "_WORKBENCH_HASH", "another emulator")
    assert sweep(s=40).attrs["reused"] == 0
    source = TileVariant.source.fget
    monkeypatch.setattr(TileVariant, "source", property(lambda self: f"\n{source(self)}"))
    edited = sweep(s=40)
    assert edited.attrs["reused"] == 0 and edited["source_hash"][0] != first["source_hash"][1]
    assert len(wb.load_results(tmp_path / "r")) == 7


def test_a_killed_sweep_resumes(tmp_path, capsys, threads):
    store, lengths = tmp_path / "r.parquet", [40, 41, 2000]
    command = ["sweep", *SMALL.split(), "--axis=s=40,41,2000", "--workers=1", f"--store={store}"]
    with subprocess.Popen([sys.executable, "-m", "workbench", *command]) as process:
        while process.poll() is None and not (store.exists() and len(wb.load_results(store))):
            time.sleep(0.05)
        process.kill()
    saved = len(wb.load_results(store))
    table = wb.sweep(SMALL, s=lengths[:2], store=store, executor=threads)
    assert 1 <= table.attrs["reused"] == min(saved, 2) and set(table["status"]) == {"valid"}


def test_dask_cluster_gives_the_same_table(threads):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        remote = wb.sweep(SMALL, d=[128, 120, 512], executor=client)
    pd.testing.assert_frame_equal(remote, wb.sweep(SMALL, d=[128, 120, 512], executor=threads))


def test_the_command_reports_a_fault_and_its_csv_reads_back(tmp_path, capsys):
    shapes, out = tmp_path / "shapes.csv", tmp_path / "out.csv"
    shapes.write_text("b;h;s;d\n1;1;128;256\n")
    knob = "--knob=lds_plan=fixed,undersized"
    assert (
        main(["sweep", str(shapes), "-prec=bf16", "-mask=t", knob, "--workers=1", f"--csv={out}"])
        == 1
    )
    assert "lds_out_of_bounds" in capsys.readouterr().out
    assert pd.read_csv(out)["status"].tolist() == ["valid", "invalid"]
    assert as_problems(out) == [wb.Problem(prec="bf16", b=1, h=1, s=128, d=256, mask="t")] * 2
