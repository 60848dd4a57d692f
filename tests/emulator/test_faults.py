"""Whatever a kernel does, the launch ends with an error that names the cause."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from assembly import FIRST_LINE, assemble, launch

import workbench as wb

ZERO = "v_mov_b32 v1, 0"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("v_mov_b32 v1, 16384; global_load_dword v2, v1, s[0:1]", "data"),
        ("v_mov_b32 v1, 16382; global_store_dword v1, v0, s[0:1]", "data"),
        (f"{ZERO}; global_load_dword v2, v1, s[0:1] offset:-4", "data"),
        ("v_mov_b64 v[2:3], 0; flat_load_dword v2, v[2:3]", "0x0"),
        ("v_mov_b64 v[2:3], -1; global_atomic_add v[2:3], v0, off", "0xffffffffffffffff"),
        ("s_mov_b64 s[4:5], 64; s_load_dword s4, s[4:5], 0", "0x40"),
        ("s_mov_b32 s4, 4096; scratch_store_dword off, v0, s4", "scratch"),
        ("s_mov_b64 s[4:5], 0; s_setpc_b64 s[4:5]", "no instruction starts"),
        ("s_nop 0; s_trap 2", "trapped"),
    ],
)
def test_a_wild_access_names_its_place(body, message):
    with pytest.raises(wb.KernelFault, match=message) as caught:
        launch(body, scratch=16)
    assert f"kernel.s:{FIRST_LINE + 1}, in wave 0 of workgroup (0, 0, 0)" in str(caught.value)


def test_a_read_only_array_stays_as_it_is():
    data = np.zeros(64, np.uint32)
    data.flags.writeable = False
    with pytest.raises(wb.KernelFault, match="read-only"):
        launch(f"{ZERO}; global_store_dword v1, v0, s[0:1]", data=data)
    assert not data.any()


def test_running_off_the_end():
    with pytest.raises(wb.KernelFault, match="outside the kernel's code"):
        launch("s_branch 1")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("v_mfma_f64_16x16x4_f64 v[8:15], v[2:3], v[4:5], 0", "v_mfma_f64_16x16x4_f64"),
        ("v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[4:5], 0 blgp:1", "modifier blgp"),
        ("v_mfma_f32_16x16x4_4b_f16 v[8:23], v[2:3], v[4:5], 0 cbsz:3", "cbsz:3 abid:0"),
        ("v_mfma_f32_4x4x4_16b_f16 v[8:11], v[2:3], v[4:5], 0 cbsz:1 abid:2", "undefined"),
        ("s_getreg_b32 s4, hwreg(HW_REG_HW_ID)", "HW_REG_HW_ID"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3", "round"),
    ],
)
def test_what_the_emulator_lacks_stops_only_a_launch_that_reaches_it(text, named):
    with pytest.raises(wb.WorkbenchError, match=named):
        launch(text)
    launch(f"s_branch over; {text}; over:")


def test_a_deadlock():
    with pytest.raises(wb.KernelFault, match="deadlock"):
        launch("s_barrier_wait -1", "gfx1250", waves=2)


@pytest.mark.parametrize("schedule", ["early", "late", 1])
@pytest.mark.parametrize(
    "loop", ["s_nop 0", "s_barrier", f"{ZERO}; global_load_dword v2, v1, s[0:1]; s_waitcnt 0"]
)
def test_an_endless_loop(loop, schedule, monkeypatch):
    monkeypatch.setenv("WORKBENCH_PATIENCE", "0.05")
    with pytest.raises(wb.KernelFault, match=r"loop for ever.*WORKBENCH_PATIENCE"):
        launch(f"top:; {loop}; s_branch top", waves=2, grid=100, schedule=schedule)


def test_a_long_run_that_reaches_new_memory_goes_on(monkeypatch):
    monkeypatch.setenv("WORKBENCH_PATIENCE", "0.1")
    body = f"""{ZERO}; s_mov_b32 s5, 0; outer:; s_mov_b32 s4, 0
        inner:; s_add_u32 s4, s4, 1; s_cmp_lt_u32 s4, 50000; s_cbranch_scc1 inner
        global_store_dword v1, v0, s[0:1]; v_add_u32 v1, 0x10000, v1
        s_add_u32 s5, s5, 1; s_cmp_lt_u32 s5, 400; s_cbranch_scc1 outer"""
    data = np.zeros((400, 0x4000), np.uint32)
    launch(body, data=data, check=False, timing=False)
    assert data[:, 0].all()


@pytest.mark.parametrize("schedule", ["early", "late", 3])
def test_waves_can_wait_for_each_other_in_a_loop(schedule):
    source = """__global__ void k(int* turn) {
      const int wave = threadIdx.x / 64, mine = (wave * 3 + 1) % 4;
      while (__builtin_amdgcn_readfirstlane(__atomic_load_n(turn, __ATOMIC_ACQUIRE)) != mine) {}
      turn[1 + mine] = wave;
      __atomic_store_n(turn, mine + 1, __ATOMIC_RELEASE);
    }"""
    turn = np.zeros(5, np.int32)
    wb.compile(source).launch(1, 256, [turn], backend="emulator", schedule=schedule)
    assert turn.tolist() == [4, 1, 0, 3, 2]


def in_a_new_python(code, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_an_interrupt_stops_a_launch_and_the_next_one_works():
    done = in_a_new_python(
        f"""
        import os, signal, threading
        from assembly import assemble, launch, np
        endless, data = assemble("top:; s_branch top"), np.zeros(1, np.uint32)
        launch("s_nop 0")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()
        try:
            endless.launch(64, 64, [data], backend="emulator")
        except KeyboardInterrupt:
            print(launch("s_nop 0").coverage.workgroups_run)
        """,
        WORKBENCH_PATIENCE="0",
    )
    assert done.stdout == "1\n", done.stderr


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's /proc")
def test_the_checker_runs_long_under_a_cap_on_memory():
    """Four million LDS accesses, with a race at each turn, in 64 MiB more than a short run took."""
    done = in_a_new_python(
        """
        import resource
        from assembly import assemble, np
        kernel = assemble('''s_load_dword s5, s[0:1], 0; s_mov_b32 s4, 0; v_mov_b32 v1, 0
            s_waitcnt 0; top:; ds_write_b32 v1, v0; ds_read_b32 v2, v1; s_waitcnt 0; s_barrier
            s_add_u32 s4, s4, 1; s_cmp_lt_u32 s4, s5; s_cbranch_scc1 top''', lds=4)
        def counts(turns):
            return kernel.launch(1, 128, [np.uint32([turns])], check=True).findings["count"]
        counts(10)
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (64 << 20), -1))
        print(counts(1_000_000).max())
        """
    )
    assert done.stdout == "1000000\n", done.stderr


def test_an_absurd_grid_is_refused_but_can_be_sampled():
    kernel, grid = assemble("s_nop 0"), (2**20, 2**10, 2**10)
    with pytest.raises(wb.Unsupported, match="sample="):
        kernel.launch(grid, 64, [np.zeros(1, np.uint32)], backend="emulator")
    sampled = kernel.launch(grid, 64, [np.zeros(1, np.uint32)], sample=3)
    assert sampled.coverage[["workgroups_run", "workgroups"]].tolist() == [3, 2**40]


@pytest.mark.parametrize("name", ["WORKBENCH_THREADS", "WORKBENCH_PATIENCE", "WORKBENCH_SIMD"])
def test_a_bad_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "-many")
    with pytest.raises(wb.WorkbenchError, match=name):
        launch("s_nop 0")
