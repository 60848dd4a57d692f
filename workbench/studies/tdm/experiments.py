"""The runs that the steps share, and the tables that are made of them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd

from workbench.api.launch import Launch
from workbench.fmha import runs
from workbench.fmha.runs import Run
from workbench.model.devices import device_for
from workbench.studies.framework import Exhibit, Study
from workbench.studies.tables import bars

STUDY = Study(
    "tdm-bring-up",
    "Bringing up the TDM pipeline on gfx1250",
    "What went wrong on the way to qr_tdm (ROCm/rocm-libraries pull request 7755), which probe "
    "shows each fault, and what do the follow-ups that it left open gain?",
)

TARGET = "gfx1250"
CAVEAT = device_for(TARGET).caveat
MODELLED = f"Cycles are modelled, and {CAVEAT}."
# One head leaves each workgroup alone on its WGP, so latency shows. 64 heads fill the device.
ALONE, DECODE, PREFILL = "64 rows, 1 head", "64 rows, 64 heads", "128 rows, 64 heads"
LOADS = {ALONE: "-s=1023", DECODE: "-s=1023 -h=64 -h_k=8", PREFILL: "-s=1023 -h=64 -h_k=8"}
TILE_ROWS = {ALONE: 64, DECODE: 64, PREFILL: 128}
# From the kernel that upstream merged to qr_tdm's defaults, one knob at a time.
STAGES: dict[str, dict[str, str]] = {
    "as merged": {"padding": "none", "k_tile": "slices", "waits": "drain"},
    "+ padding": {"k_tile": "slices", "waits": "drain"},
    "+ whole K": {"waits": "drain"},
    "+ counted waits": {},
}


@cache
def run(flags: str, pipeline: str | None = "qr_tdm", **choices: Any) -> Run:
    """fp16 at d=128, with one sequence and one head, unless the flags say otherwise."""
    return runs.run(f"-b=1 -h=1 {flags}", TARGET, pipeline, backend="emulator", **choices)


def under_load(load: str, pipeline: str = "qr_tdm", flags: str = "", **knobs: Any) -> Run:
    """One workgroup is run and checked. All do the same work, so it gives the grid's cycles."""
    if load == PREFILL:
        knobs.pop("k_tile", None)  # Two buffers hold K whole, upstream too.
    return run(f"{LOADS[load]} {flags}", pipeline, m0=TILE_ROWS[load], sample=1, **knobs)


def at_stage(load: str, stage: str) -> Run:
    return under_load(load, **STAGES[stage])


def cycle_table(runs: Mapping[str, Mapping[str, Run]]) -> pd.DataFrame:
    """A column for each outer key, and a row for each kernel."""
    cycles = {
        column: {name: launch_of(one).cycles for name, one in named.items()}
        for column, named in runs.items()
    }
    return pd.DataFrame(cycles).rename_axis("kernel")


def launch_of(one: Run) -> Launch:
    assert one.launch is not None, "the study's problems all have rows"
    return one.launch


def clean(*some: Run) -> bool:
    return all(one.valid and one.finding_count == 0 for one in some)


def conflicts(one: Run) -> int:
    return int(launch_of(one).counters["SQ_LDS_BANK_CONFLICT"])


def verdicts(named: Mapping[str, Run]) -> Exhibit:
    rows = [
        {
            "kernel": name,
            "output": one.status,
            "wrong": f"{one.validation.wrong_share:.1%}",
            "findings": ", ".join(sorted(set(launch_of(one).findings["kind"]))) or "none",
        }
        for name, one in named.items()
    ]
    return Exhibit("Against the reference", pd.DataFrame(rows))


def timing_bars(
    caption: str, table: pd.DataFrame, values: Sequence[str], unit: str = "modelled cycles"
) -> Exhibit:
    """The caveat is in the figure, which may travel alone."""
    return bars(caption, table, f"{unit}\n({CAVEAT})", value=list(values))


def first_boxes(one: Run, workgroup: int = 0) -> pd.DataFrame:
    """The first descriptor that wave 0 issues for each of Q, K and V, indexed by tensor."""
    boxes = launch_of(one).descriptors(workgroup).drop_duplicates("region")
    boxes = boxes[boxes["region"].isin(["Q", "K", "V"])].set_index("region")
    return pd.DataFrame(
        {
            "first element": boxes["element"],
            "box": [" x ".join(map(str, lengths)) for lengths in boxes["tile"]],
            "row stride": [strides[1] for strides in boxes["stride"]],
        }
    ).rename_axis("tensor")


def tile_bytes(one: Run, tensor: str, workgroup: int = 0) -> pd.DataFrame:
    """LDS from the first to the last byte of a tensor's first tile, when that has landed."""
    table = launch_of(one).lds(f"{tensor.lower()}_ready", workgroup)
    held = table.loc[(table["region"] == tensor) & ~table["in_flight"], "address"]
    return table[table["address"].between(held.min(), held.max())]


def in_place(agreement: pd.DataFrame) -> float:
    """The share of bytes that are the wanted element's, not just equal to it by chance."""
    return float(agreement["mismatch"].isna().mean())
