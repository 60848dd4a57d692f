"""Notebook 06 runs every step. These are the parts that a notebook cannot check."""

import pytest

import workbench as wb
from workbench.cli import main
from workbench.studies.tdm import bring_up
from workbench.studies.tdm.pad_search import search_padding
from workbench.views import widgets


def test_a_step_runs_as_a_command(capsys):
    assert main(["study", "tdm-bring-up", "--step", "strides_from_shape"]) == 0
    assert "says 128 where 256 is right" in capsys.readouterr().out


def test_a_step_is_not_shown_once_its_fault_is_gone(monkeypatch):
    run = bring_up.run
    monkeypatch.setattr(bring_up, "run", lambda flags, **_: run(flags))
    assert not bring_up.strides_from_shape.compute().holds
    assert not bring_up.xor_in_stride.compute().holds
    assert not bring_up.writer_only_padding.compute().holds


@pytest.mark.parametrize(("tensor", "columns"), [("q", 128), ("k", 100), ("v", "128"), ("k", 288)])
def test_the_search_refuses_other_tiles(tensor, columns):
    with pytest.raises(wb.WorkbenchError, match=r"not 'q'|not one of 32, 64"):
        search_padding(tensor, columns)


def test_the_pad_explorer_follows_its_controls():
    # A row of K is 256 bytes, so 16 lanes meet on one bank: 15 cycles lost in each of 64 phases.
    panel = widgets.PadExplorer()
    assert "960 conflict cycles" in panel.summary.value
    panel.amount.value = 16
    assert " 0 conflict cycles" in panel.summary.value and "17,408 bytes" in panel.summary.value
    panel.tensor.value = "v"
    assert "64 conflict cycles" in panel.summary.value
    panel.amount.value, panel.every.value = 512, 16
    assert "LDS" in panel.message.value and panel.body.layout.display == "none"
