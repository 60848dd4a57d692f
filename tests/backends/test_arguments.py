import ctypes
import random

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.backends.arguments import pack_arguments
from workbench.backends.device_arrays import DeviceArray

MIXED = """__global__ void __launch_bounds__(128) mixed(float* x, int n, long m, __bf16 h) {
  *x = n + m + h;
}"""
X, N, M, H = np.zeros(1, np.float32), np.int32(1), np.int64(2), ml_dtypes.bfloat16(3)
C_TYPES = {
    "char": np.int8,
    "short": np.int16,
    "int": np.int32,
    "long": np.int64,
    "double": np.float64,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("in_a_struct", [False, True])
def test_packing_is_that_of_a_c_struct(seed, in_a_struct):
    names = random.Random(seed).choices(list(C_TYPES), k=9)
    fields = [f"{name} f{index}" for index, name in enumerate(names)]
    source = f"struct S {{ {';'.join(fields)}; }};"
    source += f"__global__ void k({'S' if in_a_struct else ','.join(fields)}) {{}}"
    values = [C_TYPES[name](index + 1) for index, name in enumerate(names)]

    class Expected(ctypes.Structure):
        _fields_ = [(f"f{i}", np.ctypeslib.as_ctypes_type(v.dtype)) for i, v in enumerate(values)]

    packed = pack_arguments(wb.compile(source).info, values, (1, 1, 1), (1, 1, 1))
    expected = bytes(Expected(*(value.item() for value in values)))
    assert packed.data[: packed.user_bytes].ljust(len(expected), b"\0") == expected


def test_buffers_are_named_by_the_keys_and_bytes_go_in_as_they_are():
    args = {"x": X, "rest": bytes(range(18))}
    packed = pack_arguments(wb.compile(MIXED).info, args, (1, 1, 1), (1, 1, 1))
    assert [(buffer.name, buffer.offset) for buffer in packed.buffers] == [("x", 0)]
    assert packed.data[8:26] == args["rest"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"args": [X, N, M]}, "takes 4 arguments in 26 bytes, but was given 3"),
        ({"args": [X, N, M, H, H]}, "given 5"),
        ({"args": [X, 1, M, H]}, "'arg1' is a Python int"),
        ({"args": [X, M, M, H]}, "'arg1' is int64 .* 4 bytes"),
        ({"args": [X, N, N, H]}, "'arg2' is int32 .* 8 bytes"),
        ({"args": [N, X, M, H]}, "takes a pointer"),
        ({"args": [X, X, M, H]}, "'arg1' is a pointer"),
        ({"args": [X.astype(object), N, M, H]}, "dtype object"),
        ({"args": [X.astype(">f4"), N, M, H]}, "dtype >f4"),
        ({"args": X}, "must be a list"),
        ({"grid": (1, 0, 1)}, "grid must be a whole number of at least 1"),
        ({"grid": (1, 1, 1, 1)}, r"\(x, y, z\)"),
        ({"grid": 2**26}, "2\\*\\*32 lanes"),
        ({"block": 64.0}, "whole number"),
        ({"block": (64, 3)}, "192 lanes.*at most 128"),
        ({"lds": 163841}, "exceed the 163840"),
        ({"sample": 0}, "sample"),
        ({"schedule": "never"}, "schedule"),
        ({"check": "no"}, "check"),
        ({"backend": "tpu"}, "unknown backend"),
    ],
)
def test_a_bad_launch_is_refused_by_name(change, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.compile(MIXED).launch(**{"grid": 1, "block": 64, "args": [X, N, M, H], **change})


@pytest.mark.parametrize(
    ("target", "vgprs", "lds", "limiter"),
    [
        ("gfx950", 8, 0, "wave slots"),
        ("gfx950", 129, 0, "vgprs"),
        ("gfx950", 8, 65536, "lds"),
        ("gfx942", 97, 4096, "vgprs"),
        ("gfx942", 8, 20480, "lds"),
        ("gfx1250", 200, 0, "vgprs"),
    ],
)
def test_occupancy_is_the_compilers(target, vgprs, lds, limiter):
    kernel = wb.compile(
        f"""__global__ void __launch_bounds__(256) k(int i) {{
          __shared__ volatile char staged[{lds or 1}];
          if ({lds}) staged[i] = 0;
          asm volatile("" ::: "v{vgprs - 1}");
        }}""",
        target,
    )
    info = kernel.info
    found = kernel.code.occupancy(info, 256, 0)
    by_compiler = int(kernel.assembly.partition("; Occupancy:")[2].split()[0])
    # The compiler counts waves, and so does not round down to whole workgroups.
    assert found.workgroups == by_compiler * 4 // (256 // info.wave_size)
    assert found.limiter == limiter


def test_a_launch_that_the_kernel_was_not_compiled_for():
    clustered = wb.compile("__global__ __attribute__((cluster_dims(2))) void k() {}", "gfx1250")
    with pytest.raises(wb.Unsupported, match="clusters"):
        clustered.launch(2, 64)
    assembly, field = wb.compile("__global__ void k() {}").assembly, "    .sgpr_count:"
    fixed = wb.compile(assembly.replace(field, f"    .reqd_workgroup_size: [8, 8, 1]\n{field}"))
    fixed.launch(1, (8, 8))
    with pytest.raises(wb.WorkbenchError, match=r"compiled for \(8, 8, 1\)"):
        fixed.launch(1, 64)


def test_amd_code_takes_neither_the_cuda_backend_nor_its_arrays():
    kernel = wb.compile("__global__ void k(int* x) { *x = 1; }")
    with pytest.raises(wb.Unsupported, match="runs sm_90 code"):
        kernel.launch(1, 1, [None], backend="cuda")
    with pytest.raises(wb.Unsupported, match="is on an NVIDIA GPU"):
        kernel.launch(1, 1, [DeviceArray(256, (1,), (4,), np.dtype(np.int32), 0, None, None)])


def test_a_block_of_bytes_may_be_longer_than_the_metadata_says():
    kernel, out = wb.compile("__global__ void k(int* x, int n) { *x = n + gridDim.x; }"), X.copy()
    kernel.launch(3, 1, [out, np.int32(4), b"\xff" * 500], backend="emulator")
    assert out.view(np.int32)[0] == 7
    with pytest.raises(wb.WorkbenchError, match="'arg2' lies past all"):
        kernel.launch(3, 1, [out, bytes(500), out])


def test_padding_bytes_do_not_count_as_arguments():
    info = wb.compile("__global__ void k(int a, int b, int c, int d) {}").info
    given = {"a": N, "b": np.int16(0), "half": bytes(6), "d": np.int32(9)}
    assert pack_arguments(info, given, (1, 1, 1), (1, 1, 1)).data[12] == 9


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (
            [bytes(4), X],
            "'arg1' is a pointer at offset 8, and runs past the end of a value of 4 bytes",
        ),
        ([bytes(2), np.int16(1)], "would lie at offset 2, .* an earlier argument is missing"),
        ([[X, 1], N, M, H], r"'arg0\[1\]' is a Python int"),
    ],
)
def test_a_misplaced_argument_says_where_it_lies(args, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.compile(MIXED).launch(1, 64, args)
