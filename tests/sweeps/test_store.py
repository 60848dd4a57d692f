import io
import os

import pandas as pd
import pytest

import workbench as wb
from workbench.cli import main
from workbench.experiments.store import results
from workbench.experiments.store.columns import tidy
from workbench.views.sweeps import sweep_plot


def row(s=64, **changes):
    facts = {"s": s, "target": "gfx950", "status": "valid", "findings": 0, "scratch_bytes": 0}
    time = {"ms": 1.0, "time_origin": "modelled", "device": "MI355X", "seed": 2**64 - 1}
    return facts | time | {"problem": f"-s={s}", "command": f"workbench run -s={s}"} | changes


def test_round_trip_keeps_types(tmp_path):
    table = tidy([row(n0=64, lse=True, schedule=3), row(32, findings=None, schedule="late")])
    wb.save_results(table, tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(wb.load_results(tmp_path / "a.parquet"), table)
    assert table["lse"].tolist() == [True, False] and table["findings"].isna().tolist() == [0, 1]


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "a.parquet"
    wb.save_results(tidy([row()]), path)

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(wb.WorkbenchError, match="No space left"):
        wb.save_results(tidy([row(1), row(2)]), path)
    assert os.listdir(tmp_path) == ["a.parquet"] and len(wb.load_results(path)) == 1


def test_files_that_are_not_ours_are_refused_and_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(results, "FORMAT_VERSION", 99)
        wb.save_results(tidy([row()]), tmp_path / "newer")
    (tmp_path / "cut").write_bytes((tmp_path / "newer").read_bytes()[:200])
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "foreign")
    for name, cause in {
        "newer": "format 99",
        "cut": "damaged",
        "foreign": "not written by",
    }.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(wb.WorkbenchError, match=cause):
            results.Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_two_sweeps_share_a_store(tmp_path):
    one, other = (results.Store(tmp_path / "a.parquet") for _ in range(2))
    one.add(row(1))
    other.add(row(2))
    assert wb.load_results(tmp_path / "a.parquet")["s"].tolist() == [1, 2]


def test_csv_cells_are_not_formulas():
    text = results.csv_text(tidy([row(reason="=HYPERLINK(1)", max_error=-1.0)]))
    cells = pd.read_csv(io.StringIO(text)).iloc[0]
    assert cells[["reason", "problem", "max_error"]].tolist() == ["'=HYPERLINK(1)", "'-s=64", -1]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"ms": 1.01}, None),
        ({"ms": 1.05}, "regression"),
        ({"ms": 0.9}, "improvement"),
        ({"ms": 2.0, "time_origin": "measured"}, "change"),
        ({"ms": None}, "regression"),
        ({"status": "invalid"}, "regression"),
        ({"status": "unsupported", "ms": None}, "regression"),
        ({"findings": 1}, "regression"),
        ({"findings": None}, "regression"),
        ({"scratch_bytes": 16}, "regression"),
        ({"ms": 2.0, "command": "workbench run -s=64 --pipeline=qr"}, "regression"),
        ({"problem": "-s=65", "command": "workbench run -s=65"}, "regression"),
    ],
)
def test_compare(changes, verdict, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("old", "new")]
    for path, changed in zip(paths, ({}, changes), strict=True):
        wb.save_results(tidy([row(8), row(**changed)]), path)
    assert next(iter(wb.compare(*paths)["verdict"]), None) == verdict
    assert main(["compare", *paths]) == (verdict == "regression")
    assert ("  regression: " in capsys.readouterr().out) == (verdict == "regression")


def test_rows_left_by_an_older_version_are_pointed_out(tmp_path, capsys):
    path = str(tmp_path / "mixed")
    wb.save_results(tidy([row(1, workbench_hash="a"), row(2, workbench_hash="b")]), path)
    assert main(["compare", path, path]) == 0
    assert "warning: the new results come from 2 versions" in capsys.readouterr().err


def test_a_time_that_little_stands_behind_says_so():
    old, new = (tidy([row(device="MI455X", ms=ms)]) for ms in (1.0, 1.5))
    changes = wb.compare(old, new)
    assert changes["ratio"].tolist() == [1.5]
    for shown in (*changes.attrs["caveats"], new._repr_html_(), repr(sweep_plot(new, y="ms"))):
        assert "almost no public measurement" in shown
    assert changes.attrs["caveats"] and "measurement" not in tidy([row()])._repr_html_()


def test_nothing_in_common_is_not_a_pass():
    with pytest.raises(wb.WorkbenchError, match="no point in common"):
        wb.compare(tidy([row(1)]), tidy([row(2)]))
