"""The hip backend with no GPU: through the real hip-python, to the runtime of `workbench exec`."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import workbench as wb
from workbench.backends.hip.images import loadable_image
from workbench.backends.hip.runtime import inventory
from workbench.cli import main
from workbench.experiments.selftest.report import run_cases

HERE = Path(__file__).parent
EXEC = [sys.executable, "-m", "workbench", "exec", "--no-check"]
has_no_gpu = pytest.mark.skipif(bool(inventory().gpus), reason="there is a GPU")


def succeeding(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_cases_that_need_a_gpu():
    pytest_there = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    files = ["hip_cases", "test_launch_contract.py", "-k", "not [emulator"]
    said = succeeding(*EXEC, "--", *pytest_there, "-v", "-v", *files, cwd=HERE)
    assert "test_no_arguments[hip] PASSED" in said
    assert "test_amd_calls.py" in said


def test_an_mi300x_runs_the_readmes_example_and_the_commands():
    script = """if True:
    import numpy as np, workbench as wb
    from workbench.cli import main
    x = np.zeros(1, np.int32)
    launch = wb.compile("__global__ void k(int* x) { *x = 7; }").launch(1, 1, [x])
    print(launch.backend, launch.request.code.target.name, x[0])
    main(["run", "-prec=bf16", "-b=1", "-h=1", "-s=64", "-d=64"])
    run = wb.run("-prec=bf16 -d=256 -b=1 -h=2 -s=256 -mask=t", lds_plan="overlapping")
    print(run.launch.device, "lds_race" in set(run.launch.findings["kind"]))
    """
    first, line, last = succeeding(
        *EXEC, "--target=gfx942", "--", sys.executable, "-c", script
    ).split("\n")[:3]
    assert first == "hip gfx942 7"
    assert "(modelled for MI300X), valid:y" in line
    assert last == "emulated gfx950 True"


def test_asking_for_a_gpu_that_is_absent_names_the_obstacle():
    present = {gpu.target for gpu in inventory().gpus}
    target = next(name for name in ("gfx950", "gfx942", "gfx1250") if name not in present)
    with pytest.raises(wb.Unsupported, match=rf"there is no {target} GPU: \w+"):
        wb.compile("__global__ void idle() {}", target).launch(1, 1, backend="hip")


@has_no_gpu
def test_the_loader_says_why_the_runtime_does_not_load(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamdhip64.so").write_bytes(b"cut")
    script = "from workbench.backends.hip.runtime import inventory; print(inventory().obstacle)"
    places = {"ROCM_PATH": str(tmp_path), "LD_LIBRARY_PATH": str(tmp_path / "lib")}
    said = succeeding(sys.executable, "-c", script, env=os.environ | places)
    assert f"does not load ({tmp_path}/lib/libamdhip64.so: file too short)" in said


def test_an_old_runtime_gets_what_the_compiler_makes_for_version_5():
    source = "__global__ void k(int* x) { x[blockIdx.x * blockDim.x] = gridDim.x; }"
    new, old = (
        wb.compile(source, "gfx942", flags=[f"-mcode-object-version={n}"]).code for n in (6, 5)
    )
    assert new.data != old.data
    assert loadable_image(new, (6, 2, 41134)) == loadable_image(old, (6, 2, 41134)) == old.data
    assert loadable_image(new, (6, 3, 0)) == new.data


@has_no_gpu
def test_the_self_test_needs_a_gpu(tmp_path, capsys):
    assert main(["selftest", "-o", str(tmp_path / "report.json")]) == 2
    assert "needs an AMD GPU: " in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_self_test_outlives_its_cases_and_keeps_no_private_name(tmp_path):
    cases = {
        "aborts": partial(os._exit, 134),
        "raises": partial(open, tmp_path / "secret project" / "absent.hip"),
        "agrees": partial(dict, status="agrees", detail=""),
    }
    died, raised, agreed = run_cases(cases, 120)
    assert [one["status"] for one in (died, raised, agreed)] == ["failed", "failed", "agrees"]
    assert "the process died" in died["detail"]
    assert raised["detail"].endswith("No such file or directory: '.../absent.hip'")
    assert "secret" not in json.dumps(raised)
    (endless,) = run_cases({"endless": partial(time.sleep, 3600)}, 0.01)
    assert endless["detail"] == "it did not end in 0.01 s"
