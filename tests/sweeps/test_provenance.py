import re

import numpy as np
import pytest
import triton
import triton.language as tl

import workbench as wb
from workbench.backends.options import LaunchOptions
from workbench.experiments.store.provenance import provenance
from workbench.toolchain import nvrtc
from workbench.toolchain.discovery import find_compiler

SOURCE = "__global__ void one(int* x) { *x = 1; }"


@triton.jit
def one(x):
    tl.store(x, 1)


def compiler(kernel):
    return provenance(kernel, (), "", LaunchOptions())["compiler"]


def test_clang_is_named_by_the_code_object():
    ours = wb.compile(SOURCE)
    assert compiler(ours) == find_compiler().version
    assert compiler(wb.compile(SOURCE, flags=["-fno-ident"])) == "unknown"
    theirs = re.sub(r'\.ident\s+".*"', '.ident "AMD clang version 19.0.0git"', ours.assembly)
    assert compiler(wb.load(wb.compile(theirs).code.data)) == "AMD clang version 19.0.0git"


def test_triton():
    kernel = wb.from_triton(one, np.zeros(1, np.int32))
    assert compiler(kernel) == f"Triton {triton.__version__}"
    assert compiler(wb.load(kernel.code.data)) == "triton"


def test_nvidias_compilers():
    pytest.importorskip("cuda.bindings")
    kernel = wb.compile(SOURCE, "sm_90")
    assert compiler(kernel) == nvrtc.version()
    assert compiler(wb.load(kernel.code.data)).startswith("Cuda compilation tools, release")
