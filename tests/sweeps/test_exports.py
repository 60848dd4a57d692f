import io
import json
import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest

import workbench as wb
from workbench.experiments.store.results import Store
from workbench.views.report import write_report

STORED = Path(__file__).parents[1] / "released/0.1.0/stored"


@pytest.fixture
def table():
    return wb.load_results(STORED / "saved.parquet")


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.CSV", b"prec,"), ("a.txt", b"prec,"), ("a.json", b"["), ("a.pq", b"PAR1"), ("a", b"PAR1")],
)
def test_a_suffix_is_honoured(table, tmp_path, name, start):
    wb.save_results(table, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    if start != b"prec,":
        pd.testing.assert_frame_equal(wb.load_results(tmp_path / name), table)


@pytest.mark.parametrize("name", ["a.xlsx", "a.tsv", "a.csv.gz", "a.pkl", "a.md", "a.ipynb"])
def test_or_else_it_is_refused(table, tmp_path, name):
    for write in (wb.save_results, lambda _, path: Store(path), lambda _, p: write_report([], p)):
        with pytest.raises(wb.WorkbenchError, match="end the name in"):
            write(table, tmp_path / name)
    assert not os.listdir(tmp_path)


def test_a_store_with_a_misleading_name_still_resumes(table, tmp_path):
    store = Store(shutil.copyfile(STORED / "saved.parquet", tmp_path / "old.json"))
    store.add(next(iter(store.saved.values())) | {"command": "another"})
    assert len(wb.load_results(store.path)) == len(table) + 1


def test_json_is_no_store_and_only_a_sweeps_is_read(table, tmp_path):
    wb.save_results(table, tmp_path / "a.json")
    with pytest.raises(wb.WorkbenchError, match="not a Parquet file"):
        Store((tmp_path / "a.json").rename(tmp_path / "a"))
    for text in ("[1, 2]", '[{"s": 1}]', '[{"s": ', '[{"s": 1}, 2]'):
        (tmp_path / "b").write_text(text)
        with pytest.raises(wb.WorkbenchError, match=r"lacks these columns|damaged"):
            wb.load_results(tmp_path / "b")


@pytest.mark.parametrize(
    ("derive", "headings"),
    [
        (lambda t: t.groupby(["prec", "s"])[["ms"]].mean(), ["prec", "s", "ms"]),
        (lambda t: t.groupby("s")["ms"].mean(), ["s", "ms"]),
        (lambda t: t.groupby("s").agg({"ms": ["min", "max"]}), ["s", "ms min", "ms max"]),
        (lambda t: t.groupby("s")["s"].count(), ["s (index)", "s"]),
        (lambda t: t.pivot_table("ms", "s", "d"), ["s", "64"]),
        (lambda t: t[["ms"]].describe(), ["index", "ms"]),
        (lambda t: t[["s", "ms"]].set_index("s", drop=False), ["s", "ms"]),
        (lambda t: t[["s", "ms"]].iloc[::-2], ["s", "ms"]),
    ],
)
def test_an_index_of_labels_is_kept(table, tmp_path, derive, headings):
    derived = derive(table)
    for name, read in (("a.csv", pd.read_csv), ("a.json", pd.read_json)):
        wb.save_results(derived, tmp_path / name)
        saved = read(tmp_path / name)
        assert list(map(str, saved)) == headings and len(saved) == len(derived)
        if any(derived.index.names):
            assert saved.iloc[:, 0].tolist() == derived.index.get_level_values(0).tolist()


def test_an_index_is_kept_in_parquet_and_is_no_formula_in_csv(table, tmp_path, capsys):
    wb.save_results(table.set_index(["s", "problem"]), tmp_path / "a")
    pd.testing.assert_frame_equal(wb.load_results(tmp_path / "a"), table)
    wb.save_results(table.set_index("problem"), "-")
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["problem"][0].startswith("'-")


def test_json_has_no_infinity(table, tmp_path):
    wb.save_results(table.assign(max_error=float("inf")), tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())[0]["max_error"] is None


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_file_keeps_its_mode_its_owner_and_its_link(table, tmp_path, mode):
    file, link = tmp_path / "a.parquet", tmp_path / "link.parquet"
    link.symlink_to(file)
    wb.save_results(table, file)
    file.chmod(mode)
    if os.geteuid() == 0:
        os.chown(file, 12, 34)
    before = file.stat()
    store = Store(link)
    store.add(next(iter(store.saved.values())))
    after = file.stat()
    assert link.is_symlink() and after.st_ino != before.st_ino
    assert stat.S_IMODE(after.st_mode) == mode
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)


def test_a_read_only_file_is_left_alone(table, tmp_path, monkeypatch):
    (file := tmp_path / "a.csv").write_text("kept")
    file.chmod(0o444)
    monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o200)  # For root.
    with pytest.raises(wb.WorkbenchError, match="read-only"):
        wb.save_results(table, file)
    assert file.read_text() == "kept"
