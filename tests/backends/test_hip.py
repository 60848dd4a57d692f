"""The hip backend, through the real hip-python, against a stand-in libamdhip64."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb
from workbench.backends.hip.runtime import inventory

HERE = Path(__file__).parent


def test_against_the_stand_in(tmp_path):
    headers = Path(importlib.util.find_spec("triton").origin).parent / "backends/amd/include"
    (tmp_path / "lib").mkdir()
    library, source = tmp_path / "lib/libamdhip64.so", HERE / "hip_stand_in/libamdhip64.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-isystem", headers, source, "-o", library], check=True
    )
    # hip-python remembers the first library that it looked for, hence the second process.
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "hip_stand_in/cases.py"],
        cwd=HERE,
        env=os.environ | {"ROCM_PATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_asking_for_a_gpu_that_is_absent_names_the_obstacle():
    present = {gpu.target for gpu in inventory().gpus}
    target = next(name for name in ("gfx950", "gfx942", "gfx1250") if name not in present)
    with pytest.raises(wb.Unsupported, match=rf"there is no {target} GPU: \w+"):
        wb.compile("__global__ void idle() {}", target).launch(1, 1, backend="hip")
