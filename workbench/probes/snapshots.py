"""LDS and registers of one workgroup, at a chosen place and visit."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from workbench.backends.validation import whole_number
from workbench.emulator.operands import REGISTER_FILE, Kind, parse_operand, register_name
from workbench.emulator.recording import Recording
from workbench.emulator.records import WRITER_WAVES, WaveState, WorkgroupState
from workbench.emulator.sampling import position_of
from workbench.emulator.syntax import Refusal
from workbench.probes.origins import COMPUTED, UNWRITTEN, origin_columns
from workbench.probes.places import (
    Place,
    Workgroup,
    barrier_instructions,
    describe_instruction,
    place_table,
    stops_at,
    workgroup_index,
)
from workbench.support.errors import WorkbenchError


def stop(recording: Recording, at: Place, workgroup: Workgroup, iteration: int) -> WorkgroupState:
    """Replays a workgroup until no wave can go on without passing the place that once more."""
    index = workgroup_index(recording, workgroup)
    state = recording.state(index, stops_at(recording, at), whole_number("iteration", iteration, 0))
    if not any(wave.held for wave in state.waves):
        position = position_of(index, recording.dispatch.grid)
        raise WorkbenchError(
            f"workgroup {position} comes to {at!r} {max(state.visits)} times, "
            f"so there is no iteration {iteration} (the first is 0)"
        )
    return state


def barrier_table(recording: Recording, workgroup: Workgroup) -> pd.DataFrame:
    """The barriers of the wave that passes most, in order."""
    barriers = barrier_instructions(recording)
    traces = recording.trace(workgroup_index(recording, workgroup))
    executed = [trace.steps["instruction"] for trace in traces]
    passed = max((steps[np.isin(steps, barriers)] for steps in executed), key=len)
    instructions = [recording.program.instructions[index] for index in passed.tolist()]
    table = place_table(recording.dispatch.code, instructions)
    return table.rename_axis("iteration").reset_index()


def lds_table(recording: Recording, state: WorkgroupState) -> pd.DataFrame:
    """One row for each byte of the allocation."""
    addresses = np.arange(len(state.lds))
    origins = origin_columns(recording.memory, state.tags)
    regions = origins["region"]
    regions[state.writers < 0] = UNWRITTEN
    for name, offset, size in recording.dispatch.code.lds_regions:
        named = regions[offset : offset + size]
        named[named == COMPUTED] = name
    table = pd.DataFrame({"address": addresses, "value": state.lds, **origins})
    table["bank"] = addresses // 4 % recording.program.target.lds_banks
    return table.assign(**_writer_columns(recording, state), in_flight=state.in_flight)


def _writer_columns(recording: Recording, state: WorkgroupState) -> dict[str, Any]:
    distinct, inverse = np.unique(state.writers, return_inverse=True)
    rows = [
        describe_instruction(recording, writer // WRITER_WAVES, "writer_")
        | {"writer_wave": writer % WRITER_WAVES}
        if writer >= 0
        else {}
        for writer in distinct.tolist()
    ]
    columns = [f"writer_{name}" for name in ("pc", "text", "file", "line", "wave")]
    writers = pd.DataFrame(rows, columns=columns, index=range(len(rows)))
    writers = writers.astype(dict.fromkeys(("writer_pc", "writer_line", "writer_wave"), "Int64"))
    return {name: writers[name].array.take(inverse) for name in columns}


def register_table(
    recording: Recording, state: WorkgroupState, at: Place, names: str | None, dtype: DTypeLike
) -> pd.DataFrame:
    """One row for each value of `dtype` in each lane of the waves that came to the place."""
    try:
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise WorkbenchError(f"{dtype!r} is not a dtype") from error
    if dtype.itemsize not in (1, 2, 4) or dtype.kind in "OSU":
        raise WorkbenchError(f"registers can be read as numbers of 1, 2 or 4 bytes, not {dtype}")
    tables = [
        _wave_registers(recording, wave, _chosen_registers(recording, wave, at, names), dtype)
        for wave in state.waves
        if wave.held
    ]
    held = [number for number, wave in enumerate(state.waves) if wave.held]
    return pd.concat(tables, keys=held, names=["wave"]).reset_index(level=0).reset_index(drop=True)


def _chosen_registers(
    recording: Recording, wave: WaveState, at: Place, names: str | None
) -> list[int]:
    """Those named, or else those of the probe point, or else all vector registers."""
    pc = recording.program.instructions[wave.instruction].pc
    points = recording.dispatch.code.probe_points
    labelled = [point.registers for point in points if (point.name, point.pc) == (at, pc)]
    texts = names.replace(",", " ").split() if names else [text for text in labelled if text]
    chosen: list[int] = []
    for text in texts:
        try:
            operand = parse_operand(text, "registers", 1)
        except Refusal:
            operand = None
        if operand is None or operand.span is None:
            raise WorkbenchError(f"{text!r} is not a register such as v4, a[0:15] or s2")
        first, count = operand.span
        limit = len(wave.vgpr) if operand.kind == Kind.VECTOR else len(wave.sgpr)
        if count < 1 or operand.register + count > limit:
            raise WorkbenchError(f"the kernel does not use the register {text}")
        chosen += range(first, first + count)
    return chosen or list(range(len(wave.vgpr)))


def _wave_registers(
    recording: Recording, wave: WaveState, registers: list[int], dtype: np.dtype[Any]
) -> pd.DataFrame:
    target = recording.program.target
    lanes, per_register = target.wave_size, 4 // dtype.itemsize
    values = np.empty((lanes, len(registers)), np.uint32)
    tags = np.zeros((lanes, len(registers), 4), np.uint64)
    for column, register in enumerate(registers):
        if register < REGISTER_FILE:
            values[:, column] = wave.vgpr[register, :lanes]
            tags[:, column] = wave.tags[register, :lanes]
        else:
            values[:, column] = wave.sgpr[register - REGISTER_FILE]
    lane, position = np.divmod(
        np.arange(values.size * per_register), values.shape[1] * per_register
    )
    names = np.array([register_name(register, target) for register in registers], object)
    numbers = values.reshape(-1).view(dtype)
    with np.errstate(invalid="ignore"):
        numbers = numbers if dtype.kind in "iub" else numbers.astype(np.float64)
    origins = origin_columns(recording.memory, tags.reshape(-1)[:: dtype.itemsize])
    return pd.DataFrame(
        {
            "lane": lane,
            "register": names[position // per_register],
            "position": position,
            "bits": values.reshape(-1).view(f"u{dtype.itemsize}"),
            "value": numbers,
            **origins,
            "active": np.array([bool(wave.exec >> index & 1) for index in range(lanes)])[lane],
        }
    )
