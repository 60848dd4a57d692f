import random

import numpy as np
import pytest
from static_listings import listing

import workbench as wb
from workbench.cli import main

TILED = """__global__ void __launch_bounds__(256) tiled(float* x, int rows, int columns) {
  __shared__ float staged[16384];
#pragma nounroll
  for (int row = 0; row < rows; ++row) {
    staged[threadIdx.x] = x[row * 256 + threadIdx.x];
    __syncthreads();
#pragma nounroll
    for (int column = 0; column < columns; ++column)
      x[threadIdx.x] += __expf(staged[column]);
  }
}"""


def test_resources_and_what_limits_occupancy():
    kernel = wb.compile(TILED)
    figures = ["lds_bytes", "block", "workgroups_per_cu", "waves_per_simd", "limiter"]
    assert kernel.report().resources[figures].tolist() == [65536, 256, 2, 2, "lds"]
    assert kernel.report(64, lds=20000).resources[figures].tolist() == [85536, 64, 1, 0.25, "lds"]


def test_spills():
    source = """__global__ void __attribute__((amdgpu_num_vgpr(16))) k(volatile float* x) {
      float kept[64];
      for (int i = 0; i < 64; ++i) kept[i] = x[i];
      for (int i = 0; i < 64; ++i) x[i] = kept[63 - i];
    }"""
    resources = wb.compile(source).report().resources
    assert resources.vgpr_spills > 0 and resources.scratch_bytes > 0


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_loops_their_mix_and_their_waits(target):
    report = wb.compile(TILED, target).report()
    outer, inner = report.loops.itertuples()
    assert (outer.depth, inner.depth, inner.first_line, inner.last_line) == (1, 2, 8, 9)
    assert (inner.trans, inner.lds, inner.barrier, outer.lds) == (1, 1, 0, 2)
    pipes = report.loops.loc[:, "matrix":"misc"].sum(axis="columns")
    assert pipes.tolist() == report.loops.instructions.tolist()
    barriers = report.waits[report.waits.text.str.startswith("s_barrier")]
    assert set(zip(barriers.line, barriers.loop, strict=True)) == {(6, 1)}


def test_a_loop_with_two_entries_and_a_backward_jump_that_is_no_loop():
    report = listing("""s_branch later
    earlier: s_cbranch_scc1 middle
    top: s_nop 1
    middle: s_nop 2
    s_cbranch_scc0 top
    s_endpgm
    later: s_branch earlier""").report()
    assert report.loops.instructions.tolist() == [3]


def loop_of(body):
    return listing(f"top:\n{body}\ns_add_u32 s20, s20, 1\ns_cmp_lt_u32 s20, 3\ns_cbranch_scc1 top")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v_add_u32 v1, v2, v3 \n v_mul_lo_u32 v4, v1, v1", ["v_add_u32", "v_mul_lo_u32"]),
        ("v_add_u32 v1, v1, v3", []),
        ("v_add_u32 v1, s20, v3", []),
        ("v_add_u32 v1, v2, v3 \n v_add_u32 v2, 1, v2", []),
        (
            "v_readfirstlane_b32 s4, v0 \n s_lshr_b32 s4, s4, 6",
            ["v_readfirstlane_b32", "s_lshr_b32"],
        ),
        ("v_mov_b32 v1, 0 \n s_mov_b32 s4, 1 \n s_add_u32 m0, s5, 8", []),
        ("v_mov_b32 v1, 7 \n v_exp_f32 v2, v1", ["v_exp_f32"]),
        ("v_fmac_f32 v1, v2, v3", []),
        ("s_cselect_b32 s4, 1, 2", []),
        ("ds_read_b32 v1, v0 \n v_add_u32 v2, v1, v1", []),
        ("s_memtime s[4:5] \n s_add_u32 s6, s4, 1", []),
        ("v_mov_b32 v1, 1 \n s_cbranch_scc0 on \n v_mov_b32 v1, 2 \n on: v_exp_f32 v2, v1", []),
        ("v_mov_b32 v1, s20 \n v_writelane_b32 v1, s4, 0 \n v_exp_f32 v2, v1", []),
        (
            "v_mov_b32 v1, s20 \n s_mov_b64 exec, 1 \n v_mov_b32 v1, 2 \n s_mov_b64 exec, -1 \n"
            "v_exp_f32 v2, v1",
            [],
        ),
        ("s_mov_b32 exec_lo, s20 \n v_readfirstlane_b32 s4, v0 \n v_cmp_eq_u32 vcc, 0, v0", []),
    ],
)
def test_work_that_never_changes(body, expected):
    found = loop_of(body).report().invariants.text
    assert [text.split()[0].removesuffix("_e32") for text in found] == expected


@pytest.mark.wide(share=0.15)
@pytest.mark.parametrize("seed", range(20))
def test_what_is_called_invariant_is_the_same_on_every_trip(seed):
    generator, steps = random.Random(seed), 12
    lines = ["s_load_dwordx2 s[2:3], s[0:1], 0", "s_mov_b32 s20, 0", "v_mov_b32 v20, 0"]
    lines += [f"v_mov_b32 v{register}, {register + 2}" for register in range(1, 12)]
    lines += ["s_waitcnt lgkmcnt(0)", "top:"]
    for step in range(steps):
        result, left, right = generator.randint(1, 4), *generator.choices(range(1, 12), k=2)
        lines.append(f"v_mad_u32_u24 v{result}, v{left}, v{right}, {step + 1}")
        lines.append(f"global_store_dword v20, v{result}, s[2:3] offset:{4 * step}")
    lines += [f"v_add_u32 v20, {4 * steps}, v20", "v_add_u32 v5, 1, v5", "s_add_u32 s20, s20, 1"]
    kernel = listing("\n".join([*lines, "s_cmp_lt_u32 s20, 3", "s_cbranch_scc1 top"]))
    trips = np.zeros((3, steps), np.uint32)
    kernel.launch(1, 1, [trips], backend="emulator")
    called = [int(text.split()[-1]) - 1 for text in kernel.report().invariants.text]
    assert called
    assert (trips[:, called] == trips[0, called]).all()


def test_an_instruction_that_the_emulator_lacks_is_listed_and_nothing_is_claimed_past_it():
    report = loop_of("v_add_u32 v1, v2, v3 \n ds_gws_sema_v gds").report()
    assert report.unsupported.text.tolist() == ["ds_gws_sema_v gds"]
    assert report.loops.invariant.isna().all()


def test_inspect_reports_every_kernel_of_a_file(tmp_path, capsys):
    path = tmp_path / "two | kernels.hip"
    path.write_text(
        TILED + "\ntemplate <int> __global__ void t() {} template __global__ void t<N>();"
    )
    assert main(["inspect", str(path), "-DN=3", "--target", "gfx942", "--isa"]) == 0
    printed = capsys.readouterr().out
    assert "## tiled (gfx942)" in printed and r"## t\<3\> (gfx942)" in printed
    assert r"two \| kernels.hip" in printed and "s_endpgm" in printed
    assert main(["inspect", str(path), "-DN=3", "--name", "absent"]) == 2
    assert "no kernel 'absent'" in capsys.readouterr().err


def test_occupancy_follows_the_registers_allocated_and_the_workgroup_slots():
    source = "__global__ __attribute__((amdgpu_flat_work_group_size(1, 256), CAP)) void k() {}"
    capped = wb.compile(source, defines={"CAP": "amdgpu_waves_per_eu(1, 2)"})
    assert "; Occupancy: 2" in capped.assembly
    resources = capped.report().resources
    assert (resources.waves_per_simd, resources.limiter) == (2, "allocated vgprs")
    small = wb.compile(source, "gfx1250", defines={"CAP": ""}).report(block=32).resources
    assert small[["workgroups_per_cu", "limiter"]].tolist() == [32, "workgroup slots"]


def test_dynamic_lds_of_unknown_size_is_pointed_out():
    kernel = wb.compile("__global__ void k(int i) { extern __shared__ int s[]; s[i] = 1; }")
    assert "dynamic LDS" in repr(kernel.report()) and "dynamic LDS" in repr(wb.diff(kernel, kernel))
    assert kernel.report(lds=64).notes == wb.compile(TILED).report().notes == []
