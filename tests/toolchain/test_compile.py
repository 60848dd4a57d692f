import re
import shlex
import subprocess
import sys

import pytest

import workbench as wb
from workbench.toolchain.code_object import LdsRegion
from workbench.toolchain.discovery import find_compiler, shipped_folder

STORE = "__global__ void store(int* out) { *out = VALUE; }"
REDUCTION = """#include <hip/hip_runtime.h>
__device__ inline float square(float x) {
  return x * x;
}
__global__ void reduce(float* x, int n) {
  __shared__ float staged[64];
  for (int i = 0; i < n; ++i) {
    staged[threadIdx.x] = square(x[i * 64 + threadIdx.x]);
    __syncthreads();
    x[threadIdx.x] = staged[63 - threadIdx.x];
  }
}"""


def texts(kernel):
    return [instruction.text for instruction in kernel.code.instructions(kernel.info)]


def stores(kernel, value):
    return any(re.fullmatch(rf"v_mov_b32\w* v\d+, {value}", text) for text in texts(kernel))


def place_of(kernel, mnemonic):
    isa = kernel.isa
    return tuple(isa[isa.text.str.startswith(mnemonic)].iloc[0][["file", "line"]])


@pytest.mark.parametrize(("target", "wave_size"), [("gfx942", 64), ("gfx950", 64), ("gfx1250", 32)])
def test_metadata_and_line_tables_that_leave_the_code_alone(target, wave_size):
    kernel = wb.compile(REDUCTION, target)
    info = kernel.info
    assert (kernel.code.target.name, info.wave_size, info.lds_bytes) == (target, wave_size, 256)
    explicit = [argument[1:] for argument in info.arguments[:2]]
    assert explicit == [(0, 8, "global_buffer"), (8, 4, "by_value")]
    without_lines = wb.compile(REDUCTION, target, flags=["-g0"])
    assert texts(kernel) == texts(without_lines)
    assert without_lines.isa.line.isna().all()


def test_a_line_is_the_innermost_of_the_users_and_never_a_wrappers():
    kernel = wb.compile(REDUCTION)
    assert place_of(kernel, "v_mul_f32") == ("kernel.hip", 3)
    assert place_of(kernel, "ds_read") == ("kernel.hip", 10)
    barrier = kernel.isa.query("text == 's_barrier'").pc.iloc[0]
    assert kernel.code.source_text(kernel.code.source_line(barrier)) == "__syncthreads();"


def test_assembly_goes_round_and_takes_edits():
    kernel = wb.compile(REDUCTION, "gfx942")
    again = wb.compile(kernel.assembly)
    assert again.code.target.name == "gfx942"
    assert again.isa.equals(kernel.isa)
    assert "s_barrier" not in texts(wb.compile(kernel.assembly.replace("\ts_barrier", "\ts_nop 0")))
    with pytest.raises(wb.WorkbenchError, match="assembly for gfx942, not for gfx950"):
        wb.compile(kernel.assembly, "gfx950")


def test_assembly_without_a_line_table_gets_its_own_lines_and_defines():
    plain = wb.compile(STORE, defines={"VALUE": 41}, flags="-g0").assembly
    text = re.sub(r"(v_mov_b32\w* v\d+), 41", r"\1, VALUE", plain)
    kernel = wb.compile(text, defines={"VALUE": 17})
    assert stores(kernel, 17)
    file, line = place_of(kernel, "s_endpgm")
    assert (file, text.splitlines()[line - 1].strip()) == ("kernel.s", "s_endpgm")


def test_probe_points_and_regions():
    kernel = wb.compile(r"""
        using float4 = float __attribute__((ext_vector_type(4)));
        __global__ void probed(float4* x) {
          asm volatile("\"wb.probe:start::%=\":\n\"wb.region:p:%0:%1:%=\":" ::"n"(1024), "n"(64));
          asm volatile("\"wb.probe:loaded:%0:%=\":" ::"v"(*x));
        }""")
    start, loaded = kernel.code.probe_points
    assert (start.name, start.registers, loaded.name) == ("start", "", "loaded")
    assert re.fullmatch(r"v\[\d+:\d+\]", loaded.registers)
    assert kernel.info.entry <= start.pc < loaded.pc < kernel.info.end
    assert kernel.code.lds_regions == [LdsRegion("p", 1024, 64)]


def test_a_called_function_is_listed_and_another_kernel_is_not():
    source = """
        __device__ __attribute__((noinline)) int helper(int x) { return x * x; }
        __global__ void other() { __builtin_amdgcn_s_sleep(3); }
        __global__ void caller(int* x) { *x = helper(*x); }"""
    mnemonics = [text.split()[0] for text in texts(wb.compile(source, name="caller"))]
    assert "s_setpc_b64" in mnemonics
    assert "s_sleep" not in mnemonics
    assert texts(wb.compile(source, name="other")) == ["s_sleep 3", "s_endpgm"]


def test_choosing_a_kernel_by_name():
    source = """
        namespace n { template <int N> __global__ void f(int*) {} }
        template __global__ void n::f<1>(int*);
        template __global__ void n::f<2>(int*);
        extern "C" __global__ void g() {}"""
    for name in ("n::f<2>", "void n::f<2>(int*)", "_ZN1n1fILi2EEEvPi", "_ZN1n1fILi2EEEvPi.kd"):
        assert wb.compile(source, name=name).name == "_ZN1n1fILi2EEEvPi"
    for name, cause in [(None, "several.*g"), ("f", "several.*f<1>"), ("h", "no kernel 'h'")]:
        with pytest.raises(wb.WorkbenchError, match=cause):
            wb.compile(source, name=name)


def test_errors_and_warnings_are_the_compilers_own():
    with pytest.raises(wb.CompileError, match=r"^kernel\.hip:2:46: error: .* 'oops'") as raised:
        wb.compile("\n__global__ void k(int* x) { x[threadIdx.x] = oops; }")
    assert "threadIdx'" not in str(raised.value)
    for _ in ("built", "cached"):
        assert "warning: careful" in wb.compile("#warning careful\n__global__ void k() {}").log


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source": 5}, "text or a Path"),
        ({"source": "missing.hip"}, "cannot read missing.hip"),
        ({"source": ""}, "no kernel"),
        ({"source": "__device__ int f(); __global__ void k(int* x) { *x = f(); }"}, "undefined"),
        ({"target": "gfx906"}, "unknown target"),
        ({"defines": {"A B": 1}}, "cannot define"),
        ({"defines": ["A"]}, "must be a dict"),
        ({"include": ["no such folder"]}, "does not exist"),
        ({"flags": "'"}, "cannot read the flags"),
        ({"flags": ["--no-such-flag"]}, "no-such-flag"),
        ({"compiler": "no-such-clang"}, "not an executable"),
        ({"compiler": sys.executable}, "not a clang"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.compile(**{"source": "__global__ void k() {}", **arguments})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_with_the_users_headers(tmp_path, encoding):
    folder = tmp_path / "mes noyaux é #1 $x"
    (folder / "inc").mkdir(parents=True)
    (folder / "near.h").write_text('#include "far.h"\n#define VALUE (FAR + 2)')
    (folder / "inc/far.h").write_text("#define FAR 40")
    path = folder / "Store.HIP"
    path.write_bytes(f'// déjà vu\r\n#include "near.h"\r\n{STORE}\r\n'.encode(encoding))
    kernel = wb.compile(path, include=folder / "inc")
    assert stores(kernel, 42)
    assert place_of(kernel, "global_store") == (str(path), 3)
    (folder / "inc/far.h").write_text("#define FAR 41")
    assert stores(wb.compile(path, include=folder / "inc"), 43)


def test_the_users_compiler_and_own_hip_headers_win(tmp_path):
    (tmp_path / "hip").mkdir()
    (tmp_path / "hip/hip_runtime.h").write_text("#define VALUE (30 + FROM_WRAPPER)")
    tools = find_compiler()
    for name, command in (("clang", [*tools.clang, "-DFROM_WRAPPER=3"]), ("ld.lld", tools.linker)):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"')
        (tmp_path / name).chmod(0o755)
    source = f"#include <hip/hip_runtime.h>\n{STORE}"
    assert stores(wb.compile(source, flags=["-isystem", tmp_path], compiler=tmp_path / "clang"), 33)


def test_a_build_holds_no_path_of_this_machine_and_is_reproducible(empty_cache, monkeypatch):
    first = wb.compile(REDUCTION)
    monkeypatch.setenv("WORKBENCH_CACHE", str(empty_cache / "another"))
    assert wb.compile(REDUCTION).code.data == first.code.data
    assert str(shipped_folder("kernels")) not in first.assembly


def test_importing_the_package_loads_nothing_heavy():
    probe = "import sys, workbench; print({'numpy', 'pandas', 'elftools'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_assembly_for_the_preprocessor_is_rebuilt_when_its_header_changes(tmp_path):
    plain = wb.compile(STORE, defines={"VALUE": 41}, flags="-g0").assembly
    text = '#include "value.h"\n' + re.sub(r"(v_mov_b32\w* v\d+), 41", r"\1, VALUE(STEP)", plain)
    (tmp_path / "store.S").write_text(text)
    for base in (10, 20):
        (tmp_path / "value.h").write_text(f"#define VALUE(step) {base} + step")
        assert stores(wb.compile(tmp_path / "store.S", defines={"STEP": 3}), base + 3)
