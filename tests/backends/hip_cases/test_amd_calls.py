"""What the backend asks of HIP, and what it makes of the answers."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.backends.hip import runtime
from workbench.cli import main

ADD_ONE = "__global__ void add_one(int* x, long at) { x[at + threadIdx.x] += 1; }"
MI300X, MI355X = ("MI300X", "gfx942:sramecc+:xnack-"), ("MI355X", "gfx950:sramecc+:xnack-")
INVALID_VALUE, NO_DEVICE = 1, 100


def add_one(values, **options):
    return wb.compile(ADD_ONE, "gfx950").launch(1, 64, [values, np.int64(0)], **options)


def zeros():
    return np.zeros(64, np.int32)


def test_auto_takes_the_gpu_of_the_target_and_restores_the_current_device(hip):
    hip.pretend(MI300X, MI355X)
    launch = add_one(values := zeros())
    assert (launch.backend, launch.device) == ("hip", "MI355X")
    assert (values == 1).all()
    assert hip.named("hipSetDevice") == [(1,), (0,)]
    assert not hip.unreleased


def test_warm_up_runs_are_not_timed_and_the_arrays_show_one_run(hip, hardware):
    milliseconds = itertools.count(1)
    hip.answers["hipEventElapsedTime"] = lambda true, *pair: (true(*pair)[0], next(milliseconds))
    launch = add_one(values := zeros(), warmup=2, repeat=3)
    assert launch.seconds == pytest.approx([0.003, 0.004, 0.005])
    assert (values == 1).all()
    assert len(hip.named("hipModuleLaunchKernel")) == 5
    assert len(hip.named("hipEventSynchronize")) == 2  # The GPU never waits between repeats.


def test_timing_events_have_no_system_fence(hip):
    triton = pytest.importorskip("triton")
    header = Path(triton.__file__).parent / "backends/amd/include/hip/hip_runtime_api.h"
    flag = re.search(r"#define hipEventDisableSystemFence (\w+)", header.read_text())[1]
    add_one(zeros())
    assert hip.named("hipEventCreateWithFlags") == [(int(flag, 0),)] * 2


@pytest.mark.parametrize("body", ["", "if (!gridDim.x) __builtin_trap();"])
@pytest.mark.parametrize("args", [(), bytes(512)], ids=["none", "a shared block"])
def test_a_kernel_with_no_arguments_is_given_no_block(body, args, hip):
    assert wb.compile(f"__global__ void idle() {{ {body} }}").launch(1, 1, args).backend == "hip"
    assert hip.named("hipModuleLaunchKernel")[0][-2:] == (None, None)


def test_a_block_may_go_on_past_the_kernels_own():
    kernel = wb.compile("__global__ void k(int* x, int n) { *x = n + gridDim.x; }")
    kernel.launch(3, 1, [out := zeros(), np.int32(4), b"\xff" * 500], backend="hip")
    assert out[0] == 7


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "lists no arguments"), (1, "a value at offset 8, where")]
)
def test_arguments_that_the_metadata_does_not_list_would_not_arrive(kept, cause):
    assembly = wb.compile("__global__ void k(int* x, int* y) { *x = *y; }").assembly
    listed = re.findall(r"(?s) +- \.a\w+: +\w+\n +\.(?:name|offset):.*?global_buffer\n", assembly)
    for entry in listed[kept:]:
        assembly = assembly.replace(entry, "")
    kernel = wb.compile(assembly if kept else assembly.replace(".args:", ".args: []"))
    args = [out := zeros(), b"", zeros() + 5]
    with pytest.raises(wb.Unsupported, match=cause):
        kernel.launch(1, 1, args)
    kernel.launch(1, 1, args, backend="emulator")
    assert out[0] == 5


@pytest.mark.parametrize(("version", "abi"), [(60241134, 3), (60342134, 4)])
def test_a_runtime_before_6_3_gets_code_object_version_5(version, abi, hip):
    hip.answers["hipRuntimeGetVersion"] = lambda true: (true()[0], version)
    kernel = wb.compile(ADD_ONE, flags=["-mcode-object-version=6"])
    kernel.launch(1, 64, [values := zeros(), np.int64(0)])
    assert hip.named("hipModuleLoadData")[0][0][8] == abi
    assert (values == 1).all()


@pytest.mark.parametrize(
    "option",
    [{"check": True}, {"timing": True}, {"sample": 1}, {"schedule": "late"}, {"schedule": 0}],
)
def test_an_option_of_the_emulator_is_never_ignored(option, hip):
    assert add_one(zeros(), **option).backend == "emulator"
    with pytest.raises(wb.Unsupported, match=f"only the emulator gives {next(iter(option))}"):
        add_one(zeros(), backend="hip", **option)
    assert not hip.named("hipModuleLaunchKernel")


@pytest.mark.parametrize(
    ("gpus", "cause"), [([], "hipErrorNoDevice"), ([MI300X], r"only MI300X \(gfx942:")]
)
def test_without_a_matching_gpu(gpus, cause, hip):
    hip.pretend(*gpus)
    hip.failures = {} if gpus else {0: NO_DEVICE}
    assert add_one(zeros()).backend == "emulator"
    with pytest.raises(wb.Unsupported, match=cause):
        add_one(zeros(), backend="hip")


def test_a_failure_of_any_call_is_named_and_loses_nothing(hip, hardware):
    runtime.inventory()
    hip.calls.clear()
    add_one(zeros(), repeat=2)
    sequence = [name for name, _ in hip.calls]
    assert len(sequence) > 20
    for position, function in enumerate(sequence):
        hip.calls, hip.unreleased, hip.failures = [], 0, {position: INVALID_VALUE}
        with pytest.raises(wb.WorkbenchError, match=f"{function} failed with hipErrorInvalidValue"):
            add_one(values := zeros(), repeat=2)
        assert not values.any()
        assert hip.unreleased == (function in ("hipFree", "hipModuleUnload", "hipEventDestroy"))


def test_a_status_that_the_bindings_do_not_know(hip):
    hip.answers["hipMalloc"] = lambda *_: (hip.hipError_t(4321),)
    with pytest.raises(wb.WorkbenchError, match=r"hipMalloc failed.*4321"):
        add_one(zeros())


def test_too_little_device_memory_leaves_no_status_behind(hip):
    hip.answers["hipMalloc"] = lambda true, _: true(1 << 50)
    with pytest.raises(wb.WorkbenchError, match="hipMalloc failed with hipErrorOutOfMemory"):
        add_one(zeros())
    assert not hip.unreleased
    assert hip.hipGetLastError()[0] == hip.hipError_t.hipSuccess


def test_a_fault_is_not_hidden_by_the_failing_clean_up():
    """In a process of its own, as every later call fails."""
    script = f"""if True:
    import numpy as np, workbench as wb
    try: wb.compile({ADD_ONE!r}).launch(1, 64, [np.zeros(64, np.int32), np.int64(1 << 28)])
    except wb.KernelFault as fault: print(fault)
    """
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert re.match(r"hip(EventRecord|EventSynchronize) failed with hipErrorIllegalAddress", said)


def test_hip_python_up_to_7_fills_the_callers_properties(hip):
    def old(properties, ordinal):
        properties.name, properties.gcnArchName = b"MI300X", b"gfx942:sramecc+:xnack+"
        return (hip.hipError_t.hipSuccess,)

    hip.hipDeviceProp_t, hip.hipGetDeviceProperties = type("Properties", (), {}), old
    runtime.inventory.cache_clear()
    assert runtime.inventory().gpus == ((0, "MI300X", "gfx942", ("sramecc+", "xnack+"), False),)


def test_the_runtime_that_is_loaded_already_is_the_one_to_open(hip, monkeypatch):
    monkeypatch.setattr(runtime, "loaded_runtimes", lambda: [Path("/x/torch/lib/libamdhip64.so")])
    monkeypatch.setenv("ROCM_PATH", "/opt/rocm")
    seen = []
    hip.answers["hipGetDeviceCount"] = lambda true: seen.append(os.environ["ROCM_PATH"]) or true()
    runtime.inventory.cache_clear()
    assert runtime.inventory().gpus
    assert (seen, os.environ["ROCM_PATH"]) == (["/x/torch"], "/opt/rocm")


def test_doctor_lists_the_gpus(hip, capsys):
    hip.pretend(MI300X, MI355X)
    assert main(["doctor"]) == 0
    assert f"MI300X ({MI300X[1]}), MI355X ({MI355X[1]}), HIP " in capsys.readouterr().out
