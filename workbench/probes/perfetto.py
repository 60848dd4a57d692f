"""A wave timeline in the Trace Event format, which Perfetto and chrome://tracing open."""

import gzip
import json
from typing import Any

import pandas as pd

NANOSECONDS = 1000  # the format counts microseconds


def trace_events(timeline: pd.DataFrame, title: str, compress: bool) -> bytes:
    """A process for each SIMD, a thread for each wave, a slice for each run of one cause."""
    track = timeline.groupby(["simd", "workgroup", "wave"], sort=False).ngroup() + 1
    cause, ends = timeline["cause"].cat.codes, timeline["start"] + timeline["cycles"]
    opens = (track.diff() != 0) | (cause.diff() != 0) | (timeline["start"] != ends.shift())
    runs = timeline["cycles"].groupby(opens.cumsum())
    slices = timeline[opens].assign(
        track=track[opens], cycles=runs.sum().to_numpy(), steps=runs.size().to_numpy()
    )

    events = [_name("process", simd + 1, 0, f"SIMD {simd}") for simd in slices["simd"].unique()]
    row: Any
    for row in slices.drop_duplicates("track").itertuples():
        name = f"workgroup {row.workgroup} wave {row.wave}"
        events.append(_name("thread", row.simd + 1, row.track, name))
    for row in slices.itertuples():
        details = {"first": row.text, "pc": hex(row.pc), "instructions": row.steps}
        if not pd.isna(row.line):
            details["line"] = f"{row.file}:{row.line}"
        where = {"pid": row.simd + 1, "tid": row.track}
        when = {"ts": row.start / NANOSECONDS, "dur": row.cycles / NANOSECONDS}
        events.append({"ph": "X", "name": row.cause, **where, **when, "args": details})
    about = {"launch": title, "origin": "modelled", "time": "one nanosecond is one cycle"}
    trace = {"displayTimeUnit": "ns", "metadata": about, "traceEvents": events}
    data = json.dumps(trace, separators=(",", ":")).encode()
    return gzip.compress(data, compresslevel=3, mtime=0) if compress else data


def _name(kind: str, process: int, thread: int, name: str) -> dict[str, Any]:
    where = {"pid": int(process), "tid": int(thread)}
    # Perfetto puts the id after the name, where it would read as part of the wave's number.
    return {"ph": "M", "name": f"{kind}_name", **where, "args": {"name": f"{name}, track"}}
