"""The LDS map: what lies where between which barriers, against the allocation and the limit."""

import math
from dataclasses import asdict, dataclass, fields
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from workbench.backends.interface import Request
from workbench.emulator.recording import Recording
from workbench.emulator.records import COMPUTED_BYTES, UNWRITTEN_BYTES
from workbench.probes.origins import COMPUTED, display_name

WIDEST_PAD = 256  # writes of one region that lie this close are one stretch


@dataclass
class Lifetime:
    """Times count the barriers that the accessing wave had passed."""

    region: str
    start: int
    end: int
    written: int
    last_read: int | None = None

    def meets(self, start: int, end: int, slack: int = 0) -> bool:
        return start < self.end + slack and self.start < end + slack


def lds_map(recording: Recording, workgroup: int) -> pd.DataFrame:
    """One row each time that a stretch of LDS is filled."""
    uses = recording.lds_uses(workgroup)
    access = recording.program.table["access"].to_numpy()[uses["instruction"]]
    is_read = np.isin(access, ("read", "copy_from_lds"))
    lifetimes: list[Lifetime] = []
    writes = {
        (int(time), _region_name(recording, int(buffer), int(low)), int(low), int(high))
        for _, _, time, buffer, low, high in uses[~is_read].tolist()
    }
    for (time, region), stretches in groupby(sorted(writes), key=lambda write: write[:2]):
        lifetimes += _merged([Lifetime(region, low, high, time) for _, _, low, high in stretches])

    reads = {tuple(use[2:]) for use in uses[is_read].tolist()}
    for time, buffer, low, high in sorted(reads):
        region = None if buffer == UNWRITTEN_BYTES else _region_name(recording, buffer, low)
        _note_read(lifetimes, time, region, low, high)

    names = [field.name for field in fields(Lifetime)]
    table = pd.DataFrame(map(asdict, lifetimes), columns=names).astype({"last_read": "Int64"})
    table.insert(3, "bytes", table["end"] - table["start"])
    beyond = (table["end"] - recording.dispatch.lds_bytes).clip(0, table["bytes"])
    return table.assign(bytes_outside=beyond).sort_values(["written", "start"], ignore_index=True)


def lds_budget(request: Request) -> "pd.Series[Any]":
    target, kernel = request.code.target, request.kernel
    requested = kernel.lds_bytes + request.lds
    resident = request.code.occupancy(kernel, math.prod(request.block), request.lds)
    values = {
        "requested": requested,
        "allocated": target.lds_allocation(requested),
        "limit": target.lds_bytes,
        "workgroups_per_cu": resident.workgroups,
        "waves_per_simd": resident.waves_per_simd,
        "limited_by": resident.limiter,
    }
    return pd.Series(values, name="static")


def _region_name(recording: Recording, buffer: int, address: int) -> str:
    if buffer != COMPUTED_BYTES:
        return display_name(recording.memory.regions[buffer].name)
    declared = recording.dispatch.code.lds_regions
    return next((name for name, start, size in declared if 0 <= address - start < size), COMPUTED)


def _merged(stretches: list[Lifetime]) -> list[Lifetime]:
    merged = stretches[:1]
    for stretch in stretches[1:]:
        if merged[-1].meets(stretch.start, stretch.end, WIDEST_PAD + 1):
            merged[-1].end = max(merged[-1].end, stretch.end)
        else:
            merged.append(stretch)
    return merged


def _note_read(
    lifetimes: list[Lifetime], time: int, region: str | None, low: int, high: int
) -> None:
    """Extends the latest fills of that region that the read met. Lost bytes have no region."""
    met = [
        lifetime
        for lifetime in lifetimes
        if lifetime.written <= time
        and region in (None, lifetime.region)
        and lifetime.meets(low, high)
    ]
    for lifetime in met:
        start, end = max(low, lifetime.start), min(high, lifetime.end)
        if not any(other.written > lifetime.written and other.meets(start, end) for other in met):
            lifetime.last_read = time
