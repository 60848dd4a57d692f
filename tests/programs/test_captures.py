import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.programs.emulation import Emulation, OverCap, Settings

SOURCE = """
extern "C" __global__ void flip(int* data) {
  __shared__ int staged[128];
  staged[threadIdx.x] = data[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  data[blockIdx.x * 128 + threadIdx.x] = staged[127 - threadIdx.x];
}
extern "C" __global__ void racy(int* data) {
  __shared__ int staged[128];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[127 - threadIdx.x];
}
extern "C" __global__ void follow(int** table) {
  __shared__ int staged[128];
  staged[threadIdx.x] = table[0][threadIdx.x];
  __syncthreads();
  table[0][threadIdx.x] = staged[127 - threadIdx.x] + 1;
}
extern "C" __global__ void spread(const float* in, float* out, int step) {
  float sum = 0;
  for (int i = 0; i < 64; ++i) sum += in[(i * 64 + threadIdx.x) * step];
  out[threadIdx.x] = sum;
}
extern "C" __global__ void spin(volatile int* flag) { while (!*flag) ++flag[1]; }
"""
PROGRAM = f"""
import os, sys, numpy as np, workbench as wb
from workbench.programs.emulation import process_emulation
code = wb.compile({SOURCE!r}, name="flip").code
def launch(name, grid=1, size=1024):
    process_emulation().launch(wb.Kernel(code, name), grid, 128, [np.zeros(size, np.int32)])
"""


@pytest.fixture(scope="module")
def kernels():
    code = wb.compile(SOURCE, name="flip").code
    return {name: wb.Kernel(code, name) for name in code.kernels}


def numbers(count=128):
    return np.arange(count, dtype=np.int32)


def exec_command(options, program):
    words = [*options.split(), "--", sys.executable, "-c", PROGRAM + program]
    return [sys.executable, "-m", "workbench", "exec", *words]


def test_a_launch_opens_later_with_every_probe(kernels, tmp_path):
    emulation = Emulation(Settings())
    data = numbers(256)
    emulation.launch(kernels["flip"], 2, 128, {"data": data})
    live = emulation.launch(kernels["racy"], 1, 128, {"data": data})
    emulation.capture.save(tmp_path / "a #1?")
    capture = wb.open_capture(tmp_path / "a #1?")
    table = capture.table
    assert table[["kernel", "grid", "status"]].values.tolist() == [
        ["flip", (2, 1, 1), "ran"],
        ["racy", (1, 1, 1), "ran"],
    ]
    assert table["findings"].tolist() == [0, len(live.findings)] != [0, 0]
    assert table["modelled_seconds"][1] == live.modelled_seconds() == capture[1].modelled_seconds()
    assert set(capture.findings["launch"]) == {1}
    stored = capture.findings.drop(columns=["launch", "kernel"])
    pd.testing.assert_frame_equal(stored, live.findings)
    pd.testing.assert_frame_equal(capture[-1].findings, live.findings)
    first = capture[0].lds(workgroup=1)
    assert (first["element"][4], first["value"][4]) == ("data[129]", 129)
    assert "lds_race" in capture._repr_html_()
    with pytest.raises(wb.WorkbenchError, match="no launch 2 among 2"):
        capture[2]


def test_views_types_and_memory_behind_tables_are_kept(kernels):
    emulation = Emulation(Settings())
    values = emulation.device.adopt(numbers(), "values")
    table = emulation.device.adopt(np.array([values.address], np.uint64), "table")
    emulation.launch(kernels["follow"], 1, 128, np.uint64(table.address).tobytes())
    assert emulation.capture[0].lds()["value"][:512:4].tolist() == list(range(128))
    view = np.arange(1024).astype(ml_dtypes.bfloat16).reshape(2, 512)[::-1, 16:]
    live = emulation.launch(kernels["flip"], 1, 128, {"x": view})
    pd.testing.assert_frame_equal(emulation.capture[1].lds(), live.lds())


def test_equal_buffers_are_stored_once_and_the_limit_holds(kernels):
    emulation = Emulation(Settings(capture_mib=3))
    chance, file = np.random.default_rng(0), emulation.capture.file.path
    weights = chance.integers(2**31, size=1 << 18, dtype=np.int32)
    for data in [weights] * 5 + [chance.integers(2**31, size=1 << 19, dtype=np.int32), numbers()]:
        emulation.launch(kernels["flip"], 1, 128, [data.copy()])
        assert file.stat().st_size < 1.5 * 2**20
    assert list(emulation.capture.table["status"]) == ["ran"] * 7
    assert emulation.capture[4].findings.empty and emulation.capture[6].findings.empty
    with pytest.raises(wb.NotCollected, match="limit"):
        emulation.capture[5]


def test_only_chosen_kernels_are_checked(kernels):
    emulation = Emulation(Settings(kernels="fl*"))
    emulation.launch(kernels["racy"], 1, 128, [numbers()])
    with pytest.raises(wb.NotCollected):
        _ = emulation.capture.findings
    emulation.launch(kernels["flip"], 1, 128, [numbers()])
    assert emulation.capture.table["findings"].tolist() == [pd.NA, 0]
    assert repr(emulation.capture) == "Capture(2 launches, 1 not checked, no finding)"


def test_faults_and_the_cap_are_recorded(kernels):
    emulation = Emulation(Settings(cap=10_000))
    with pytest.raises(wb.KernelFault):
        emulation.launch(kernels["flip"], 2, 128, [numbers()])
    with pytest.raises(OverCap, match="10,000"):
        emulation.launch(kernels["spin"], 1, 1, [numbers()])
    assert list(emulation.capture.table["status"]) == ["fault", "over cap"]
    with pytest.raises(wb.KernelFault, match="outside its 512 bytes"):
        emulation.capture[0]


def test_marks_give_each_launchs_own_modelled_time(kernels):
    emulation = Emulation(Settings(capture_mib=0))
    source, out = np.ones(1 << 18, np.float32), np.zeros(64, np.float32)
    times = []
    for step in (1, 64, 1):
        args, start = [source, out, np.int32(step)], emulation.mark()
        emulation.launch(kernels["spread"], 1, 64, args)
        times.append(emulation.seconds_between(start, emulation.mark()))
        assert times[-1] == pytest.approx(kernels["spread"].launch(1, 64, args).modelled_seconds())
    assert times[1] > 1.05 * times[0]


def test_threads_share_an_emulation(kernels):
    emulation, arrays = Emulation(Settings()), [numbers() for _ in range(8)]
    threads = [
        threading.Thread(target=emulation.launch, args=(kernels["flip"], 1, 128, [array]))
        for array in arrays
    ]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(emulation.capture) == 8 and all(array[0] == 127 for array in arrays)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("PRAGMA user_version = 2", "format 2"),
        ("PRAGMA application_id = 7", "not a capture"),
        ("UPDATE pieces SET data = x'00'", "corrupt"),
        ("UPDATE launches SET inputs = replace(inputs, 'int32', 'object')", "corrupt"),
        ("UPDATE launches SET inputs = replace(inputs, '[128]', '[12800]')", "corrupt"),
        ("DROP TABLE pieces", "no such table"),
    ],
)
def test_a_damaged_capture_is_refused(kernels, tmp_path, damage, cause):
    Emulation(Settings(capture=tmp_path)).launch(kernels["flip"], 1, 128, [numbers()])
    with sqlite3.connect(tmp_path / "capture.sqlite") as database:
        database.execute(damage)
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.open_capture(tmp_path)[0]


def test_a_capture_never_replaces_another(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="not a capture"):
        wb.open_capture(tmp_path)
    capture = Emulation(Settings(capture=tmp_path)).capture
    assert capture.table.empty and capture.findings.empty
    with pytest.raises(wb.WorkbenchError, match="holds one already"):
        capture.save(tmp_path)


@pytest.mark.parametrize(
    ("options", "program", "status", "said"),
    [
        ("", "launch('flip'); launch('flip')", 0, "2 launches, no finding"),
        ("", "launch('racy'); launch('racy')", 1, "in racy, launch 0 and 1 more"),
        ("", "launch('racy'); sys.exit(7)", 7, "lds_race"),
        ("--no-check", "launch('racy')", 0, "1 not checked"),
        ("--kernel flipp", "launch('flip')", 2, "the kernels launched were flip"),
        ("--sample 2", "launch('flip', 8)", 2, "only 2 of 8 workgroups ran"),
        ("", "try: launch('flip', 9)\nexcept wb.KernelFault: pass", 1, "fault: flip"),
        ("", "launch('flip')\nif os.fork(): os.wait()\nelse: launch('racy')", 1, "2 launches"),
    ],
)
def test_exec_passes_the_program_through_and_judges_it(options, program, status, said):
    command = exec_command(options, f"print(input(), flush=True)\n{program}")
    done = subprocess.run(command, input="hello", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "hello\n"), done.stderr
    assert said in done.stderr


def test_a_capture_survives_a_killed_program(tmp_path):
    program = "launch('racy'); print(os.getpid(), flush=True); launch('spin')"
    command = exec_command(f"--capture {tmp_path}", program)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        child = int(running.stdout.readline())
        while len(wb.open_capture(tmp_path)) < 2 and running.poll() is None:
            time.sleep(0.05)
        os.kill(child, signal.SIGKILL)
        assert b"unfinished: spin" in running.stderr.read()
    assert running.returncode == 128 + signal.SIGKILL
    capture = wb.open_capture(tmp_path)
    assert list(capture.table["status"]) == ["ran", "unfinished"]
    assert "lds_race" in set(capture[0].findings["kind"])


def test_a_program_that_is_not_there_leaves_no_capture(tmp_path, capsys):
    from workbench.cli import main

    assert main(["exec", "--capture", str(tmp_path), "--", "no-such-program"]) == 2
    assert "cannot run no-such-program" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
