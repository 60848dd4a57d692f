"""wb.run, wb.attention and `workbench run`, on compiled kernels."""

import json
import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

import workbench as wb
from workbench.cli import main
from workbench.fmha import runs

SMALL = "-prec=bf16 -b=1 -h=2 -h_k=1 -s=200 -d=256 -mask=t"


def command(capsys, line):
    status = main(["run", *line.split()])
    return status, *capsys.readouterr()


def test_the_result_line(capsys):
    options = "--target gfx950 --backend emulator"
    status, out, err = command(capsys, f"./tile_example_fmha_fwd {SMALL} -kname=1 {options}")
    assert status == 0 and "emulator" in err and "ran 4 of 4 workgroups; no finding" in err
    assert re.fullmatch(
        r"\[bf16\|batch\|bhsd\] b:1, h:2/1, s:200/200, d:256/256, scale_s:0.0625, bias:n, "
        r"p_drop:0, lse:0, qscale:n, mask:t\(-1:0\), v:r, "
        r"fmha_fwd_d256_bf16_\w+_qr_async_trload_\w+, "
        r"[\d.]+ ms, [\d.]+ TFlops, [\d.]+ GB/s \(modelled for MI355X\), valid:y\n",
        out,
    )


@pytest.mark.parametrize(
    ("extra", "status", "ending", "note"),
    [
        ("--knob lds_plan=undersized", 1, "valid:n\n", "lds_out_of_bounds"),
        ("--no-check --no-timing", 0, "n/a GB/s, valid:y\n", "hazards not checked"),
        ("--sample 2", 0, "valid:sampled\n", "ran 2 of 4"),
        ("-v=0", 0, "valid:sampled\n", "ran 4 of 4"),
        ("-s=0", 0, "valid:y\n", "all 0 outputs"),
        ("-d=512", 2, "not supported yet\n", "d=512"),
        ("-p_drop=0.1 --pipeline qr_async --explain", 2, "not supported yet\n", "dropout"),
        ("-mask=up", 2, "", "not a mask"),
        ("--knob colour=red", 2, "", "unknown knob"),
    ],
)
def test_exit_statuses(capsys, extra, status, ending, note):
    found, out, err = command(capsys, f"{SMALL} {extra}")
    assert found == status and out.endswith(ending) and note in err


def test_a_long_emulation_is_sampled_unless_told(capsys, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_FLOP_RUN_WHOLE", 1)
    monkeypatch.setattr(runs, "_FLOP_OF_A_SAMPLE", 1)
    assert "ran 8 of 12" in command(capsys, f"{SMALL} -h=6 --backend emulator")[2]
    assert "valid:y" in command(capsys, f"{SMALL} -h=6 --backend emulator --sample all")[1]


def test_sampling_checks_exactly_the_rows_that_ran():
    run = wb.run(SMALL, sample=2)
    written = ~np.isnan(run.output).any(axis=3)
    assert run.valid and run.sampled and 0 < written.sum() == len(run.validation.rows) < 400
    assert not wb.run(SMALL, sample=2, lds_plan="swizzle_mismatch").valid


def test_json(capsys, tmp_path):
    assert command(capsys, f"{SMALL} -json=1 -jsonfile={tmp_path}/r.json --no-check")[0] == 0
    record = json.loads((tmp_path / "r.json").read_text())
    assert (record["status"], record["findings"], record["lds_bytes"]) == ("valid", None, 98304)


def softmax_attention(q, k, v, scale, bias):
    k, v = (np.repeat(x.astype(float), q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    weights = np.exp(q.astype(float) @ k.swapaxes(2, 3) * scale + bias)
    return weights @ v / weights.sum(3, keepdims=True), np.log(weights.sum(3))


@pytest.mark.parametrize("scale", [None, 0.0, -0.05])
def test_attention_on_views_of_the_users_arrays(scale):
    random = np.random.default_rng(1)
    packed = random.standard_normal((2, 90, 4, 128)).astype(bfloat16).transpose(0, 2, 1, 3)
    packed.flags.writeable = False
    q, k, v = packed[:, :2, :50], packed[:, 2:3], packed[:, 3:, ::-1, :96]
    bias = random.standard_normal((2, 1, 90))
    i, j = np.ogrid[:50, :90]
    window = np.where((j <= i) & (j >= i - 20), 0, -np.inf)
    out, lse = wb.attention(q, k, v, mask="t:20,0", scale=scale, bias=bias, return_lse=True)
    wanted = softmax_attention(q, k, v, 128**-0.5 if scale is None else scale, bias + window)
    assert out.dtype == bfloat16
    np.testing.assert_allclose(out.astype(float), wanted[0], atol=0.02)
    np.testing.assert_allclose(lse, wanted[1], atol=1e-4)


def test_attention_with_slopes_and_a_sink():
    q, k, v = np.random.default_rng(2).standard_normal((3, 1, 2, 40, 128)).astype(bfloat16)
    slopes, sinks = np.array([0.5, 0.1]), np.array([1.0, 3.0])
    out = wb.attention(q, k, v, alibi_slopes=slopes, sink_logits=sinks)
    distance = abs(np.subtract(*np.ogrid[:40, :40]))
    plain, lse = softmax_attention(q, k, v, 128**-0.5, -slopes[:, None, None] * distance)
    wanted = plain / (1 + np.exp(sinks[:, None] - lse))[..., None]
    np.testing.assert_allclose(out.astype(float), wanted, atol=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"q": np.zeros((4, 8), np.float16)}, r"\[b, h, s, d\]"),
        ({"k": np.zeros((1, 2, 4, 8), bfloat16)}, "share a type"),
        (dict.fromkeys("qkv", np.zeros((1, 2, 4, 8))), "float64"),
        ({"v": np.zeros((1, 2, 5, 8), np.float16)}, "same heads and keys"),
        ({"bias": np.zeros((3, 4))}, "does not broadcast"),
        ({"bias": np.ones((4, 4), bool)}, "real numbers"),
    ],
)
def test_attention_names_what_is_wrong(changes, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.attention(**dict.fromkeys("qkv", np.zeros((1, 2, 4, 8), np.float16)) | changes)


def test_findings_have_their_columns_where_nothing_was_launched():
    nothing, one_row = (wb.run(f"-b=1 -h=1 -s={s} -s_k=5 -d=64") for s in (0, 1))
    assert nothing.launch is None
    assert list(nothing.findings) == list(one_row.findings)
