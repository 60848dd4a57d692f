"""The studies on CK's own code, with no download: their edits, recordings and claims."""

import re

import pytest

import workbench as wb
from workbench.cli import main
from workbench.studies.ck import recordings
from workbench.studies.ck.edits import Edit
from workbench.support.errors import WorkbenchError
from workbench.toolchain.discovery import shipped_folder


@pytest.fixture(autouse=True)
def no_download(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(recordings.SWITCH, raising=False)


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("«x»", "f(NEW);\ng(x, [y]);"),
        ("g(«x»", "f(x);\ng(NEW, [y]);"),
        ("«»[y]", "f(x);\ng(x, NEW[y]);"),
        (";…«x»", "f(x);\ng(NEW, [y]);"),
        ("f(«…», ", "f(NEW, [y]);"),
    ],
)
def test_an_edit_changes_the_first_place_that_fits(place, text):
    assert Edit("a.hpp", place, "NEW").applied("f(x);\ng(x, [y]);") == text


def test_an_edit_with_no_place_is_refused():
    with pytest.raises(WorkbenchError, match=r"a\.hpp has no place"):
        Edit("a.hpp", "h(«x»", "").applied("f(x);")


@pytest.mark.parametrize("name", recordings.EXPERIMENTS)
def test_a_recording_is_marked_and_made_from_todays_source(name, capsys):
    table, source = recordings.evidence(name)
    assert source.startswith(f"recorded, from source {recordings.source_hash(name)[:8]}")
    assert "Caution" not in source
    assert table["kernel_hash"].str.fullmatch("[0-9a-f]{64}").all()
    assert main(["record", name, "--show"]) == 0
    assert "amd-aiter==" in capsys.readouterr().out


@pytest.mark.parametrize("changed", ["wheel", "edit"])
def test_a_recording_goes_stale_with_its_source(monkeypatch, capsys, changed):
    name = "ck-race-outputs"
    if changed == "wheel":
        monkeypatch.setattr(recordings, "AITER", recordings.AITER._replace(sha256="0"))
    else:
        states = recordings.EXPERIMENTS[name].states
        (edit,) = states["with the barrier"]
        monkeypatch.setitem(states, "with the barrier", (edit._replace(new=""),))
    assert main(["record", name, "--show"]) == 0
    assert "it is stale" in capsys.readouterr().out
    assert "it is stale" in "".join(wb.study("ck-race")["barrier"].compute().exhibits)


def test_a_new_run_needs_the_download_and_never_falls_back(monkeypatch, tmp_path, capsys):
    assert main(["record", "ck", "--into", str(tmp_path)]) == 2
    assert "workbench ck --download" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.parquet"))
    monkeypatch.setenv(recordings.SWITCH, "1")
    with pytest.raises(WorkbenchError, match="workbench ck --download"):
        wb.study("ck-race")["barrier"].compute()


@pytest.mark.parametrize(
    ("study", "step", "column", "value"),
    [
        ("ck-race", "passing_test", "wrong", 1.0),
        ("ck-race", "two_lines", "findings", 0),
        ("ck-race", "two_lines", "first_line", 1),
        ("ck-race", "shared_bytes", "last_read", -1),
        ("ck-race", "barrier", "findings", 1),
        ("d256-lds", "cks_states", "findings", "none"),
        ("d256-lds", "cks_suspects", "wrong", 2.0),
        ("warp-id", "on_ck", "sites_in_loop", 1),
        ("warp-id", "on_ck", "valid", False),
    ],
)
def test_a_claim_follows_its_recording(monkeypatch, study, step, column, value):
    compute, recorded = wb.study(study)[step].compute, recordings.recorded
    assert compute().holds
    monkeypatch.setattr(recordings, "recorded", lambda n: recorded(n).assign(**{column: value}))
    assert not compute().holds


def test_the_survey_page_counts_the_recorded_cases():
    runs = recordings.recorded("ck-survey").assign(clean=lambda t: t["symptoms"] == "")
    cases = runs.groupby(["pipeline", "target", "instance", "problem", "twist"])["clean"].all()
    counts = cases.groupby(level=[0, 1, 2]).agg(["size", "sum"])
    recorded = [(p, t, str(n), str(clean)) for (p, t, _), n, clean in counts.itertuples()]
    page = (shipped_folder("docs") / "ck-survey.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \| .*? \| (\d+) \| (\d+) \|", page, re.MULTILINE)
    assert sorted((f"ck:{kind}", *rest) for kind, *rest in listed) == sorted(recorded)
    assert f"{len(cases)} cases" in page
