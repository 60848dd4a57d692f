"""Runs the emulator's tests and fuzzing on a core built with ASan and UBSan.

Usage: python scripts/sanitize.py [pytest arguments]
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "sanitize"
MODULE = "workbench.emulator._core_plain"
TESTS = ["tests/emulator", "tests/probes"]


def output(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def build() -> str:
    """Returns the libraries that must be loaded before Python."""
    import nanobind

    options = {
        "WORKBENCH_SIMD": "plain",
        "WORKBENCH_SANITIZE": "address,undefined",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": nanobind.cmake_dir(),
    }
    defines = [f"-D{name}={value}" for name, value in options.items()]
    output("cmake", "-S", ROOT / "workbench/emulator/core", "-B", BUILD, "-GNinja", *defines)
    subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count())], check=True)
    compiler = re.findall(r"CMAKE_CXX_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[0]
    libraries = ("libasan.so", "libstdc++.so")
    return ":".join(output(compiler, f"-print-file-name={name}") for name in libraries)


def run_tests() -> int:
    import pytest

    # The compilers and the other processes that the tests start run as they are.
    del os.environ["LD_PRELOAD"]
    spec = importlib.util.spec_from_file_location(MODULE, next(BUILD.glob("_core_plain*.so")))
    assert spec and spec.loader
    sys.modules[MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[MODULE])
    from workbench.emulator import native

    native.SIMD_LEVELS = {"plain": ()}
    return pytest.main(["--capture=sys", *(sys.argv[1:] or [*TESTS, "--full"])])


if __name__ == "__main__":
    os.chdir(ROOT)
    if "libasan" in os.environ.get("LD_PRELOAD", ""):
        sys.exit(run_tests())
    sanitized = {
        "LD_PRELOAD": build(),
        "ASAN_OPTIONS": "allocator_may_return_null=1:detect_leaks=0",
    }
    os.execve(sys.executable, [sys.executable, __file__, *sys.argv[1:]], os.environ | sanitized)
