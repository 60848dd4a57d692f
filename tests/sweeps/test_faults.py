"""A full disk, a killed worker and an absurd shape: a quick error with the cause, and no loss."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import workbench as wb
from workbench.cli import main
from workbench.experiments.sweeps.workers import LocalWorkers
from workbench.fmha.runs import slow_to_emulate

SMALL = "-prec=bf16 -b=1 -h=2 -s=40 -d=128 -mask=t"


@contextmanager
def limited(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def test_a_sweep_that_fills_the_disk_keeps_its_rows_and_resumes(tmp_path):
    store = tmp_path / "r.parquet"
    with ThreadPoolExecutor(1) as executor:
        options = {"store": store, "executor": executor, "progress": False}
        wb.sweep(SMALL, s=8, **options)
        saved = store.read_bytes()
        with (
            limited(resource.RLIMIT_FSIZE, len(saved)),
            pytest.raises(wb.WorkbenchError, match=r"File too large; the rows in it \(1\) are"),
        ):
            wb.sweep(SMALL, s=[9, 10, 11, 8], **options)
        assert os.listdir(tmp_path) == [store.name] and store.read_bytes() == saved
        assert wb.sweep(SMALL, s=[9, 8], **options).attrs["reused"] == 1


def test_output_to_a_full_disk_is_no_verdict():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "workbench", "run", *SMALL.split(), "--backend=emulator"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "workbench: [Errno 28] No space left on device\n"


def test_a_killed_worker_costs_only_its_point(tmp_path):
    fatal = wb.OwnPipeline(lambda *_: signal.raise_signal(signal.SIGKILL), print, features="mask")
    table = wb.sweep(SMALL, pipeline=[fatal, None], workers=1, store=tmp_path / "r")
    assert "worker process died" in table["reason"][0]
    assert wb.load_results(tmp_path / "r")["status"].tolist() == ["error", "valid"]


def test_a_worker_that_is_killed_while_idle_costs_nothing():
    with LocalWorkers(1) as workers:
        first = workers.submit(os.getpid).result()
        os.kill(first, signal.SIGKILL)
        while not workers._pools[0]._flags.broken:  # Until loky has noticed.
            time.sleep(0.02)
        assert workers.submit(os.getpid).result() not in (first, os.getpid())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-b=1000000 -h=65536 -s=268435456", "GiB"),
        ("-b=1048576 -h=65536 -s=0 -lse=1 -bias=a", "GiB"),
        ("-b=1 -h=1 -s=2000000 -bias=e", "GiB"),
        ("-b=1 -h=64 -s=8 -page_block_size=268435456", "GiB"),
        ("-b=1 -h=1 -s=99999999999999", "outside"),
        ("-b=1 -h=1 -s=8 -d=65536", "over 256"),
        ("-b=1 -h=8 -s=3000000 -d=4", "days to emulate"),
    ],
)
def test_an_absurd_shape_is_refused_at_once(flags, cause, capsys, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert main(["run", *flags.split(), "--sample=all", "--backend=emulator"]) == 2
    errors = capsys.readouterr().err
    assert cause in errors and "Traceback" not in errors


def test_a_cap_on_memory_counts(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1 << 30, resource.RLIM_INFINITY))
    with pytest.raises(wb.WorkbenchError, match=r"may use 1\.0 GiB"):
        wb.run("-b=64 -h=8 -s=4096", sample=1)


def test_a_million_tiny_workgroups_are_sampled():
    assert slow_to_emulate(wb.Problem(b=1 << 20, h=1, s=1, d=1))
