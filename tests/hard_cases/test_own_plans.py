"""An OwnPipeline with knobs, workspaces and several launches: the example of the manual."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb

PAGE = (Path(__file__).parents[2] / "docs/hard-cases.md").read_text()


@pytest.fixture(scope="module")
def example():
    names = {}
    exec(re.search(r"### Knobs.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return SimpleNamespace(**names)


def changed(example, **changes):
    described = {"kernel": example.kernels, "bind": example.bind, "rows": example.rows}
    described |= {"workspaces": example.workspaces, "knobs": {"splits": (2, 4)}}
    return wb.OwnPipeline(**described | changes)


def test_the_example_runs_both_launches(example):
    run = example.run
    assert run.valid and run.findings.empty
    assert [one.request.kernel.name for one in run.launches] == ["split", "join"]
    assert run.launches == [run.launch, run.combine]
    assert run.summary()["cycles"] == run.launch.cycles + run.combine.cycles
    assert (run.variant.name, run.variant.knobs) == ("split_splits_4", {"splits": 4})
    assert run.workspaces["weights"].shape == (2, 2, 1, 4, 2)
    assert np.isfinite(run.workspaces["weights"]).all()


def test_a_knob_is_an_axis_and_goes_to_the_hard_cases(example):
    table = example.table
    assert table[["splits", "status"]].to_numpy().tolist() == [[2, "valid"], [4, "valid"]]
    assert table["code_hash"].nunique() == 2
    assert example.cases.passed and (example.cases.table["status"] == "valid").sum() > 10
    assert "splits=4" in wb.try_case(example.mine, example.decode, splits=4).pytest_case


def test_attention_takes_the_defaults(example):
    t = example.run.tensors
    out = wb.attention(t.q, t.k, t.v, pipeline=example.mine)
    np.testing.assert_allclose(out, t.o, atol=2e-3)


def test_a_sample_grows_to_the_other_splits_of_its_rows(example):
    run = wb.run(example.decode, pipeline=example.mine, sample=1, splits=4, timing=False)
    assert run.launch.workgroups == [(0, 0, z) for z in range(4)]
    assert run.valid and run.sampled and len(run.validation.rows) == 1


def test_a_workspace_that_is_read_unwritten_spoils_the_output(example):
    def one_split_short(problem, t, splits):
        ((*plane, _), *first), second = example.bind(problem, t, splits)
        return [((*plane, splits - 1), *first), second]

    trial = wb.try_case(changed(example, bind=one_split_short), example.decode)
    assert "nan_output" in trial.symptoms


def test_reports_are_about_the_main_kernel(example):
    run = wb.run(example.decode, pipeline=changed(example, main=1), timing=False)
    assert (run.kernel.name, run.launch, run.combine) == ("join", run.launches[1], None)


def test_a_changed_helper_outdates_a_saved_result(example, tmp_path):
    def kernels(problem, target, splits):
        join = wb.compile(source, target, "join", {"SPLITS": splits})
        return [example.kernels(problem, target, splits)[0], join]

    mine, found = changed(example, kernel=kernels), []
    with ThreadPoolExecutor(1) as executor:
        options = {"executor": executor, "store": tmp_path / "r.parquet", "timing": False}
        for source in (*[example.SOURCE] * 2, example.SOURCE.replace("sum / total", "sum")):  # noqa: B007
            table = wb.sweep(example.decode, pipeline=mine, **options)
            found.append((table.attrs["reused"], table["status"][0]))
    assert found == [(0, "valid"), (1, "valid"), (0, "invalid")]


def test_the_tile_may_follow_a_knob(example):
    mine = changed(example, tile=lambda splits: (1, splits))
    assert wb.run(example.decode, pipeline=mine, splits="4", timing=False).variant.tile.n0 == 4


@pytest.mark.parametrize(
    ("changes", "knobs", "message"),
    [
        ({}, {"splits": 3}, "splits=3 is not one of 2, 4"),
        ({}, {"m0": 64}, "has no knob m0"),
        ({"knobs": {"d": (1, 2)}}, {}, "cannot be called 'd'"),
        ({"knobs": {"sample": (1, 2)}}, {}, "cannot be called 'sample'"),
        ({"knobs": {"splits": 2}}, {}, "needs a list of values"),
        ({"knobs": ["splits"]}, {}, "knobs is such as"),
        ({"kernel": []}, {}, "a list that holds the main one"),
        ({"main": 2}, {}, "has 2 kernels, and main=2"),
        ({"bind": lambda p, t, splits: (1, 64, [])}, {}, "a list of 2 launches"),
        ({"workspaces": {"sums": (4, "f4")}}, {}, "workspaces is a function"),
        ({"workspaces": lambda p, splits: {"sums": 4}}, {}, r"\{name: \(shape, dtype\)\}"),
        ({"workspaces": lambda p, splits: {"sums": (1 << 50, "f4")}}, {}, "GiB"),
    ],
)
def test_bad_descriptions(example, changes, knobs, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.run(example.decode, pipeline=changed(example, **changes), **knobs)
