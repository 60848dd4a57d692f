"""Run by test_hip.py, in a process whose ROCM_PATH holds the stand-in."""

import os
import re

import numpy as np
import pytest
from hip_stand_in.runtime import GPUS, Runtime
from test_launch_contract import *  # noqa: F403

import workbench as wb
from workbench.backends.hip.runtime import inventory
from workbench.cli import main

ADD_ONE = "__global__ void add_one(int* x, long at) { x[at + threadIdx.x] += 1; }"


@pytest.fixture(autouse=True)
def runtime():
    inventory.cache_clear()
    return Runtime(f"{os.environ['ROCM_PATH']}/lib/libamdhip64.so")


@pytest.fixture
def backend(runtime):
    yield "hip"
    assert runtime.launches and not runtime.handles


def add_one(values, at=0, target="gfx950", **options):
    return wb.compile(ADD_ONE, target).launch(1, 64, [values, np.int64(at)], **options)


def zeros():
    return np.zeros(64, np.int32)


def test_auto_takes_the_gpu_of_the_target_and_restores_the_current_device(runtime):
    values = zeros()
    launch = add_one(values)
    assert (launch.backend, launch.device) == ("hip", "Stand-in MI355X")
    assert (values == 1).all()
    assert runtime.device == 0


def test_warm_up_runs_are_not_timed_and_the_arrays_show_one_run(runtime):
    values = zeros()
    assert add_one(values, warmup=2, repeat=3).seconds == pytest.approx([0.003, 0.004, 0.005])
    assert (values == 1).all()
    assert runtime.calls.count("hipEventSynchronize") == 2  # the GPU never waits between repeats


def test_arguments_that_the_metadata_does_not_list_would_not_arrive():
    assembly = wb.compile("__global__ void k(int* x) { *x = 1; }").assembly
    kernel = wb.compile(re.sub(r"(?s)\.args:.*?global_buffer", ".args: []", assembly))
    with pytest.raises(wb.Unsupported, match="lists no arguments"):
        kernel.launch(1, 1, [zeros()])


@pytest.mark.parametrize("name", ["findings", "counters", "instructions", "cycles"])
def test_what_a_gpu_did_not_collect_is_not_shown_as_clean(name):
    with pytest.raises(wb.NotCollected):
        getattr(add_one(zeros(), check=False, timing=False), name)


@pytest.mark.parametrize(
    "option",
    [{"check": True}, {"timing": True}, {"sample": 1}, {"schedule": "late"}, {"schedule": 0}],
)
def test_an_option_of_the_emulator_is_never_ignored(option, runtime):
    assert add_one(zeros(), **option).backend == "emulator"
    with pytest.raises(wb.Unsupported, match=f"only the emulator gives {next(iter(option))}"):
        add_one(zeros(), backend="hip", **option)
    assert not runtime.launches


@pytest.mark.parametrize(
    ("gpus", "cause"), [([], "hipErrorNoDevice"), (GPUS[:1], r"only Stand-in MI300X \(gfx942")]
)
def test_without_a_matching_gpu(gpus, cause, runtime):
    runtime.gpus = gpus
    assert add_one(zeros()).backend == "emulator"
    with pytest.raises(wb.Unsupported, match=cause):
        add_one(zeros(), backend="hip")


def test_a_failure_of_any_call_is_named_and_loses_nothing(runtime):
    inventory()
    runtime.calls.clear()
    add_one(zeros(), repeat=2)
    sequence = list(runtime.calls)
    assert len(sequence) > 20
    for position, function in enumerate(sequence):
        runtime.calls.clear()
        runtime.handles.clear()
        runtime.failures = {position: "hipErrorInvalidValue"}
        values = zeros()
        with pytest.raises(wb.WorkbenchError, match=f"{function} failed with hipErrorInvalidValue"):
            add_one(values, repeat=2)
        assert not values.any()
        assert len(runtime.handles) == (
            function in ("hipFree", "hipModuleUnload", "hipEventDestroy")
        )


def test_a_status_that_the_bindings_do_not_know(runtime):
    inventory()
    runtime.failures = {len(runtime.calls) + 2: 4321}
    with pytest.raises(wb.WorkbenchError, match=r"hipMalloc failed.*4321"):
        add_one(zeros())


def test_a_fault_is_not_hidden_by_the_failing_clean_up():
    with pytest.raises(wb.KernelFault, match="hipEventRecord failed with hipErrorIllegalAddress"):
        add_one(zeros(), at=1 << 28)


def test_too_little_device_memory(runtime):
    with pytest.raises(wb.WorkbenchError, match="hipMalloc failed with hipErrorOutOfMemory"):
        add_one(np.zeros(1 << 27, np.int32))
    assert not runtime.handles


def test_doctor_lists_the_gpus(capsys):
    assert main(["doctor"]) == 0
    assert "Stand-in MI355X (gfx950:sramecc+:xnack-)" in capsys.readouterr().out
