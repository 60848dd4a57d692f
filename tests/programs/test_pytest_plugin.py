"""`pytest --emulate` and `workbench exec -- python`, each in a Python of its own."""

import os
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

import workbench as wb
from workbench.programs.settings import VARIABLE

pytest.importorskip("triton")
TESTS = Path(__file__).parents[1]

CASES = """
import multiprocessing, subprocess, sys, threading, unittest
import numpy as np, pytest
from triton_kernels import add, racy

def add_up(n):
    x = np.ones(n, np.float32)
    add[(-(-n // 128),)](x, x, x, n, BLOCK=128)
    return x

def race():
    racy[(1,)](np.arange(128, dtype=np.int32), num_warps=2)

def test_clean():
    assert (add_up(128) == 2).all()

def test_race():
    race()

def test_race_and_wrong():
    race()
    assert False, "the test's own complaint"

@pytest.mark.xfail(strict=True)
def test_known_race():
    race()

def test_thread():
    thread = threading.Thread(target=race)
    thread.start()
    thread.join()

def test_child():
    subprocess.run([sys.executable, "-c", "import test_cases; test_cases.race()"], check=True)

def test_fork():
    child = multiprocessing.get_context("fork").Process(target=race)
    child.start()
    child.join()

def test_swallowed_fault():
    with pytest.raises(Exception):
        add[(1,)](*[np.ones(1, np.float32)] * 3, 128, BLOCK=128)

def test_large():
    assert (add_up(128 * 1024) == 2).all()

class Old(unittest.TestCase):
    def test_large_in_a_class(self):
        add_up(128 * 1024)

@pytest.fixture(scope="module")
def large():
    return add_up(128 * 1024)

def test_first_user(large):
    pass

def test_second_user(large):
    pass
"""
LARGE = ["large", "large_in_a_class", "first_user", "second_user"]


def python(folder, *words, **variables):
    path = os.pathsep.join([str(folder), str(TESTS), os.environ.get("PYTHONPATH", "")])
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", VARIABLE))}
    env = inherited | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)


def run_cases(folder, *options):
    """The process, and each case's outcome with its message."""
    (folder / "test_cases.py").write_text(CASES)
    done = python(
        folder, "-m", "pytest", "-p", "workbench.cli.pytest_plugin", "--junitxml=r.xml", *options
    )
    outcomes = {}
    for case in xml.parse(folder / "r.xml").iter("testcase") if done.returncode < 2 else ():
        end = next(iter(case), None)
        outcome = ("passed", "") if end is None else (end.tag, f"{end.get('message')}{end.text}")
        outcomes[case.get("name").removeprefix("test_")] = outcome
    return done, outcomes


@pytest.mark.parametrize("workers", [(), ("-p", "xdist", "-n", "2")], ids=["alone", "xdist"])
def test_each_launch_is_charged_to_its_case(tmp_path, workers):
    options = ("--emulate=gfx950", "--emulate-cap=2e4", "--emulate-capture=kept", *workers)
    done, outcomes = run_cases(tmp_path, *options)
    racing = ["race", "thread", "child", "fork"]
    assert {name: kind for name, (kind, _) in outcomes.items()} == {
        "clean": "passed",
        **dict.fromkeys([*racing, "race_and_wrong", "swallowed_fault"], "failure"),
        **dict.fromkeys([*LARGE, "known_race"], "skipped"),
    }, done.stdout + done.stderr
    for name in racing:
        assert "lds_race" in outcomes[name][1] and "triton_kernels.py:" in outcomes[name][1]
    assert "own complaint" in outcomes["race_and_wrong"][1] and "by the emulator" in done.stdout
    assert all("cap of 20,000" in outcomes[name][1] for name in LARGE)
    capture = wb.open_capture(tmp_path / "kept")
    assert f"emulated gfx950: {len(capture)} launches" in done.stdout
    (number,) = capture.table.query("test == 'test_cases.py::test_child'").index
    assert "lds_race" in set(capture[number].findings["kind"])


def test_a_sample_never_passes_and_kernels_are_chosen_by_name(tmp_path):
    options = ("--emulate=gfx950", "--emulate-sample=2", "--emulate-kernel=a*")
    (tmp_path / "test_loading.py").write_text(
        "import test_cases\ntest_cases.add_up(128 * 1024)\ndef test_large_module(): pass"
    )
    done, outcomes = run_cases(tmp_path, *options, "-k", "clean or large or user or thread")
    assert outcomes.pop("clean")[0] == outcomes.pop("thread")[0] == "passed"
    assert sorted(outcomes) == sorted([*LARGE, "loading"]) and "1 not checked" in done.stdout
    assert all(kind == "skipped" and "2 of 1,024" in why for kind, why in outcomes.values())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--emulate=gfx90"], "gfx90"),
        (["--emulate=gfx950", "--emulate-cap=lots"], "cap must be a whole number"),
        (["--emulate-cap=5"], "--emulate-cap needs --emulate"),
    ],
)
def test_a_bad_option_is_a_usage_error(tmp_path, options, complaint):
    done, _ = run_cases(tmp_path, *options)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and complaint in done.stderr


def test_it_loads_nothing_heavy_unless_asked(tmp_path):
    (tmp_path / "test_light.py").write_text(
        "import sys\ndef test(): assert not {'numpy', 'triton', 'torch'} & set(sys.modules)"
    )
    done = python(tmp_path, "-m", "pytest", "-p", "workbench.cli.pytest_plugin")
    assert done.returncode == 0, done.stdout


def test_under_exec_python_emulates_on_import_and_keeps_its_own_sitecustomize(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "sitecustomize.py").write_text("OWN = 'the user\\'s'")
    program = """
        import sys, sitecustomize
        print(sitecustomize.OWN, "workbench" in sys.modules)
        import torch
        from triton_kernels import add
        x = torch.ones(128, device="cuda")
        add[(1,)](x, x, x, 128, BLOCK=128)
        from triton.testing import do_bench
        do_bench(lambda: add[(1,)](x, x, x.clone(), 128, BLOCK=128))
        print(torch.cuda.get_device_properties(0).gcnArchName[:6], x.device, x.sum().item())
        import ctypes
        hip, address = ctypes.CDLL("libamdhip64.so"), ctypes.c_void_p
        status = hip.hipMemset(address(x.data_ptr()), 0, ctypes.c_size_t(256))
        print(status, hip.hipDeviceSynchronize(), x.sum().item())
    """
    command = ["exec", "--target", "gfx942", "--", sys.executable, "-c", textwrap.dedent(program)]
    done = python(tmp_path, "-m", "workbench", *command)
    assert "modelled for the MI300X" in done.stderr and "2 launches" in done.stderr
    assert done.stdout == "the user's False\ngfx942 cuda:0 256.0\n0 0 128.0\n", done.stderr
