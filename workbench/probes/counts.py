"""Exact counts of what ran: by instruction, and under rocprof's names."""

import math

import numpy as np
import pandas as pd

from workbench.emulator.recording import Recording
from workbench.probes.places import place_table

LDS_COLUMNS = {"ideal": "lds_ideal_cycles", "cycles": "lds_cycles", "conflicts": "lds_conflicts"}
COUNTED_PIPES = {
    "SQ_INSTS_VALU": ("valu", "trans", "matrix"),
    "SQ_INSTS_MFMA": ("matrix",),
    "SQ_INSTS_SALU": ("salu",),
    "SQ_INSTS_SMEM": ("smem",),
    "SQ_INSTS_VMEM": ("vmem",),
    "SQ_INSTS_LDS": ("lds",),
    "SQ_INSTS_BRANCH": ("branch",),
}


def instruction_table(recording: Recording) -> pd.DataFrame:
    """The LDS columns are missing where they were not collected."""
    table = place_table(recording.dispatch.code, recording.program.instructions)
    table = table.assign(pipe=recording.program.table["pipe"], count=recording.counts)
    if recording.lds_totals is not None:
        for field, column in LDS_COLUMNS.items():
            table[column] = recording.lds_totals[field].astype(np.int64)
    return table


def line_table(instructions: pd.DataFrame) -> pd.DataFrame:
    """The sums of an instruction table's counts for each source line."""
    summed = instructions.drop(columns=["pc", "text", "pipe"]).assign(instructions=1)
    return summed.groupby(["file", "line"], dropna=False, as_index=False).sum(numeric_only=True)


def counters(recording: Recording) -> "pd.Series[int]":
    pipes = recording.program.table["pipe"]
    values = {"SQ_WAVES": len(recording.workgroups) * waves_per_workgroup(recording)}
    values["SQ_INSTS"] = int(recording.counts.sum())
    for name, counted in COUNTED_PIPES.items():
        values[name] = int(recording.counts[pipes.isin(counted)].sum())
    if (totals := recording.lds_totals) is not None:
        cycles, ideal, conflicts = (int(totals[f].sum()) for f in ("cycles", "ideal", "conflicts"))
        values["SQ_LDS_IDX_ACTIVE"] = cycles
        values["SQ_LDS_BANK_CONFLICT"] = conflicts
        values["SQ_LDS_UNALIGNED_STALL"] = cycles - ideal - conflicts
    return pd.Series(values, name="emulated")


def waves_per_workgroup(recording: Recording) -> int:
    return -(-math.prod(recording.dispatch.block) // recording.program.target.wave_size)


def coverage(recording: Recording) -> "pd.Series[int]":
    values = {
        "workgroups_run": len(recording.workgroups),
        "workgroups": math.prod(recording.dispatch.grid),
        "instructions_reached": int(np.count_nonzero(recording.counts)),
        "instructions": len(recording.counts),
        "wave_instructions": int(recording.counts.sum()),
    }
    return pd.Series(values, name="emulated")
