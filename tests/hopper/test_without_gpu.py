"""What the sm_90 target does on the host: cubins, choices, refusals and the recorded runs."""

import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip.runtime import Gpu, Inventory
from workbench.cli import main
from workbench.experiments.timing import requests_for, spread_table
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.studies.hopper import benchmark, recordings
from workbench.toolchain.discovery import shipped_folder

pytest.importorskip("cuda.bindings")

SOURCE = """extern "C" __global__ __launch_bounds__(96) void k(char tag, float* out, short step) {
  __shared__ float words[100];
  words[threadIdx.x] = tag;
  __syncthreads();
  out[threadIdx.x] = words[step];
}"""


@pytest.fixture
def only_an_a100(monkeypatch):
    found = Inventory((Gpu(0, "NVIDIA A100", "sm_80"),), "")
    monkeypatch.setattr(cuda_runtime, "inventory", lambda: found)


def test_a_cubin_gives_its_arguments_resources_and_lines():
    kernel = wb.load(wb.compile(SOURCE, "sm_90").code.data)
    assert [(a.offset, a.size) for a in kernel.info.arguments] == [(0, 1), (8, 8), (16, 2)]
    assert (kernel.info.lds_bytes, kernel.info.max_block) == (400, 96)
    store = kernel.isa[kernel.isa["text"].str.startswith("STG")]
    assert store[["file", "line"]].to_numpy().tolist() == [["kernel.cu", 5]]
    with pytest.raises(wb.Unsupported, match="only AMD"):
        kernel.report()
    with pytest.raises(wb.WorkbenchError, match="cut or corrupt"):
        wb.load(kernel.code.data[:900])


def test_an_edited_header_is_compiled_again(tmp_path):
    (tmp_path / "k.cu").write_text('#include "n.h"\n__global__ void k(int* x) { *x = N; }')
    for value in (1234, 4321):
        (tmp_path / "n.h").write_text(f"#define N {value}\n")
        assert str(value) in wb.compile(tmp_path / "k.cu", "sm_90").assembly


def test_a_compile_error_has_its_line():
    with pytest.raises(wb.CompileError, match=r"kernel\.cu\(2\).*missing"):
        wb.compile("\n__global__ void k() { missing(); }", "sm_90")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"no sm_90 GPU.*found only NVIDIA A100 \(sm_80\)"),
        ({"backend": "emulator"}, "only the cuda backend"),
        ({"check": True}, "only the emulator gives"),
    ],
)
def test_a_launch_that_cannot_run_says_why(only_an_a100, options, cause):
    with pytest.raises(wb.Unsupported, match=cause):
        wb.compile(SOURCE, "sm_90").launch(1, 32, [np.int8(0), None, np.int16(0)], **options)


@pytest.mark.parametrize(
    ("flags", "pipeline", "rows"),
    [
        ("-s=4096", "tma_wgmma", 192),
        ("-s=300", "tma_wgmma", 128),
        ("-s=4096 -d=256", "tma_wgmma", 128),
        ("-s=4096 -bias=a", "qr_async_trload", 64),
        ("-s=4096 -d=37", "qr_async_trload", 128),
        ("-s=4096 -p_drop=0.1", "qr", 64),
        ("-s=4096 -page_block_size=32", "unified", 256),
    ],
)
def test_the_dispatcher_s_choice(flags, pipeline, rows):
    variant = dispatch(wb.Problem.from_flags(flags), "sm_90")
    assert (variant.pipeline, variant.tile.m0) == (pipeline, rows)


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [({"stages": 4}, "bytes of LDS"), ({"consumers": 3}, "LDS|registers"), ({"n0": 32}, "n0 of")],
)
def test_a_tile_that_cannot_fit_is_refused(knobs, cause):
    with pytest.raises(wb.Unsupported, match=cause):
        dispatch(wb.Problem(d=256), "sm_90", "tma_wgmma", knobs)


def test_tensor_maps_follow_the_strides_and_land_on_the_kernel_s_arguments():
    problem = wb.Problem(prec="bf16", b=2, h=3, s=50, d=64, iperm=0)
    (request,) = requests_for(
        problem, dispatch(problem, "sm_90").plan(problem, make_tensors(problem))
    )
    maps = request.arguments.tensor_maps
    assert [one.offset for one in maps] == [one.offset for one in request.kernel.arguments[:3]]
    assert maps[0][1:] == ((2, 3, 50, 64), (50 * 3 * 128, 128, 3 * 128, 2), (1, 1, 128, 64))


def test_ratios_are_taken_within_a_round():
    """The rounds drift by a factor of 3, and B always takes half of A's time."""
    table = spread_table(wb.Problem(), ["A", "B"], [[2e-3, 4e-3, 6e-3], [1e-3, 2e-3, 3e-3]])
    assert table[["ms_low", "ms", "ms_high"]].to_numpy().tolist() == [[3, 4, 5], [1.5, 2, 2.5]]
    assert table.loc[1, ["ratio_low", "ratio", "ratio_high"]].tolist() == [0.5] * 3


@pytest.mark.parametrize("choices", [{}, ["qr"], {"A": "qr"}])
def test_time_ab_names_the_form_of_its_choices(choices):
    with pytest.raises(wb.WorkbenchError, match="choices must be like"):
        wb.time_ab("-s=64", choices)


def test_speedups_are_geometric_means():
    rates = {"FlashAttention-2": (100, 100), "cuDNN": (200, 200), "ours": (100, 1600)}
    rows = [(label, *pair) for label, both in rates.items() for pair in enumerate(both)]
    table = benchmark.speedups(pd.DataFrame(rows, columns=["label", "shape", "tflops"]))
    assert table.loc["ours"].tolist() == pytest.approx([4, 2, 2])


def test_speedups_keep_tuned_held_out_and_peaked_shapes_apart():
    cases = {("tuned", 1): 3, ("held out", 1): 2, ("held out", 16): 1}
    rows = [
        (*case, "a shape", label, rate)
        for case, ours in cases.items()
        for label, rate in {"FlashAttention-2": 0.5, "cuDNN": 1, "ours": ours}.items()
    ]
    table = pd.DataFrame(rows, columns=["use", "q_scale", "shape", "label", "tflops"])
    found = benchmark.speedups(table)["over cuDNN"].xs("ours", level="label")
    assert found.to_dict() == pytest.approx(cases)


@pytest.mark.parametrize(
    ("header", "addition", "stale"),
    [
        ("attention/softmax.hpp", "constexpr int kNew = 1;", True),
        ("attention/softmax.hpp", "\n// A comment.", False),
        ("attention/softmax.hpp", "#ifdef __AMDGCN__\nconstexpr int kNew = 1;\n#endif", False),
    ],
)
def test_a_recording_goes_stale_with_its_source(
    only_an_a100, monkeypatch, tmp_path, capsys, header, addition, stale
):
    table = recordings.recorded("phases").assign(kernel_hash=recordings.kernel_hash("phases"))
    shutil.copytree(shipped_folder("kernels"), tmp_path / "kernels")
    with (tmp_path / "kernels" / header).open("a") as file:
        file.write(addition)
    monkeypatch.setattr(recordings, "recorded", lambda _: table)
    monkeypatch.setattr(recordings, "shipped_folder", tmp_path.joinpath)
    assert main(["record", "phases", "--show"]) == 0
    for words in (capsys.readouterr().out, recordings.evidence("phases")[1]):
        assert ("it is stale" in words) == stale


@pytest.mark.skipif(not shutil.which("cpp"), reason="cpp is not on the PATH")
@pytest.mark.parametrize("name", recordings.EXPERIMENTS)
def test_a_machine_without_clang_records_the_same_hash(monkeypatch, name):
    with_clang = recordings.kernel_hash(name)
    monkeypatch.setenv("WORKBENCH_CLANG", "no-such-clang")
    assert recordings.kernel_hash(name) == with_clang
    monkeypatch.setenv("PATH", "")
    assert "not checked" in recordings.doubt(name, recordings.recorded(name))


def test_a_recording_of_0_1_0_opens_and_says_that_it_has_no_hash(monkeypatch, capsys):
    table = recordings.recorded("attention")
    as_in_0_1_0 = table.query("use == 'tuned' and q_scale == 1").drop(
        columns=["kernel_hash", "use", "q_scale"]
    )
    monkeypatch.setattr(recordings, "recorded", lambda _: as_in_0_1_0)
    assert main(["record", "attention", "--show"]) == 0
    assert "no hash of its kernels" in capsys.readouterr().out


@pytest.mark.parametrize("name", recordings.EXPERIMENTS)
def test_a_recorded_run_says_where_it_comes_from(only_an_a100, name, capsys):
    table, source = recordings.evidence(name)
    assert source.startswith("recorded on an NVIDIA H")
    assert table["driver"].str.fullmatch(r"[\d.]+ \(CUDA [\d.]+\)").all()
    assert set(table["command"]) == {f"workbench record {name}"}
    assert main(["record", name, "--show"]) == 0
    assert table["device"].iloc[0] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "notebook"),
    [("d256-lds", "02-d256-lds"), ("p-relayout", "04-p-relayout"), ("tdm-bring-up", "06-tdm")],
)
def test_a_notebook_shows_the_recorded_run(only_an_a100, name, notebook):
    """nbval skips these cells' outputs, since a GPU would measure them anew."""
    step = dataclasses.replace(wb.study(name)["on_hopper"])
    assert step.outcome.holds
    assert step.conclusion in (shipped_folder("notebooks") / f"{notebook}.ipynb").read_text()


@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("d256-lds", "status", "valid"),
        ("d256-lds", "changed_share", 0.0),
        ("p-relayout", "same_bits", False),
        ("p-relayout", "ratio", 1.5),
        ("tdm-bring-up", "as_swizzled", 0.99),
        ("tdm-bring-up", "ratio_high", 1.01),
    ],
)
def test_a_claim_falls_with_its_evidence(only_an_a100, monkeypatch, name, column, value):
    recorded = recordings.recorded
    monkeypatch.setattr(recordings, "recorded", lambda n: recorded(n).assign(**{column: value}))
    assert not wb.study(name)["on_hopper"].compute().holds


def test_recording_needs_the_gpu_and_keeps_the_old_file(only_an_a100, tmp_path, capsys):
    (tmp_path / "box-copy.parquet").write_text("old")
    assert main(["record", "box-copy", "--into", str(tmp_path)]) == 2
    assert "no sm_90 GPU" in capsys.readouterr().err
    assert (tmp_path / "box-copy.parquet").read_text() == "old"
