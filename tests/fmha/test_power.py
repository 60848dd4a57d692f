"""A pass that proves little says so, wherever the verdict is shown."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.forward import reference_outputs
from workbench.fmha.reference.validation import validate

DROWNED = "-prec=fp16 -b=1 -h=1 -s=32 -d=64 -init=uf -init_sink=1"


def verdict_without(problem, tensors, keys):
    """On the exact output of a kernel that skips these keys."""
    bias = np.zeros((problem.b, problem.h, problem.s, problem.s_k), np.float32)
    bias[..., keys] = -np.inf
    o, lse = reference_outputs(problem, replace(tensors, bias=bias))
    outputs = {"o": o.astype(tensors.o.dtype), "lse": lse if problem.lse else None}
    return validate(problem, replace(tensors, **outputs))


def test_a_long_fp8_decode_admits_that_it_cannot_tell():
    problem = wb.Problem.from_flags("-prec=fp8bf16 -qscale=pt -b=1 -h=4 -h_k=1 -s=1 -s_k=32768")
    verdict = verdict_without(problem, make_tensors(problem), np.s_[-128:])
    assert verdict.valid and verdict.power < 0.1
    assert "cannot tell if a kernel skips one of" in str(verdict)


@pytest.mark.parametrize(
    "flags",
    [
        "-prec=fp8bf16 -qscale=pt -s=2 -s_k=1024",
        "-prec=bf16 -s=1 -s_k=1024 -scale_s=0.4",
        "-prec=bf16 -s=1 -s_k=1024 -scale_s=0.6 -lse=1",
        "-prec=fp16 -s=3 -s_k=1000 -h=8 -h_k=1 -scale_s=2 -p_drop=0.5 -mask=b",
    ],
)
def test_power_is_a_close_lower_bound_on_the_skipped_tiles_that_are_rejected(flags):
    problem = wb.Problem.from_flags(f"-b=1 -h=1 -d=64 {flags}")
    tensors = make_tensors(problem)
    tiles = [np.s_[start : start + 64] for start in range(0, problem.s_k, 64)]
    rejected = np.mean([not verdict_without(problem, tensors, keys).valid for keys in tiles])
    whole = verdict_without(problem, tensors, np.s_[:0])
    assert 0 < whole.power <= rejected <= whole.power + 0.4
    assert bool(whole.caution) == (whole.power < 1)


@pytest.mark.parametrize(
    "flags",
    [
        "-s=300 -mask=t",
        "-s=1 -s_k=129",
        "-s=1 -s_k=300 -mask=b:44,0",
        "-s=64 -s_k=0",
        "-s=64 -s_k=64 -lse=1",
        "-prec=fp8bf16 -qscale=pt -s=256",
        "-mode=1 -s=70,1 -s_k=70,200",
    ],
)
def test_ordinary_problems_get_no_caution(flags):
    problem = wb.Problem.from_flags(f"-prec=bf16 -b=2 -h=2 -d=64 {flags}")
    tensors = make_tensors(problem)
    o, lse = reference_outputs(problem, tensors)
    verdict = validate(problem, replace(tensors, o=o.astype(tensors.o.dtype), lse=lse))
    assert verdict.valid and (verdict.power, verdict.caution) == (1, None)


def test_the_caution_goes_wherever_the_verdict_does(tmp_path, capsys):
    run = wb.run(DROWNED)
    with ThreadPoolExecutor(1) as executor:
        table = wb.sweep(DROWNED, executor=executor, timing=False)
    assert main(["run", *DROWNED.split(), "-json=1", f"-jsonfile={tmp_path}/r.json"]) == 0
    shown = [run.line, repr(run), run._repr_html_(), run.summary()["reason"], table["reason"][0]]
    shown += [table._repr_html_(), capsys.readouterr().out, repr(wb.try_case(None, DROWNED))]
    shown.append(json.loads((tmp_path / "r.json").read_text())["reason"])
    assert all("zeros would pass" in text for text in shown)


def test_a_line_with_a_caution_reads_as_one_without():
    run = wb.run(DROWNED, timing=True)
    plain = run.line.replace(f" (caution: {run.validation.caution})", "")
    assert plain != run.line and run.line.endswith(", valid:y")
    assert plain.count(",") == run.line.count(",")
    assert wb.read_ck_results(run.line).equals(wb.read_ck_results(plain))
