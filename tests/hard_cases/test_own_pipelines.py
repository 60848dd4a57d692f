"""A described kernel runs wherever one of ours does, and is refused by name where it cannot."""

import numpy as np
import paged_attention
import pytest
from paged_attention import ONLY

import workbench as wb
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.reference.validation import validate

PROBLEM = wb.Problem.from_flags(f"{ONLY} -b=2 -h=4 -h_k=2 -s=130 -s_k=70 -mask=b")


def test_run_validates_and_probes():
    run = wb.run(PROBLEM, pipeline=paged_attention.pipeline(), backend="emulator")
    assert run.valid
    assert run.launch.findings.empty
    assert run.summary()["pipeline"] == "mine"
    assert run.launch.cycles > 0
    assert len(run.launch.lds_map()) >= 2


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"d": 64}, {}, "takes only d=32"),
        ({"d_v": 16}, {}, "takes only d_v=32"),
        ({"lse": 1, "iperm": 0}, {}, "does not support lse or strides"),
        ({}, {"m0": 64}, "has no knob m0"),
        ({}, {"target": "gfx942"}, "built for target='gfx950'"),
        ({}, {"sample": 1}, "must say what it writes"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(wb.Unsupported, match=message):
        wb.run(PROBLEM.replace(**changes), pipeline=paged_attention.pipeline(), **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": "causal gqa2"}, "unknown feature 'gqa2'"),
        ({"only": "-dd=3"}, "unknown flag -dd"),
        ({"tile": 64}, "tile is"),
        ({"bind": "bind"}, "then a function"),
        ({"bind": lambda problem, tensors: None}, r"must return \(grid, block, args\)"),
    ],
)
def test_bad_descriptions(changes, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.run(PROBLEM, pipeline=paged_attention.pipeline(**changes))


def test_a_sample_is_validated_by_the_rows_described():
    def rows(problem, workgroup):
        tile, head, sequence = workgroup
        return [(sequence, head, range(problem.s)[128 * tile : 128 * (tile + 1)])]

    run = wb.run(PROBLEM, pipeline=paged_attention.pipeline(rows=rows), sample=3)
    assert run.valid
    assert run.sampled


def test_sweep_in_workers():
    right = paged_attention.pipeline()
    wrong = paged_attention.pipeline("total > 0 ? total : 1", "total", name="unguarded")
    table = wb.sweep(PROBLEM, pipeline=[right, wrong], lse=[0, 1], timing=False, workers=2)
    assert table["pipeline"].tolist() == ["mine", "mine", "unguarded", "unguarded"]
    assert table["status"].tolist() == ["valid", "unsupported", "invalid", "unsupported"]
    with pytest.raises(wb.WorkbenchError, match="one name"):
        wb.sweep(PROBLEM, pipeline=[right, paged_attention.pipeline()])


def test_output_never_written_is_told_from_a_computed_nan():
    def whole_tiles(problem, tensors):
        (_, *others), block, args = paged_attention.bind(problem, tensors)
        return (problem.s // 128, *others), block, args

    short = paged_attention.pipeline("total > 0 ? total : 1", "total", bind=whole_tiles)
    trial = wb.try_case(short, PROBLEM)
    assert list(trial.symptoms) == ["never_written", "nan_output"]
    assert set(trial.never_written["row"]) == {128, 129}
    assert trial.never_written["elements"].sum() == 2 * 4 * 2 * 32
    assert trial.symptoms["nan_output"].startswith(f"{2 * 4 * 60 * 32:,} outputs are NaN")
    assert trial.first_nan["text"].str.startswith("v_mul_f32").unique().tolist() == [True]
    assert trial.ck_command.endswith("# CK's pages are multiples of 128")
    assert wb.try_case(short, PROBLEM.replace(s=1)).never_written["row"].tolist() == [0] * 8


def test_an_error_in_the_description_names_its_case():
    def bind(problem, tensors):
        _ = 1 // problem.s
        return paged_attention.bind(problem, tensors)

    with pytest.raises(ZeroDivisionError, match=r"in the hard case .*-s=0 "):
        wb.hard_cases(paged_attention.pipeline(bind=bind))


def test_a_pinned_mask_leaves_out_the_edges_of_other_masks():
    cases = wb.hard_cases(paged_attention.pipeline(name=None), "-mask=t -b=1 -h=1", mixed=0)
    assert repr(cases).startswith("paged_attention: 0 of")
    assert cases.table["problem"].str.contains("-mask=t ").all()
    assert set(cases.table["edge"]) & {"window", "causal diagonal"} == {"causal diagonal"}


def test_a_search_that_runs_nothing_does_not_pass():
    with pytest.raises(wb.Unsupported, match="serves no hard case: mine takes only d=32"):
        wb.hard_cases(paged_attention.pipeline(), "-d=64")


def test_triton_function():
    attention = pytest.importorskip("workbench.experiments.baselines.triton_attention")

    def bind(p, t):
        arrays = {"Q": t.q, "K": t.k, "V": t.v, "Out": t.o}
        sizes = {"queries": p.s, "keys": p.s_k, "heads_per_kv": 1, "ROWS": 32, "KEYS": 32, "D": 32}
        options = {"scale_log2": p.scale * float(np.log2(np.e)), "CAUSAL": False, "num_warps": 1}
        for name, array in {"q": t.q, "kv": t.k, "out": t.o}.items():
            sizes[f"{name}_strides"] = tuple(step // array.itemsize for step in array.strides[:3])
        return (-(-p.s // 32), p.h, p.b), arrays | sizes | options

    mine = wb.OwnPipeline(attention.attention_kernel, bind, only="-d=32", tile=(32, 32))
    problem = wb.Problem(b=1, h=2, s=48, s_k=80, d=32)
    tensors = make_tensors(problem)
    tensors.o[...] = wb.attention(tensors.q, tensors.k, tensors.v, pipeline=mine)
    assert validate(problem, tensors).valid
    assert list(wb.try_case(mine, problem.replace(s_k=0)).symptoms) == ["nan_output"]

    def clear_then_attend(p, t, keys):
        grid, keywords = bind(p, t)
        return [(1, 64, [t.o]), (grid, keywords | {"KEYS": keys})]

    clear = wb.compile('extern "C" __global__ void clear(short* o) { o[threadIdx.x] = 0; }')
    kernels, knobs = [clear, attention.attention_kernel], {"keys": (32, 16)}
    mixed = wb.OwnPipeline(kernels, clear_then_attend, only="-d=32", knobs=knobs, main=1)
    run = wb.run(problem, pipeline=mixed, keys=16, timing=False)
    assert run.valid and len(run.launches) == 2
    assert run.variant.name == "attention_kernel_keys_16"
