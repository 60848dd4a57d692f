"""Joins measurements with the emulator's counts and the model's times."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from workbench.api.launch import Launch
from workbench.experiments.measurements.ck_results import holds_results, read_ck_results
from workbench.experiments.measurements.rocprof import read_rocprof
from workbench.fmha.dispatcher import PIPELINES
from workbench.fmha.runs import Run, run
from workbench.model.devices import Device, device_for, find_device
from workbench.support.errors import NotCollected, Unsupported, WorkbenchError
from workbench.toolchain.names import is_name_of, spellings

File = str | os.PathLike[str]
MOST_LISTED = 8


class Row(NamedTuple):
    subject: str
    quantity: str
    samples: int
    measured: float | None
    ours: float | None = None
    origin: str | None = None
    note: str = ""


def compare_measured(
    files: File | Sequence[File],
    ours: Launch | Run | None = None,
    *,
    device: str | None = None,
    kernel: str | None = None,
    pipeline: str | None = None,
) -> pd.DataFrame:
    """Each measured quantity beside ours, with `error` = ours / measured - 1.

    rocprofv3's files are compared with the launch `ours`; `kernel` is part of the profiled
    kernel's name, where that is another kernel. A log of CK's result lines needs only `device`:
    each line's problem is run, with `pipeline` if given.
    """
    sources = [files] if isinstance(files, (str, os.PathLike)) else list(files)
    logs = [source for source in sources if holds_results(source)]
    profiles = [source for source in sources if source not in logs]
    if not logs or profiles:
        profile = read_rocprof(*profiles)
        launch = ours.launch if isinstance(ours, Run) else ours
        if not isinstance(launch, Launch):
            raise WorkbenchError("to compare a profile, give the launch or the flags that it shows")
        gpu = device_for(launch.request.code.target, device)
        rows = list(_against_profile(profile, launch, gpu, kernel))
    elif ours is not None:
        raise WorkbenchError("CK's result lines name their own problems; give no launch or flags")
    elif device is None:
        raise WorkbenchError("CK's result lines do not name their GPU; give it, as device='MI355X'")
    else:
        gpu, rows = find_device(device), []
    rows += [row for log in logs for row in _against_results(read_ck_results(log), gpu, pipeline)]

    table = pd.DataFrame(rows, columns=Row._fields).astype({"measured": float, "ours": float})
    error = (table["ours"] / table["measured"] - 1).mask(table["ours"] == table["measured"], 0.0)
    table.insert(5, "error", error)
    table.insert(7, "device", gpu.name)
    if gpu.caveat:
        timed = table["origin"] == "modelled"
        table.loc[timed, "note"] = (table.loc[timed, "note"] + f"; {gpu.caveat}").str.lstrip("; ")
    return table


def _against_profile(
    profile: pd.DataFrame, launch: Launch, device: Device, kernel: str | None
) -> Iterator[Row]:
    request, counters = launch.request, launch.counters
    dispatches = _dispatches(profile, launch, kernel)
    name = dispatches["kernel"].iloc[0]
    subject = spellings(name).instance
    other = [] if is_name_of(name, request.kernel.name) else ["ours is a different kernel"]
    counted = set(dispatches.loc[dispatches["quantity"] != "seconds", "file"])
    # Collecting counters slows a kernel, so a plain trace's times are the better ones.
    is_disturbed = (dispatches["quantity"] == "seconds") & dispatches["file"].isin(counted)
    has_trace = bool(set(dispatches["file"]) - counted)
    dispatches = dispatches[~is_disturbed] if has_trace else dispatches

    for quantity, values in dispatches.groupby("quantity", sort=False)["value"]:
        value: float | None = None
        origin, notes = None, list(other)
        if quantity == "seconds":
            notes += [] if has_trace else ["timed while collecting counters"]
            try:
                value, origin = launch.modelled_seconds(device.name), "modelled"
            except NotCollected:
                notes.append("the launch has no timing")
        elif len(launch.workgroups) < math.prod(request.grid):
            notes.append("the launch was sampled, so it has no exact count")
        elif str(quantity).upper() in counters:
            value, origin = counters[str(quantity).upper()], "emulated"
        else:
            notes.append("the emulator does not count this")
        yield Row(
            subject, str(quantity), len(values), values.median(), value, origin, "; ".join(notes)
        )


def _dispatches(profile: pd.DataFrame, launch: Launch, kernel: str | None) -> pd.DataFrame:
    """The rows of one kernel at one grid size."""
    request, names = launch.request, list(profile["kernel"].unique())
    wanted = kernel or request.kernel.name
    matches = [name for name in names if is_name_of(name, wanted) or is_name_of(wanted, name)]
    matches = matches or [name for name in names if kernel and kernel in name]
    if len(matches) != 1:
        listed = "; ".join(name[:100] for name in (matches or names)[:MOST_LISTED])
        count = f"{len(matches)} kernels" if matches else "no kernel"
        raise WorkbenchError(f"the profile has {count} named {wanted}; choose one of: {listed}")
    rows: pd.DataFrame = profile[profile["kernel"] == matches[0]]

    block = math.prod(request.block)
    size = (math.prod(request.grid) * block, block)
    shapes = rows[["grid_lanes", "block_lanes"]]
    fits: pd.Series[bool] = (shapes == list(size)).fillna(True).all(axis="columns")
    present = list(shapes.drop_duplicates().itertuples(index=False, name=None))
    if fits.any():
        return rows[fits]
    if len(present) == 1 and not is_name_of(matches[0], request.kernel.name):
        return rows  # another kernel may tile the same problem in another way
    sizes = ", ".join(f"{lanes} in workgroups of {group}" for lanes, group in present[:MOST_LISTED])
    raise WorkbenchError(
        f"the launch has {size[0]} lanes in workgroups of {block}, but the profile has {sizes}"
    )


def _against_results(results: pd.DataFrame, device: Device, pipeline: str | None) -> Iterator[Row]:
    for _, lines in results.groupby(
        ["flags", "kernel", "origin", "note"], sort=False, dropna=False
    ):
        first = lines.iloc[0]
        row = Row(first["flags"], "seconds", len(lines), lines["ms"].median() / 1e3)
        if first["origin"] != "measured":
            yield row._replace(samples=0, measured=None, note="the line holds no measured time")
        elif first["note"]:
            yield row._replace(note=first["note"])
        elif (lines["valid"] == "n").any():
            yield row._replace(note="the measured run failed its own check")
        else:
            yield row._replace(**_model(first["flags"], str(first["kernel"]), device, pipeline))


def _model(flags: str, kernel: str, device: Device, pipeline: str | None) -> dict[str, Any]:
    named = max((name for name in PIPELINES if f"_{name}_v" in kernel), key=len, default=None)
    options: dict[str, Any] = {"backend": "emulator", "check": False, "sample": "auto"}
    try:
        result = run(f"{flags} -v=0", device.target.name, pipeline or named, **options)
    except Unsupported as error:
        return {"note": str(error)}
    if result.launch is None or not result.valid:
        return {"note": "our kernel gave no valid output"}
    note = (
        ""
        if result.variant.name == kernel
        else f"ours is a different kernel ({result.variant.pipeline})"
    )
    return {"ours": result.launch.modelled_seconds(device.name), "origin": "modelled", "note": note}
