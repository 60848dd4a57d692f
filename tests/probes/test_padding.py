"""A hazard that the compiler leaves is padded, and by default still reported."""

import re

import numpy as np
import pytest
from assembly import assemble

import workbench as wb
from workbench.api.padding import padded
from workbench.cli import main
from workbench.toolchain.compiler import build
from workbench.toolchain.discovery import find_compiler
from workbench.toolchain.stages import Source
from workbench.views.magic import compile_cell

EXPONENTIALS = """
extern "C" __global__ void k(float* x) {
  float a[32], b[32];
  for (int i = 0; i < 32; ++i)
    a[i] = x[i * 32 + threadIdx.x], b[i] = x[1024 + i * 32 + threadIdx.x];
  _Pragma("unroll 1") for (int turn = 0; turn < x[2048]; ++turn)
    for (int i = 0; i < 32; ++i) {
      const float e = __builtin_amdgcn_exp2f(a[i]);
      a[i] = b[i] * 0.25f + b[(i + 1) % 32] * 0.125f;
      b[i] = e * 0.5f;
    }
  INLINE;
  for (int i = 0; i < 32; ++i) x[i * 32 + threadIdx.x] = a[i] + b[i];
}"""


# LLVM 22 does not pad between a WMMA and a transcendental.
PLAIN = """using H = _Float16 __attribute__((ext_vector_type(16)));
using F = float __attribute__((ext_vector_type(8)));
extern "C" __global__ void k(float* x) {
  const H a = ((H*)x)[threadIdx.x], b = ((H*)x)[32 + threadIdx.x];
  const F c = __builtin_amdgcn_wmma_f32_16x16x32_f16(false, a, false, b, 0, F{}, false, false);
  x[threadIdx.x] = __builtin_amdgcn_exp2f(c[0]);
}"""
PLACES = ["pattern", "first_text", "first_line", "second_text", "second_line"]


def hazards(kernel):
    data = np.ones(2049, np.float32)
    return kernel.launch(1, kernel.info.wave_size, [data], backend="emulator").findings, data


@pytest.fixture(scope="module")
def unpadded():
    kernel = wb.compile(PLAIN, "gfx1250", pad_hazards=False)
    if hazards(kernel)[0].empty:
        pytest.skip("this compiler pads the kernel itself")
    return kernel


def test_by_default_the_code_is_padded_and_the_hazard_reported(unpadded):
    usual, silent = (wb.compile(PLAIN, "gfx1250", pad_hazards=pads) for pads in (None, True))
    assert usual.code.data == silent.code.data != unpadded.code.data
    assert hazards(silent)[0].empty
    assert hazards(wb.load(usual.code.data))[0].empty  # That binary is safe on a GPU.

    found, left = hazards(usual)[0], hazards(unpadded)[0]
    assert set(found["kind"]) == {"wait_states"}
    assert found[PLACES].equals(left[PLACES])
    assert found[["first_line", "second_line"]].to_numpy().tolist() == [[5, 6]]
    for mended, plain in zip(found["advice"], left["advice"], strict=True):
        assert mended.startswith(f"{plain} The compiler left this hazard.")
    assert any("The workbench added" in note for note in usual.report().notes)


def test_source_that_is_loaded_or_in_a_cell_is_reported(unpadded, tmp_path):
    (path := tmp_path / "k.hip").write_text(PLAIN)
    for kernel in (wb.load(path, target="gfx1250"), compile_cell("--target gfx1250", PLAIN)["k"]):
        assert len(kernel.isa) > len(unpadded.isa)
        assert hazards(kernel)[0]["pattern"].equals(hazards(unpadded)[0]["pattern"])


def test_another_compilers_output_is_left_alone(unpadded):
    clang, *more = find_compiler().clang
    if more:
        pytest.skip("this toolchain's clang is no program of its own")
    for kernel in (
        wb.compile(PLAIN, "gfx1250", compiler=clang),
        compile_cell(f"--target gfx1250 --compiler {clang}", PLAIN)["k"],
    ):
        assert kernel.isa["text"].equals(unpadded.isa["text"])
    asked = wb.compile(PLAIN, "gfx1250", compiler=clang, pad_hazards=True)
    assert len(asked.isa) > len(unpadded.isa)


def test_inspect_and_diff_show_the_compilers_output(unpadded, tmp_path, capsys, monkeypatch):
    (source := tmp_path / "k.hip").write_text(PLAIN)
    (binary := tmp_path / "k.co").write_bytes(unpadded.code.data)
    assert not main(["inspect", str(source), "--target", "gfx1250"])
    assert re.search(rf"instructions\W+{len(unpadded.isa)}\b", capsys.readouterr().out)
    assert not main(["diff", str(source), str(binary), "--target", "gfx1250", "--exit-code"])
    monkeypatch.setattr("workbench.api.kernel.default_target", lambda: "gfx1250")
    assert wb.diff(source, binary).identical


@pytest.mark.parametrize("value", ["no", 0, 1])
def test_pad_hazards_takes_three_values(value):
    with pytest.raises(wb.WorkbenchError, match="None, True or False"):
        wb.compile(PLAIN, pad_hazards=value)


def test_only_the_mended_hazards_of_paths_that_ran_are_reported():
    mfma = "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[4:5], 0"
    skipped = f"{mfma}; s_cbranch_execnz over; v_mov_b32 v1, v16; over:; s_nop 15"
    bare = assemble(f"{skipped}; {mfma}; s_nop 1; v_mov_b32 v6, v17; v_mov_b32 v7, v18")
    code, _ = padded(build(Source(bare.assembly)), report=True)
    found, left = hazards(wb.Kernel(code))[0], hazards(bare)[0]
    assert found["second_text"].tolist() == ["v_mov_b32_e32 v6, v17", "v_mov_b32_e32 v7, v18"]
    for table in (found, left):
        assert re.findall(r"(\d) wait states after", " ".join(table["advice"])) == ["2", "3"]
    assert hazards(wb.load(code.data))[0].empty


def test_padding_mends_a_compilers_code_and_leaves_inline_assembly():
    inline = r'asm volatile("v_exp_f32 %0, %0\n v_add_f32 %0, %0, %0" : "+v"(a[0]))'
    kernel = wb.compile(EXPONENTIALS, "gfx1250", defines={"INLINE": inline}, pad_hazards=True)
    found, result = hazards(kernel)
    assert found.second_text.str.startswith("v_add_f32").tolist() == [True]

    # Whatever this compiler overlooks, take its padding out and make the trans ops' users adjacent.
    stripped = re.sub(r"\n\tv_nop\b.*", "", kernel.assembly)
    stripped = re.sub(r"\n\tv_exp_f32_e32 (v\d+).*", r"\g<0>\n\tv_mov_b32_e32 \1, \1", stripped)
    assert len(hazards(wb.compile(stripped))[0]) > 32
    _, mended = padded(build(Source(stripped)))
    again, same = hazards(wb.load(mended.code))
    assert len(again) == 1
    assert "v_nop added" in mended.log
    np.testing.assert_array_equal(same, result)
