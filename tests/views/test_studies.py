"""The study framework, on a small study whose evidence the tests control."""

import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from workbench import studies
from workbench.cli import main
from workbench.studies.framework import NOT_IN_EXHIBITS, Exhibit, Outcome, Study
from workbench.support.errors import WorkbenchError
from workbench.views.steps import step_html

HOSTILE = "<script>$a_$</script>"


@pytest.fixture
def toy(monkeypatch):
    state = SimpleNamespace(after=2, runs=0)
    state.study = study = Study("toy", "A toy", "Does the change help?")

    @study.step("Cycles", claim="The change saves cycles.")
    def cycles():
        """Runs both."""
        state.runs += 1
        old, new = (pd.DataFrame({"loop": [HOSTILE], "cycles": [n]}) for n in (8, state.after))
        drawing = ("charts.bars", {"label": "loop", "value": "cycles"})
        return Outcome(
            before=Exhibit("old", old, *drawing),
            after=Exhibit("new", new, *drawing),
            evidence=[Exhibit(HOSTILE, new)],
            conclusion=f"From {old.cycles.sum()} to {new.cycles.sum()}.",
            holds=new.cycles.sum() < old.cycles.sum(),
        )

    @study.step("Again", claim="It can run.")
    def again():
        if state.after < 0:
            raise WorkbenchError("no compiler")
        return Outcome(conclusion="It ran.", holds=True)

    monkeypatch.setitem(sys.modules, "workbench.studies.toy", SimpleNamespace(STUDY=study))
    for name in list(studies.STUDIES):
        monkeypatch.delitem(studies.STUDIES, name)
    monkeypatch.setitem(studies.STUDIES, "toy", "toy")
    return state


@pytest.mark.parametrize(
    ("after", "status", "words"),
    [
        (2, 0, "Shown. From 8 to 2."),
        (9, 1, "NOT SHOWN. From 8 to 9."),
        (-1, 2, "COULD NOT RUN. no compiler"),
    ],
)
def test_exit_status_follows_the_evidence(toy, capsys, after, status, words):
    toy.after = after
    assert main(["study", "toy"]) == status
    assert words in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("words", "missing"),
    [
        ("It takes 1,024 cycles, or 12.3 ms, with d=128 on 3 tiles.", ""),
        ("It loses 0.5%, or 12%, on an MI355X with 32x32x16.", ""),
        ("It takes 1,025 cycles, in 65 KiB.", "1,025 or 65"),
        ("It takes 12.345 ms.", "12.345"),  # The table has only 12.35.
        ("There are 12 of them.", "12"),
        ("The picture has 777, and the claim has 99.", "777 or 99"),
    ],
)
def test_a_conclusion_names_the_figures_that_no_exhibit_shows(words, missing):
    table = pd.DataFrame({"value": [1024, 12.3451, -0.52]})
    drawn = pd.DataFrame({"x": range(20), "y": 777})
    evidence = [
        Exhibit("In 64 KiB", table),
        Exhibit("A line", drawn, "charts.lines", {"x": "x", "y": "y"}),
    ]
    study = Study("toy", "A toy", "What does it take?")

    @study.step("Cost", claim="It is under 99.")
    def cost():
        """It runs at d=128."""
        return Outcome(evidence=evidence, conclusion=words, holds=True)

    assert cost.conclusion == (f"{words} ({NOT_IN_EXHIBITS} {missing}.)" if missing else words)
    for shown in (
        " ".join(cost.text().split()),
        step_html(cost),
        study.conclusions().conclusion[0],
    ):
        assert (NOT_IN_EXHIBITS in shown) == bool(missing)


def test_unknown_names_list_the_known_ones(toy, capsys):
    assert main(["study", "nope"]) == main(["study", "toy", "--step", "nope"]) == 2
    errors = capsys.readouterr().err
    assert "the studies are toy" in errors and "cycles, again" in errors


def test_the_report_is_one_file_and_text_stays_text(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["study", "all"]) == 0
    page = (tmp_path / "workbench-report.html").read_text()
    assert page.count("src=") == page.count('src="data:image/png') == 1
    assert "<script" not in page and "&lt;script&gt;" in page and "2 of 2 claims" in page
    assert toy.runs == 1


def test_a_step_that_cannot_run_costs_the_report_only_itself(toy, tmp_path):
    toy.after = -1
    toy.study.steps.reverse()
    assert main(["study", "all", f"--report={tmp_path / 'r.html'}"]) == 2
    page = (tmp_path / "r.html").read_text()
    assert "1 of 2 claims" in page and "no compiler" in page and "From 8 to -1." in page


def test_a_study_shows_the_verdicts_so_far_and_runs_nothing(toy):
    toy.after = 9
    assert toy.study._repr_html_().count("Not run yet") == 2 and toy.runs == 0
    assert not toy.study.holds and "NOT SHOWN" in toy.study._repr_html_()


def test_before_and_after_share_a_scale(toy):
    (figure,) = toy.study["cycles"].figures()
    before, after = figure.axes
    assert before.get_xlim() == after.get_xlim() and after.get_xlim()[1] > 8


def test_the_stepper_moves_and_shows_a_failure(toy):
    toy.after = -1
    stepper = toy.study.stepper()
    assert "From 8 to -1." in stepper.page.value and stepper.back.disabled
    stepper.next.click()
    assert "no compiler" in stepper.message.value and stepper.body.layout.display == "none"
    stepper.back.click()
    assert not stepper.message.value and "From 8" in stepper.page.value and toy.runs == 1
