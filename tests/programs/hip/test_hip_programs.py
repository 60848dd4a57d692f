"""Whole programs, unedited, on our libamdhip64."""

import hashlib
import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import workbench as wb
from workbench.programs.hip import build_program, environment
from workbench.programs.settings import VARIABLE
from workbench.toolchain.containers import offload_bundle
from workbench.toolchain.discovery import find_compiler

HERE = Path(__file__).parent


def under_exec(*command, target="gfx950"):
    words = [sys.executable, "-m", "workbench", "exec", "--target", target, "--", *command]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def run(*command, target="gfx950", **variables):
    surroundings = os.environ | environment(target) | {VARIABLE: ""} | variables
    return subprocess.run(command, env=surroundings, capture_output=True, text=True, timeout=120)


def process(choice, target="gfx950"):
    return run(build_program(HERE / "process.hip", target), choice, target=target)


@pytest.mark.parametrize("name", ["memory.hip", "graphs.hip", "narrow.hip"])
@pytest.mark.parametrize(
    "target",
    ["gfx950", *(pytest.param(one, marks=pytest.mark.wide) for one in ("gfx942", "gfx1250"))],
)
def test_a_program_with_a_main(name, target):
    done = under_exec(HERE / name, target=target)
    assert (done.stdout, done.returncode) == ("passed\n", 0), done.stderr
    assert ("modelled for the MI" in done.stderr) == (name == "graphs.hip")


def test_a_hip_python_program():
    pytest.importorskip("hip")
    done = under_exec(sys.executable, HERE / "saxpy.py", target="gfx942")
    assert done.stdout == f"gfx942:sramecc+:xnack- 304 {100 + 3 * 4950.0}\n", done.stderr
    assert done.returncode == 0


def test_memory_from_hipmalloc_is_unwritten_even_after_a_copy():
    report = under_exec(HERE / "unwritten.hip").stderr
    found = re.findall(r"global_uninitialized \(atomic\) in (\w+)", report)
    assert found == ["into_copy", "into_fresh"], report


def test_errors_are_hips_and_say_their_cause():
    done = process("errors")
    assert done.stdout == "passed\n", done.stderr
    assert "hipIpcCloseMemHandle: the emulated GPU lacks this call" in done.stderr
    assert "outside the kernel's launch bounds" in done.stderr
    assert "byte 4 of 'device allocation 1' is outside its 4 bytes" in done.stderr


def test_threads_forks_and_exec():
    done = process("family")
    # 160 KiB of LDS hold eight tiles of 20,000 bytes.
    assert done.stdout == "gfx950:sramecc+:xnack- 64 20000 8\npassed\npassed\n", done.stderr


def test_a_kernel_prints_among_the_programs_own_lines_and_asserts():
    done = process("print")
    lanes = [
        f"lane {n} of {group}:  0.{5 * n}0 {-(2**40)}%"
        for group in ("first", "second")
        for n in (0, 1)
    ]
    assert done.stdout.splitlines() == ["before", *lanes, "between", lanes[0], "passed"]
    assert "void speak(int): Device-side assertion `threadIdx.x < limit' failed.\n" in done.stderr


def test_a_program_outside_exec_is_told_so():
    clean = {name: value for name, value in os.environ.items() if "HIP_SERVER" not in name}
    program = build_program(HERE / "process.hip", "gfx950")
    done = subprocess.run([program, "describe"], env=clean, capture_output=True, text=True)
    assert done.returncode == 1 and "under `workbench exec`" in done.stderr


def test_a_program_built_for_another_target():
    done = run(build_program(HERE / "process.hip", "gfx950"), "describe", target="gfx942")
    assert "hipErrorNoBinaryForGpu" in done.stdout and "gfx950, not for gfx942" in done.stderr


def test_a_build_is_reused_until_a_header_changes(tmp_path):
    source, header = tmp_path / "my main.hip", tmp_path / "status.h"
    source.write_bytes(b'\xef\xbb\xbf#include "status.h"\r\nint main() { return STATUS; }\r\n')
    header.write_text("#define STATUS 3\n")
    program = build_program(source, "gfx950")
    built = program.stat().st_mtime_ns
    assert build_program(source, "gfx950").stat().st_mtime_ns == built
    assert run(program).returncode == 3
    header.write_text("#define STATUS 4\n")
    assert run(build_program(source, "gfx950")).returncode == 4
    source.write_text("int lacking();\nint main() { return lacking(); }")
    with pytest.raises(wb.CompileError, match="lacking"):
        build_program(source, "gfx950")


@pytest.mark.parametrize(("soname", "version"), [("so.5", "hip_4.2"), ("so.7", "hip_7.2")])
def test_a_program_linked_to_another_libamdhip64_gets_ours(tmp_path, soname, version):
    def build(name, text, *flags):
        command = [*find_compiler().clang, "-x", "c", "-", "-x", "none", "-o", tmp_path / name]
        subprocess.run([*command, *flags], input=text, text=True, check=True)
        return tmp_path / name

    (tmp_path / "versions").write_text(f"{version} {{ global: *; }};")
    theirs = build(
        f"libamdhip64.{soname}",
        "int hipGetDeviceCount(int* count) { return *count = 8; }",
        *("-shared", f"-Wl,-soname,libamdhip64.{soname},--version-script={tmp_path}/versions"),
    )
    text = "int hipGetDeviceCount(int*); int main() { int n; hipGetDeviceCount(&n); return n; }"
    program = build("program", text, theirs, f"-Wl,--disable-new-dtags,-rpath,{tmp_path}")
    assert run(program, LD_AUDIT="").returncode == 8
    done = run(program)
    assert (done.returncode, done.stderr) == (1, "")
    opened = f"import ctypes; exit(ctypes.CDLL({str(theirs)!r}).hipInit(0))"
    assert run(sys.executable, "-c", opened).returncode == 0


LOADER = """
import ctypes, sys
hip, module = ctypes.CDLL("libamdhip64.so"), ctypes.c_void_p()
for path in sys.argv[1:]:
    image = open(path, "rb").read()
    print(hip.hipModuleLoadData(ctypes.byref(module), image), end=" ")
"""


def test_bundles_plain_compressed_and_by_xnack(tmp_path):
    code = wb.compile("__global__ void k() {}").code.data
    plain = offload_bundle("gfx950", code)
    packed, digest = zlib.compress(plain), hashlib.md5(plain).digest()
    compressed = (
        struct.pack("<4sHHQQ8s", b"CCOB", 3, 0, 32 + len(packed), len(plain), digest) + packed
    )
    with_xnack = offload_bundle("gfx950:xnack+", code[:49] + bytes([code[49] | 3]) + code[50:])
    images = [code, plain, compressed, with_xnack, compressed[:-9] + bytes(9), b"not code"]
    for index, image in enumerate(images):
        (tmp_path / str(index)).write_bytes(image)
    command = [sys.executable, "-c", LOADER, *(tmp_path / str(n) for n in range(len(images)))]
    assert run(*command).stdout == "0 0 0 209 200 200 "
    assert run(*command, HSA_XNACK="1").stdout == "0 0 0 0 200 200 "


def test_tritons_own_driver_loads_a_kernel(tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "k.co").write_bytes(wb.compile('extern "C" __global__ void k() {}').code.data)
    script = f"""
from triton.backends.amd.driver import HIPUtils
utils = HIPUtils()
*_, most_lanes = utils.load_binary("k", open({str(tmp_path / "k.co")!r}, "rb").read(), 0, 0)
print(most_lanes, utils.get_device_properties(0)["max_shared_mem"])"""
    done = run(sys.executable, "-c", script)
    assert done.stdout == "1024 163840\n", done.stderr


def test_careless_arguments_give_statuses():
    done = run(sys.executable, HERE / "careless.py")
    assert done.stdout == "0\n" and "Traceback" not in done.stderr, done.stderr


def test_the_server_ends_with_a_program_that_is_killed_in_a_launch(tmp_path):
    (tmp_path / "spin.hip").write_text("""#include <hip/hip_runtime.h>
    #include <unistd.h>
    #include <csignal>
    #include <thread>
    __global__ void spin(volatile int* has_begun) { for (;;) *has_begun = 1; }
    int main() {
      volatile int* has_begun;
      hipHostMalloc(&has_begun, 4);
      std::thread launching([=] { spin<<<1, 1>>>(has_begun); });
      while (!*has_begun) usleep(1000);
      raise(SIGKILL);
    }""")
    # The server holds the pipes too, so `run` returns only once it has ended.
    done = run(build_program(tmp_path / "spin.hip", "gfx950"), WORKBENCH_PATIENCE="0")
    assert (done.returncode, done.stderr) == (-9, "")
