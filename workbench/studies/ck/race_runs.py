"""The runs of the study ck-race. Each gives one table, which holds none of CK's text."""

from __future__ import annotations

from functools import cache
from itertools import product

import pandas as pd

from workbench.api.launch import Launch
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.studies.ck import edits
from workbench.studies.ck.running import (
    INPUTS,
    SCHEDULES,
    emulate,
    kernel_hash,
    launch_of,
    schedule_name,
    variant_of,
)

SHIPPED, FIXED = "as shipped", "with the barrier"
RACE_STATES = {SHIPPED: (), FIXED: edits.BARRIER}
_SQUARE = Problem(prec="bf16", d=96, d_v=128, b=1, h=2, s=256, mask="t")
RACE_SHAPES = {"256 keys": _SQUARE, "1024 keys": _SQUARE.replace(s_k=1024, mask="b")}
_RACE_TIMED = _SQUARE.replace(h=32, h_k=32, s=1024, s_k=1024)


@cache
def _race_variant(state: str) -> Variant:
    return variant_of(_SQUARE, "qr_async", RACE_STATES[state])


@cache
def _race_launch(state: str) -> Launch:
    return launch_of(emulate(_SQUARE, _race_variant(state), check=True))


def _from(state: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(state=state, kernel_hash=kernel_hash(_race_variant(state).compile()))


def race_outputs() -> pd.DataFrame:
    tables = []
    for state in RACE_STATES:
        variant, rows = _race_variant(state), []
        for keys, inputs, schedule in product(RACE_SHAPES, INPUTS, SCHEDULES):
            problem = RACE_SHAPES[keys].replace(init=INPUTS[inputs])
            run = emulate(problem, variant, schedule=schedule, check=True)
            wrong = 100 * run.validation.wrong_share_by_ck
            rows.append((keys, inputs, schedule_name(schedule), wrong, len(run.findings)))
        table = pd.DataFrame(rows, columns=["shape", "inputs", "schedule", "wrong", "findings"])
        timed = launch_of(emulate(_RACE_TIMED, variant, timing=None, sample=1))
        tables.append(_from(state, table.assign(modelled_cycles=timed.cycles)))
    return pd.concat(tables, ignore_index=True)


def race_findings() -> pd.DataFrame:
    found = _race_launch(SHIPPED).findings
    table = found[["kind", "pattern", "start", "end"]].copy()
    for side in ("first", "second"):
        table[side] = found[f"{side}_text"].str.split().str[0]
        table[f"{side}_file"] = found[f"{side}_file"].str.rpartition("/")[2]
        table[f"{side}_line"] = found[f"{side}_line"]
    return _from(SHIPPED, table)


def race_map() -> pd.DataFrame:
    maps = [_from(state, _race_launch(state).lds_map()) for state in RACE_STATES]
    return pd.concat(maps, ignore_index=True)


def race_bytes() -> pd.DataFrame:
    """The bytes that go from K to V between two barriers, by the wave that stores them."""
    launch = _race_launch(SHIPPED)
    barrier = int(launch.lds_map().query("region == 'V'")["written"].min())
    before, after = (launch.lds("barrier", 0, n) for n in (barrier - 1, barrier))
    lost = after.assign(held=before["element"])[before["region"].eq("K") & after["region"].eq("V")]
    table = lost.groupby("writer_wave").agg(
        bytes=("address", "size"),
        first_address=("address", "first"),
        held=("held", "first"),
        now_holds=("element", "first"),
    )
    return _from(SHIPPED, table.reset_index())
