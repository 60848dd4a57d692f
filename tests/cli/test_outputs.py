"""No output overwrites an input, a store, a log or another output, or outlives its run."""

import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import workbench as wb
from workbench.cli import run
from workbench.experiments.sweeps import runner

SMALL = "-prec=bf16 -b=1 -h=1 -s=64 -d=64"
STORE = Path(__file__).parents[1] / "released/0.1.0/stored/saved.parquet"


@pytest.fixture(autouse=True)
def sweep_in_this_process(monkeypatch):
    monkeypatch.setattr(runner, "LocalWorkers", ThreadPoolExecutor)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep shapes.csv --csv shapes.csv", "same file"),
        ("sweep shapes.csv --csv ~/sub/../shapes.csv", "same file"),
        ("sweep shapes.csv --csv soft.csv", "same file"),
        ("sweep shapes.csv --csv hard.csv", "same file"),
        ("sweep soft.csv --store shapes.csv", "same file"),
        ("sweep shapes.csv --store new --csv ./new", "same file"),
        ("sweep shapes.csv --store new --csv dangling", "same file"),
        ("sweep shapes.csv --store store --csv store", "same file"),
        ("sweep shapes.csv --csv - --json", "same file"),
        ("sweep shapes.csv --csv /dev/stdout --json", "same file"),
        ("sweep shapes.csv --csv store", "a sweep's store"),
        ("sweep shapes.csv --csv a.xlsx", "end the name in .csv"),
        ("sweep shapes.csv --csv a.parquet", "end the name in .csv"),
        ("sweep shapes.csv --csv sub", "not a regular file"),
        ("sweep shapes.csv --csv new/", "not a regular file"),
        ("sweep shapes.csv --csv ''", "not a regular file"),
        ("sweep shapes.csv --csv store/a.csv", "not a folder"),
        ("sweep shapes.csv --store a.json", "end the name in .parquet"),
        ("sweep shapes.csv --store -", "must be a file"),
        ("sweep shapes.csv --store /dev/stdout", "must be a file"),
        (f"run {SMALL} -json=1 -jsonfile=store", "a sweep's store"),
        (f"run {SMALL} -json=1 -jsonfile=shapes.csv", "end the name in .json"),
        (f"run {SMALL} -json=1 -jsonfile=- --json", "same file"),
        ("study all --report notes.md", "end the name in .html"),
        ("study all --report store", "a sweep's store"),
        ("study --report a.html", "name a study"),
        ("record attention --into sub", "a sweep's store"),
        ("record attention --into -", "standard output"),
        ("exec --capture - -- true", "standard output"),
        ("lab --copy-only --folder -", "standard output"),
    ],
)
def test_refused_before_any_work(workbench, tmp_path, monkeypatch, line, cause):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("shapes.csv").write_text("prec,b,h,s,d\nbf16,1,1,64,64\n")
    Path("sub").mkdir()
    Path("soft.csv").symlink_to("shapes.csv")
    Path("hard.csv").hardlink_to("shapes.csv")
    Path("dangling").symlink_to("new")
    for name in ("store", "sub/attention.parquet"):
        shutil.copyfile(STORE, name)
    before = contents(tmp_path)
    status, output, errors = workbench(line)
    assert (status, output) == (2, "") and cause in errors
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_holds_the_export_alone(workbench, tmp_path, name):
    status, output, errors = workbench(f"sweep {SMALL} --axis s=64,96 --csv {name}")
    assert status == 0 and pd.read_csv(io.StringIO(output))["s"].tolist() == [64, 96]
    assert "tflops (modelled)" in errors
    status, output, errors = workbench(f"run {SMALL} -json=1 -jsonfile={name}")
    assert status == 0 and json.loads(output)["status"] == "valid" and "valid:y" in errors
    assert not contents(tmp_path)


def test_a_report_on_standard_output(workbench):
    status, output, errors = workbench("study tdm-bring-up --step on_hopper --report -")
    assert status == 0 and "Every step" in errors
    assert output.startswith("<!DOCTYPE html>") and output.endswith("</html>\n")


def test_json_is_strict_and_agrees_between_the_commands(workbench):
    def parsed(line):
        status, output, _ = workbench(line)
        return status, json.loads(output, parse_constant=pytest.fail)

    flags = "-prec=bf16 -b=1 -h=1 -s=128 -d=256 -mask=t --json"
    status, rows = parsed(f"sweep {flags} --axis lds_plan=fixed,undersized --axis d=256,512")
    assert status == 1
    assert [row["status"] for row in rows] == ["valid", "unsupported", "invalid", "unsupported"]
    assert rows[1]["cycles"] is None
    status, alone = parsed(f"run {flags} --knob lds_plan=undersized")
    assert status == 1
    assert all(alone[name] == rows[2][name] for name in ("status", "max_error", "findings", "ms"))
    assert parsed(f"run {flags} -d=512")[1]["status"] == "unsupported"


@pytest.mark.parametrize(
    ("mistake", "verdict"),
    [
        ("-d=512", "unsupported"),
        ("--pipeline qr_asinc", "unsupported"),
        ("-s=many", "error"),
        ("-maks=t", "error"),
        ("stray", "error"),
        ("--sample 0", "unfinished"),
        ("--bogus", "unfinished"),
    ],
)
@pytest.mark.parametrize("flag", ["", "-jsonfile=mine.json"])
def test_a_refused_run_leaves_no_old_verdict(workbench, mistake, verdict, flag):
    file = Path("mine.json" if flag else "fmha_fwd.json")
    file.write_text('{"status": "valid"}')
    assert workbench(f"run {SMALL} -json=1 {flag} {mistake}")[0] == 2
    assert json.loads(file.read_text())["status"] == verdict


def test_the_old_verdict_is_gone_before_the_run_but_help_keeps_it(workbench, monkeypatch):
    def interrupted(*_, **__):
        seen.append(file.read_text())
        raise KeyboardInterrupt

    file, seen = Path("fmha_fwd.json"), []
    file.write_text("old")
    assert workbench("run -json=1 --help")[0] == 0 and file.read_text() == "old"
    monkeypatch.setattr(run, "run", interrupted)
    assert workbench(f"run {SMALL} -json=1")[0] == 130
    assert "unfinished" in seen[0] and "unfinished" in file.read_text()


def test_a_jsonfile_that_is_not_written_is_pointed_out(workbench):
    assert "only with -json=1" in workbench(f"run {SMALL} -jsonfile=a.json")[2]


@pytest.mark.parametrize(
    ("name", "descriptor"),
    [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3), ("log", 1), ("-", 1)],
)
@pytest.mark.parametrize("redirection", [">", ">>"])
def test_a_log_is_added_to(tmp_path, name, descriptor, redirection):
    (tmp_path / "log").write_text("old\n")
    write = f"from workbench.support.atomic import *; write_atomically('{name}', b'new\\n')"
    lines = f'echo a >&{descriptor}; "$0" -c "$1"; echo z >&{descriptor}'
    script = f"{{ {lines}; }} {descriptor}{redirection} log"
    subprocess.run(["sh", "-c", script, sys.executable, write], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "old\n" * (redirection == ">>") + "a\nnew\nz\n"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        table = reader.submit(pd.read_csv, pipe)
        wb.save_results(wb.load_results(STORE), pipe)
    assert pipe.is_fifo() and len(table.result()) == len(wb.load_results(STORE))
