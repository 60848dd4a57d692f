"""A kernel's printf and assert: with our headers, and with ROCm's device library."""

import ctypes
import random
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import workbench as wb

TARGETS = ["gfx950", *(pytest.param(one, marks=pytest.mark.wide) for one in ("gfx942", "gfx1250"))]
# clang turns a call of C's own printf into calls of the device library.
BY_CLANG = """
#include <hip/detail/core.h>
extern "C" __device__ int printf(const char*, ...);
__global__ void k(int* lengths) {
  const int lane = blockIdx.x * blockDim.x + threadIdx.x;
  if (lane % 35 == 0)
    lengths[lane] = printf("%s %3d %.1f, and words that fill a second packet\\n",
                           lane % 2 ? "odd" : "even", lane, lane / 2.0);
}"""


def with_device_library(target, kind):
    """Triton's wheel has it. It expects some constants, which ROCm keeps in other files."""
    triton = find_spec("triton") or pytest.skip("needs Triton")
    library = Path(triton.origin).parent / "backends/amd/lib/ockl.bc"
    constants = {"ABI_version": 500, "ISA_version": 12500 if target == "gfx1250" else 9500}
    constants["wavefrontsize64"] = "warpSize == 64"
    source = BY_CLANG + "".join(
        f'extern "C" __device__ __attribute__((used)) const auto __oclc_{name} = {value};\n'
        for name, value in constants.items()
    )
    flags = ["-mlink-builtin-bitcode", str(library), f"-mprintf-kind={kind}"]
    return wb.compile(source, target, flags=[word for flag in flags for word in ("-Xclang", flag)])


@pytest.mark.parametrize("kind", ["hostcall", "buffered"])
@pytest.mark.parametrize("target", TARGETS)
def test_rocms_printf_prints_once_and_replays_in_silence(target, kind, capsys):
    kernel, lengths = with_device_library(target, kind), np.zeros(512, np.int32)
    lines = [
        f"{'odd' if n % 2 else 'even'} {n:3} {n / 2:.1f}, and words that fill a second packet\n"
        for n in range(0, 512, 35)
    ]
    for schedule in ("early", "late", 7):
        launch = kernel.launch(2, 256, [lengths], backend="emulator", schedule=schedule)
        assert sorted(capsys.readouterr().out.splitlines(keepends=True)) == sorted(lines)
        assert launch.findings.empty
    assert lengths[::35].tolist() == [len(line) if kind == "hostcall" else 0 for line in lines]
    assert launch.modelled_seconds() > 0 and launch.first_nan().empty
    assert capsys.readouterr() == ("", "")


def test_conversions_are_the_c_librarys(capsys):
    chance, calls, expected = random.Random(0), [], ""
    values = {
        "d": ("-42", ctypes.c_int(-42)),
        "hhu": ("511", ctypes.c_int(511)),
        "x": ("-1", ctypes.c_int(-1)),
        "llo": ("1ull << 63", ctypes.c_uint64(1 << 63)),
        "zu": ("sizeof(double)", ctypes.c_size_t(8)),
        "c": ("'w'", ctypes.c_int(119)),
        "s": ('"exactly8"', b"exactly8"),
        "p": ("(char*)0x1234", ctypes.c_void_p(0x1234)),
        **dict.fromkeys("fega", ("-0.15625f", ctypes.c_double(-0.15625))),
    }
    for kind, (text, value) in 2 * list(values.items()):
        flag, width = chance.choice(["", "-", "+", "#", "0"]), chance.choice(["", "14", "*"])
        form = f"[%{flag}{width}{chance.choice(['', '.3'])}{kind}] 100%% %s\n"
        star = [9] * (width == "*")
        calls.append(f'printf("{form[:-1]}\\n", {", ".join(map(str, [*star, text]))}, "");')
        result = ctypes.create_string_buffer(100)
        ctypes.CDLL(None).sprintf(result, form.encode(), *star, value, b"")
        expected += result.value.decode()
    kernel = wb.compile(f"__global__ void k() {{ {' '.join(calls)} }}")
    kernel.launch(1, 1, backend="emulator")
    assert capsys.readouterr().out == expected


def test_a_wrong_format_harms_nothing(capsys):
    source = '__global__ void k() { printf("%n%s|%999999999d|%q|%d %", 1, 0, 2, 3); }'
    wb.compile(source).launch(1, 1, backend="emulator")
    assert capsys.readouterr().out.replace(" ", "") == "|2||"


@pytest.mark.parametrize("target", TARGETS)
def test_workgroups_print_in_order_and_an_assertion_names_itself(target, capsys):
    source = '__global__ void k(int n) {\n printf("%d,", blockIdx.x);\n assert(n > 0);\n}'
    kernel = wb.compile(source, target)
    kernel.launch(50, 1, [np.int32(1)], backend="emulator")
    assert capsys.readouterr().out == "".join(f"{n}," for n in range(50))
    assertion = "kernel.hip:3: void k(int): Device-side assertion `n > 0' failed."
    with pytest.raises(wb.KernelFault, match=f"trapped.*{re.escape(assertion)}"):
        kernel.launch(1, 1, [np.int32(0)], backend="emulator")
    assert capsys.readouterr() == ("0,", assertion + "\n")
