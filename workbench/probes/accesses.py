"""Single accesses in detail: an LDS instruction's lanes by bank, and tensor copies' descriptors."""

import numpy as np
import pandas as pd

from workbench.backends.validation import whole_number
from workbench.emulator.recording import Recording
from workbench.probes.origins import origin_columns
from workbench.probes.places import cite_instruction, describe_instruction, stops_at
from workbench.support.errors import WorkbenchError

DESCRIPTOR_COLUMNS = [
    *("wave", "pc", "text", "file", "line", "region", "element", "lds_address", "element_bytes"),
    *("tile", "tensor", "stride", "pad_interval", "pad_bytes", "iterations", "gathered_rows"),
    "active",
]


def bank_table(
    recording: Recording, pc: int, workgroup: int, iteration: int, wave: int
) -> pd.DataFrame:
    """One row for each dword of each lane. `ways` is how many dwords meet on its bank."""
    (index,) = stops_at(recording, whole_number("pc", pc, 0))
    decoded = recording.program.decoded[index]
    definition = decoded.definition
    if not definition or definition.pipe != "lds" or definition.access == "none":
        raise WorkbenchError(f"{cite_instruction(recording, index)} does not access LDS by lane")
    accesses = pd.DataFrame(recording.lane_addresses(workgroup, index)).astype(np.int64)
    accesses = accesses[accesses["wave"] == wave]
    steps = accesses["step"].unique()
    if whole_number("iteration", iteration, 0) >= len(steps):
        raise WorkbenchError(
            f"wave {wave} runs {cite_instruction(recording, index)} {len(steps)} times, "
            f"so there is no iteration {iteration} (the first is 0)"
        )
    dwords = pd.DataFrame({"dword": range(-(-definition.lane_bytes // 4))})
    table = accesses[accesses["step"] == steps[iteration]].merge(dwords, how="cross")
    phases = decoded.fields["phases"]
    phase_of = {lane: n for n, mask in enumerate(phases) for lane in range(64) if mask >> lane & 1}
    table["phase"] = table["piece"] * len(phases) + table["lane"].map(phase_of)
    table["address"] += 4 * table["dword"]
    table["bank"] = table["address"] // 4 % decoded.fields["banks"]
    table["ways"] = (
        (table["address"] // 4).groupby([table["phase"], table["bank"]]).transform("nunique")
    )
    return pd.DataFrame(table, columns=["lane", "phase", "address", "bank", "ways"])


def descriptor_table(recording: Recording, workgroup: int) -> pd.DataFrame:
    """Lengths and strides count elements, innermost first; `element` is the tile's first."""
    rows = []
    for index, wave, box in recording.descriptors(workgroup):
        rank = max((axis + 1 for axis, length in enumerate(box["tile"]) if length), default=1)
        origin = origin_columns(recording.memory, np.array([box["global_address"]], "u8"))
        rows.append(
            box
            | describe_instruction(recording, index)
            | {name: tuple(box[name][:rank]) for name in ("tile", "tensor", "stride")}
            | {"wave": wave, "region": origin["region"][0], "element": origin["element"][0]}
            | {"pad_interval": box["pad_interval"] if box["pad_bytes"] else 0}
            | {"gathered_rows": tuple(box["gathered_rows"])}
        )
    table = pd.DataFrame(rows, columns=DESCRIPTOR_COLUMNS).astype({"line": "Int64"})
    return table.sort_values("wave", kind="stable", ignore_index=True)
