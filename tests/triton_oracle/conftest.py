"""Triton's compiler is tested on real GPUs, so its kernels tell whether the emulator is right."""

from importlib.util import find_spec

import numpy as np
import pytest

import workbench as wb

if find_spec("triton") is None:
    collect_ignore_glob = ["test_*.py"]

WIDE_TARGETS = [pytest.param(name, marks=pytest.mark.wide) for name in ("gfx942", "gfx1250")]


@pytest.fixture(params=["gfx950", *WIDE_TARGETS])
def target(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def run(target):
    """Compile and launch a kernel. It must have no finding, or else only those `expected`."""

    def compile_and_launch(function, grid, *args, expected=None, **keywords):
        kernel = wb.from_triton(function, *args, target=target, **keywords)
        launch = kernel.run(grid, check=True)
        said = {bool(expected) and expected in advice for advice in launch.findings.advice}
        assert said == ({True} if expected else set()), launch.findings.to_string()
        return kernel

    return compile_and_launch
