import pandas as pd
import pytest

import workbench as wb
from workbench.experiments.store.columns import tidy
from workbench.experiments.sweeps.points import expand

RESULT = {"status": "valid", "reason": "", "sampled": False, "findings": 0, "cycles": 12345}
RESULT |= {"ms": 0.1 / 3, "time_origin": "modelled", "device": "MI355X", "code_hash": "1e5"}


@pytest.fixture
def table():
    problems = [wb.Problem(s=64, p_drop=0.5), wb.Problem(mode=1, s=(5, 9), s_qpad=(16, 384))]
    return tidy([one.columns() | RESULT for one in expand(problems, {"target": "gfx950"})])


def test_an_export_compares_as_its_table_does(table, tmp_path):
    wb.save_results(table, path := tmp_path / "old.csv")
    pd.testing.assert_frame_equal(wb.load_results(path).loc[:, "target":], table.loc[:, "target":])
    assert wb.compare(path, table).empty
    changes = wb.compare(path, table.assign(ms=table["ms"] * [1, 2]))
    assert changes[["verdict", "ratio"]].to_numpy().tolist() == [["regression", 2]]


def test_an_export_that_a_spreadsheet_saved(table, tmp_path):
    table.to_csv(path := tmp_path / "old.csv", sep=";", decimal=",", encoding="utf-16")
    assert wb.compare(path, table, tolerance=0).empty


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:-20], "line 3: the row is cut"),
        (lambda text: text.replace("12345", "many"), "line 2: cannot read cycles"),
        (lambda text: text.replace("findings", "x"), "lacks these columns of a sweep: findings"),
        (lambda text: "b,s\n1,64\n", "not a sweep's table"),
    ],
)
def test_a_damaged_export_is_refused(table, tmp_path, edit, cause):
    wb.save_results(table, path := tmp_path / "old.csv")
    path.write_text(edit(path.read_text()))
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.compare(path, table)
