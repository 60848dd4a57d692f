"""Triton's compiler is tested on real GPUs, so its kernels tell whether the emulator is right."""

from importlib.util import find_spec

import numpy as np
import pytest

from workbench.baselines.triton_build import build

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
    """Compile and launch a kernel, and insist that it has no finding.

    Keywords in capitals are the kernel's constants; the rest go to Triton.
    """

    def compile_and_launch(function, grid, *args, **keywords):
        named = dict(zip(function.arg_names, args, strict=False))
        constants = {name: value for name, value in keywords.items() if name.isupper()}
        options = {name: value for name, value in keywords.items() if not name.isupper()}
        kernel = build(function, target, named, constants, **options)
        launch = kernel.launch(grid, named, check=True)
        assert launch.findings.empty, launch.findings.to_string()
        return kernel

    return compile_and_launch
