import numpy as np
import pytest
import triton
import triton.language as tl

import workbench as wb


@triton.jit
def scale(x, out, n, step, factor, bias, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index * step, mask=index < n) * factor
    if bias is not None:
        value += tl.load(bias)
    tl.store(out + index, value, mask=index < n)


@pytest.mark.parametrize(("step", "bias"), [(1, None), (3, np.float32([10]))])
def test_a_call_is_specialised_and_run_as_triton_would(backend, step, bias):
    x, out = np.arange(900, dtype=np.float32), np.zeros(300, np.float32)
    kernel = wb.from_triton(scale, x, out, 299, step, 0.5, bias=bias, BLOCK=128, num_warps=2)
    assert kernel.block == (128, 1, 1)
    assert ("step" in kernel.args) == (step != 1)
    assert __file__ in set(kernel.isa.file)
    kernel.run(lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),), backend=backend)
    assert out.tolist() == [*(x[::step][:299] / 2 + (bias or 0)), 0]


def test_mistakes_are_named():
    x = np.zeros(4, np.float32)
    with pytest.raises(wb.WorkbenchError, match="BLOCK"):
        wb.from_triton(scale, x, x, 4, 1, 1.0, None)
    with pytest.raises(wb.CompileError, match="power of 2"):
        wb.from_triton(scale, x, x, 4, 1, 1.0, None, BLOCK=3)
    with pytest.raises(wb.WorkbenchError, match=r"takes a @triton\.jit function"):
        wb.from_triton(print)


def test_autotune_and_heuristics(backend):
    configs = [triton.Config({"BLOCK": size}, num_warps=size // 64) for size in (64, 128)]
    tuned = triton.heuristics({"step": lambda given: given["x"].size // given["n"]})(scale)
    tuned = triton.autotune(configs, key=["n"])(tuned)
    x, out = np.arange(900, dtype=np.float32), np.zeros(300, np.float32)
    with pytest.raises(wb.WorkbenchError, match=r"one of: BLOCK=64, num_warps=1.*; BLOCK=128"):
        wb.from_triton(tuned, x, out, 299, factor=0.5, bias=None)
    kernel = wb.from_triton(tuned, x, out, 299, factor=0.5, bias=None, BLOCK=128)
    kernel.run(3, backend=backend)
    assert kernel.block == (128, 1, 1)
    assert out.tolist() == [*x[::3][:299] / 2, 0]


@pytest.mark.parametrize("damaged", ["scale.hsaco", "scale.json", "the folder"])
def test_a_bad_cache_of_tritons_costs_only_a_warning(tmp_path, monkeypatch, damaged):
    def build():
        x = np.zeros(4, np.float32)
        return wb.from_triton(scale, x, x, 4, 1, 1.0, None, BLOCK=64).code.data

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    good = build()
    if damaged == "the folder":
        monkeypatch.setenv("TRITON_CACHE_DIR", "/dev/null/triton")
    for file in tmp_path.glob(f"*/{damaged}"):
        file.write_bytes(file.read_bytes()[:100])
    with pytest.warns(UserWarning, match="damaged or full"):
        assert build() == good


@triton.jit
def unpadded_pair(x):
    at = x + tl.arange(0, 64)
    pair: tl.constexpr = "v_exp_f32 $0, $1\nv_add_f32 $0, $0, $0"
    tl.store(at, tl.inline_asm_elementwise(pair, "=v,v", [tl.load(at)], tl.float32, True, 1))


def test_tritons_output_is_left_alone_and_reported():
    kernel = wb.from_triton(unpadded_pair, np.ones(64, np.float32), num_warps=1)
    (found,) = kernel.run(1, backend="emulator").findings.itertuples()
    assert (found.kind, found.second_pc - found.first_pc) == ("wait_states", 4)
