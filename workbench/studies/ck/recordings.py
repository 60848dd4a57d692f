"""Runs an experiment on CK's own code, or reads its last run from data/ck."""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import pandas as pd

from workbench.studies.ck import d256_runs, edits, race_runs, survey, warp_id_runs
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.support.wheels import AITER
from workbench.toolchain.cache import key_of
from workbench.toolchain.discovery import find_compiler, shipped_folder

# A step does not start minutes of building unless this is 1.
SWITCH = "WORKBENCH_RUN_CK"
_SHOWN_DIGITS = 8


class Experiment(NamedTuple):
    run: Callable[[], pd.DataFrame]  # Each row has the `kernel_hash` of the code object that ran.
    states: object  # The edits, or the instances, that it builds from the wheel.


EXPERIMENTS = {
    "ck-race-outputs": Experiment(race_runs.race_outputs, race_runs.RACE_STATES),
    "ck-race-findings": Experiment(race_runs.race_findings, race_runs.RACE_STATES),
    "ck-race-map": Experiment(race_runs.race_map, race_runs.RACE_STATES),
    "ck-race-bytes": Experiment(race_runs.race_bytes, race_runs.RACE_STATES),
    "ck-d256": Experiment(d256_runs.states, edits.D256_STATES),
    "ck-warp-id": Experiment(warp_id_runs.builds, edits.WARP_ID_STATES),
    "ck-survey": Experiment(survey.survey, survey.INSTANCES),
}


def measure(name: str) -> pd.DataFrame:
    """Builds and runs it now. Every row says what made it."""
    return (
        _experiment(name)
        .run()
        .assign(
            origin="emulated",
            wheel=AITER.requirement,
            compiler=f"clang {find_compiler().major}",
            date=datetime.now(UTC).date().isoformat(),
            command=f"workbench record {name}",
            source_hash=source_hash(name),
        )
    )


def recorded(name: str) -> pd.DataFrame:
    _experiment(name)
    return pd.read_parquet(shipped_folder("data") / "ck" / f"{name}.parquet")


def source_hash(name: str) -> str:
    """Of the wheel and of our edits, so it needs neither the download nor a compiler."""
    return key_of(AITER.sha256, repr(_experiment(name).states))


def doubt(name: str, table: pd.DataFrame) -> str:
    """Why a recording may not describe today's source; empty if it does."""
    stale = set(table["source_hash"]) != {source_hash(name)}
    return "it is stale, as the wheel or our edits have changed since" if stale else ""


def evidence(name: str) -> tuple[pd.DataFrame, str]:
    """The table, and a phrase that says where it comes from."""
    is_live = os.environ.get(SWITCH) == "1"
    table = _measured_once(name) if is_live else recorded(name)
    first = table.iloc[0]
    source = (
        f"{'run now' if is_live else 'recorded'}, from source "
        f"{first['source_hash'][:_SHOWN_DIGITS]} with {first['compiler']}"
    )
    return table, "\nCaution: ".join(filter(None, [source, doubt(name, table)]))


_measured_once = cache(measure)


def _experiment(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise WorkbenchError(unknown_name("experiment", name, EXPERIMENTS))
    return EXPERIMENTS[name]
