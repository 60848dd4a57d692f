"""The model against published figures."""

import numpy as np
import pandas as pd
import pytest
from ml_dtypes import bfloat16

import workbench as wb
from workbench.cli import main
from workbench.experiments.baselines import amd_attention
from workbench.experiments.calibration import attention
from workbench.experiments.calibration.microbenchmarks import microbenchmark_errors, model_row

needs_download = pytest.mark.skipif(
    not amd_attention.available(), reason="needs: workbench baselines --download"
)


def test_microbenchmarks():
    table = microbenchmark_errors()
    error, exact = table.error.abs(), table.unit == "count"
    assert error[exact].max() == 0
    assert error[table.gave_constant].max() < 0.02
    assert error[~exact & ~table.gave_constant].median() <= 0.10


@pytest.mark.parametrize(
    ("benchmark", "device", "before", "after", "published_ratio"),
    [
        ("packed_loop_cycles", "MI350X", "waves=4 shift=0", "waves=4 shift=4", 352 / 288),
        ("partition_burst", "MI455X", "partitions=1", "partitions=2", 196 / 323),
        ("lds_burst", "MI350X", "width=8 stride=64", "width=8 stride=256", 10025 / 2759),
    ],
)
def test_published_pairs_move_by_as_much(benchmark, device, before, after, published_ratio):
    ratio = model_row(benchmark, after, device) / model_row(benchmark, before, device)
    assert ratio == pytest.approx(published_ratio, rel=0.1)


def test_the_record_stands_in_for_the_download(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_AITER", str(tmp_path))
    table = attention.attention_errors()
    assert len(table) == len(attention.published())
    assert table.query("use == 'fitted'")[["b", "causal"]].value_counts().to_dict() == {(1, 0): 12}
    assert table.query("b == 8").error.abs().median() <= 0.135


@needs_download
@pytest.mark.parametrize("device", ["MI355X", "MI300X"])
def test_the_record_is_current(device):
    recorded = pd.read_csv(attention.RECORDED).query("device == @device and s == 1024")
    pd.testing.assert_frame_equal(
        attention.model_shapes(recorded), recorded, rtol=0.005, check_exact=False
    )


@needs_download
@pytest.mark.parametrize("target", ["gfx950", "gfx942"])
@pytest.mark.parametrize("shape", ["-s=700 -mask=0", "-s=200 -mask=b"])
def test_amds_kernel_is_right_in_the_comparison(target, shape):
    flags = f"-prec=bf16 -b=2 -h=8 -h_k=2 -d=128 -iperm=0 {shape}"
    table = wb.compare_kernels(flags, target, pipelines=[], tilings=[])
    assert table.status.tolist() == ["valid"]


def test_the_comparison_keeps_a_row_for_whatever_cannot_run(capsys):
    flags = "-prec=fp16 -b=1 -h=1 -s=256 -d=64 -bias=a"
    table = wb.compare_kernels(flags, pipelines=["qr"]).set_index("kernel")
    assert table.status["qr"] == "valid" and table.vs_best["qr"] == 1
    assert table.cycles["qr"] == table.attrs["launches"]["qr"].cycles
    assert set(table.status.drop("qr")) == {"unsupported"} and "alibi" in table.note["AMD assembly"]
    assert main(["baselines", *flags.split(), "--pipeline", "qr"]) == 0
    assert "AMD assembly left out: it has no alibi" in capsys.readouterr().out


def test_a_wrong_baseline_is_marked_and_sets_no_best(monkeypatch):
    def launch_on_wrong_keys(q, k, v, out, **options):
        out[...] = wb.attention(q, np.flip(k, 2).copy(), v)
        return wb.run("-prec=bf16 -b=1 -h=1 -s=1 -d=128").launch

    monkeypatch.setattr(amd_attention, "launch_attention", launch_on_wrong_keys)
    table = wb.compare_kernels("-prec=bf16 -b=1 -h=1 -s=256 -d=128", pipelines="qr", tilings=[])
    assert table.status.tolist() == ["valid", "invalid"] and table.vs_best[0] == 1


def test_amds_kernel_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_AITER", str(tmp_path))
    arrays = np.zeros((4, 1, 1, 256, 128), bfloat16)
    with pytest.raises(wb.Unsupported, match="--download"):
        amd_attention.launch_attention(*arrays, causal=False, target="gfx950")
