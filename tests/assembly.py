"""Kernels written in assembly. One pointer comes in s[0:1], and the lane's number in v0."""

import numpy as np

import workbench as wb

WAVE = {"gfx942": 64, "gfx950": 64, "gfx1250": 32}
WAIT = {"gfx1250": "s_wait_idle"} | dict.fromkeys(("gfx942", "gfx950"), "s_waitcnt 0")
FILE = """\
.amdgcn_target "amdgcn-amd-amdhsa--{target}"
.text
.globl k
.p2align 8
.type k,@function
k:
{load} s[0:1], s[0:1], 0x0
{wait}
{body}
s_endpgm
.size k, .-k
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr {vgprs}
  .amdhsa_next_free_sgpr 64
  .amdhsa_group_segment_fixed_size {lds}
  .amdhsa_private_segment_fixed_size {scratch}
  .amdhsa_float_denorm_mode_32 3
  {layout}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: {lds}, .private_segment_fixed_size: {scratch},
     .wavefront_size: {wave}, .sgpr_count: 64, .vgpr_count: 128, .max_flat_workgroup_size: 1024,
     .args: [{{.size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global}}]}}
.end_amdgpu_metadata
"""
FIRST_LINE = FILE.split("\n").index("{body}") + 1


def assemble(body, target="gfx950", lds=0, scratch=0):
    """`body` has one instruction a line, or several between semicolons."""
    is_gfx9 = target != "gfx1250"
    return wb.compile(
        FILE.format(
            target=target,
            body="\n".join(line.strip() for line in body.replace(";", "\n").strip().split("\n")),
            load="s_load_dwordx2" if is_gfx9 else "s_load_b64",
            wait=WAIT[target],
            layout=".amdhsa_accum_offset 96" if is_gfx9 else ".amdhsa_wavefront_size32 1",
            vgprs=128,
            wave=WAVE[target],
            lds=lds,
            scratch=scratch,
        )
    )


def launch(body, target="gfx950", waves=1, lds=0, scratch=0, data=None, grid=1, **options):
    data = np.zeros(4096, np.uint32) if data is None else data
    kernel = assemble(body, target, lds, scratch)
    options = {"backend": "emulator"} | options
    return kernel.launch(grid, waves * WAVE[target], {"data": data}, **options)


def evaluate(body, inputs=(), outputs=1, target="gfx950", **options):
    """Runs one wave with `inputs` in v1 onwards, and returns the dwords of v40 onwards by lane.

    An input is a value or a lane's values of 4 or 8 bytes. The outputs start as 0xdeadbeef.
    """
    lanes = WAVE[target]
    rows = [
        row
        for value in inputs
        for row in np.broadcast_to(value, lanes).copy().view(np.uint32).reshape(lanes, -1).T
    ]
    data = np.concatenate([*rows, np.zeros(outputs * lanes, np.uint32)])
    width, wait = "b32" if target == "gfx1250" else "dword", WAIT[target]
    address = "v_mbcnt_lo_u32_b32 v90, -1, 0; v_mbcnt_hi_u32_b32 v90, -1, v90"
    address += "; v_lshlrev_b32 v90, 2, v90"
    step = f"v_add{'_nc' if target == 'gfx1250' else ''}_u32 v90, {4 * lanes}, v90"
    lines = [address]
    lines += [f"global_load_{width} v{1 + n}, v90, s[0:1]; {step}" for n in range(len(rows))]
    lines += [f"v_mov_b32 v{40 + n}, 0xdeadbeef" for n in range(outputs)]
    lines += [wait, body, wait, "s_mov_b64 exec, -1" if lanes == 64 else "s_mov_b32 exec_lo, -1"]
    lines += [f"global_store_{width} v90, v{40 + n}, s[0:1]; {step}" for n in range(outputs)]
    launch("\n".join(lines), target, data=data, **{"check": False} | options)
    return data[len(rows) * lanes :].reshape(outputs, lanes)


LANES, UNTOUCHED = 1024, 0xDEADBEEF


def evaluate_each(snippets, inputs, target="gfx950"):
    """Runs each snippet on 1024 lanes, and returns v40 and v41 as [snippet, register, lane].

    The rows of `inputs` are in v2 onwards. Both results start as UNTOUCHED.
    """
    inputs = np.asarray(inputs, np.uint32)
    data = np.concatenate([inputs.ravel(), np.zeros(2 * len(snippets) * LANES, np.uint32)])
    width, wait = "b32" if target == "gfx1250" else "dword", WAIT[target]
    step = f"v_add{'_nc' if target == 'gfx1250' else ''}_u32 v90, {4 * LANES}, v90"
    all_lanes = "s_mov_b32 exec_lo, -1" if target == "gfx1250" else "s_mov_b64 exec, -1"
    lines = ["v_lshlrev_b32 v90, 2, v0"]
    lines += [f"global_load_{width} v{2 + n}, v90, s[0:1]; {step}" for n in range(len(inputs))]
    for snippet in snippets:
        lines += [f"v_mov_b32 v40, {UNTOUCHED}; v_mov_b32 v41, {UNTOUCHED}", wait, snippet, wait]
        lines += [all_lanes, *(f"global_store_{width} v90, v{n}, s[0:1]; {step}" for n in (40, 41))]
    launch("\n".join(lines), target, LANES // WAVE[target], data=data, check=False, timing=False)
    return data[inputs.size :].reshape(len(snippets), 2, LANES)
