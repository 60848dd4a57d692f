"""Programs written against a release keep working, and what it stored opens whole.

Each release has a folder here, which never changes afterwards:

    surface.txt                  what surface.py printed
    stored/*.parquet             tables from sweeps and from save_results
    stored/store-half.parquet    the store of SWEEP, killed part of the way
    stored/sweep.csv             the whole of SWEEP, exported
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from released.surface import surface

import workbench as wb

HERE = Path(__file__).parent
FLAGS, LENGTHS = SWEEP = "-prec=bf16 -b=1 -h=1 -d=64 -mask=t", [64, 96, 128, 1024]


def each(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


@pytest.fixture(scope="module")
def todays_surface():
    return surface()


@each("surface.txt")
def test_every_released_name_holds(path, todays_surface):
    assert not sorted(set(path.read_text().splitlines()) - todays_surface)


@each("stored/*.parquet")
def test_a_stored_table_opens_whole(path):
    raw, read = pd.read_parquet(path), wb.load_results(path)
    assert len(raw)
    pd.testing.assert_frame_equal(
        read[raw.columns], raw, check_dtype=False, check_categorical=False
    )
    assert wb.compare(path, read).empty


@each("stored/store-half.parquet")
def test_a_killed_sweep_resumes(path, tmp_path):
    store = shutil.copyfile(path, tmp_path / "store.parquet")
    table = wb.sweep(FLAGS, s=LENGTHS, store=store, workers=1)
    assert list(table["status"]) == ["valid"] * len(LENGTHS)
    assert sorted(wb.load_results(store)["s"]) == LENGTHS


@each("stored/sweep.csv")
def test_an_export_reads_back_as_shapes(path):
    assert list(wb.sweep(path, workers=1, timing=False)["s"]) == LENGTHS
