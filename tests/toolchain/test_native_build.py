import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are x86's")
def test_the_builders_own_cpu_does_not_leak_into_a_module(tmp_path):
    nanobind = pytest.importorskip("nanobind")
    options = [f"-Dnanobind_DIR={nanobind.cmake_dir()}", f"-DPython_EXECUTABLE={sys.executable}"]
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-march=native -DKEPT -mavx2 -mfma")
    command = ["cmake", "-S", Path(__file__).parents[2], "-B", tmp_path, "-GNinja", *options]
    subprocess.run(command, env=os.environ | flags, check=True)
    used = set(
        re.findall(r" (-DKEPT|-m(?:arch|avx|fma)\S*)", (tmp_path / "build.ninja").read_text())
    )
    assert used == {"-DKEPT", "-march=x86-64-v3", "-march=x86-64-v4"}
