"""What every committed notebook must be, and that nbval notices a changed conclusion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from workbench.cli import main
from workbench.studies import STUDIES, study
from workbench.studies.framework import NOT_IN_EXHIBITS
from workbench.views import markup

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
LARGEST = 600 * 1024
TOY_STUDY = """
import os
import pandas as pd
from workbench.studies.framework import Exhibit, Outcome, Study

new = int(os.environ["CYCLES"])
study = Study("toy", "A toy", "Does the change help?")
for name, (cycles, words, holds) in {
    "same": (2, "Faster.", True),
    "verdict": (2, "Faster.", new < 8),
    "conclusion": (2, f"{new} cycles.", True),
    "evidence": (new, "Faster.", True),
}.items():
    evidence = [Exhibit("Cycles", pd.DataFrame({"cycles": [cycles]}))]
    outcome = Outcome(evidence=evidence, conclusion=words, holds=holds)
    study.step(name, "It is faster.")(lambda outcome=outcome: outcome)
"""


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def is_compared(cell):
    tags = {"nbval-ignore-output", "nbval-skip"} & set(cell.metadata.get("tags", ()))
    return not tags and "NBVAL_" not in cell.source


def test_nbval_fails_on_exactly_the_steps_that_changed(tmp_path, monkeypatch):
    sources = [TOY_STUDY, *(f"study.steps[{index}]" for index in range(4)), "study"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    monkeypatch.setenv("CYCLES", "2")
    NotebookClient(notebook, kernel_name="python3").execute()
    nbformat.write(notebook, tmp_path / "toy.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "-v", "--tb=no", "toy.ipynb"]
    changed = os.environ | {"CYCLES": "9"}
    log = subprocess.run(command, cwd=tmp_path, env=changed, capture_output=True, text=True).stdout
    assert re.findall(r"Cell \d (PASSED|FAILED)", log) == ["PASSED"] * 2 + ["FAILED"] * 4, log


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_with_small_sound_outputs(path):
    """nbval would pass a notebook that was saved with a failed claim or an unshown figure."""
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any(is_compared(cell) and cell.outputs for cell in cells)
    assert path.stat().st_size < LARGEST
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        data = dict(output.get("data", {}), text=output.get("text", ""))
        assert "application/vnd.jupyter.widget-view+json" not in data
        words = " ".join(str(value) for kind, value in data.items() if kind.startswith("text"))
        assert NOT_IN_EXHIBITS not in words
        assert not re.search(r"NOT SHOWN|COULD NOT RUN|(?<![\w<.])/(home|tmp|work|root)/", words)


def test_nbval_compares_every_step_of_every_study():
    compared = "".join(
        output.get("data", {}).get("text/html", "")
        for path in NOTEBOOKS
        for cell in filter(is_compared, code_cells(path))
        for output in cell.outputs
    )
    concluded = re.findall(r"<b>Claim\.</b> (.*?)</p>", compared)
    judged = re.findall(r"<td>([^<]*)</td><td>Shown</td>", compared)
    missing = [
        (name, step.name)
        for name in STUDIES
        for step in study(name)
        # Where a Hopper GPU is present it measures this step anew, so only the verdict repeats.
        if markup.text(step.claim) not in (judged if step.name == "on_hopper" else concluded)
    ]
    assert missing == []


def test_lab_copies_the_notebooks_with_their_links_and_keeps_edited_ones(tmp_path, capsys):
    folder = tmp_path / "mes cahiers é"
    command = ["lab", f"--folder={folder}", "--copy-only"]
    assert main(command) == 0
    assert sorted(os.listdir(folder)) == [*(path.name for path in NOTEBOOKS), "docs"]
    texts = "".join(path.read_text() for path in folder.glob("*.ipynb"))
    links = re.findall(r"\]\(([^):#]+\.md)", texts)
    assert links and [link for link in links if not (folder / link).is_file()] == []
    (folder / NOTEBOOKS[0].name).write_text("mine")
    assert main(command) == 0 and "kept your" in capsys.readouterr().out
    assert (folder / NOTEBOOKS[0].name).read_text() == "mine"
