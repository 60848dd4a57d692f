"""Traces each NaN that a kernel stores back to the instruction that made it."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
import pandas as pd

from workbench.emulator.decoder import Decoded
from workbench.emulator.operands import Kind, Operand, register_name
from workbench.emulator.recording import Recording
from workbench.emulator.records import WaveState
from workbench.emulator.sampling import position_of
from workbench.probes.findings import Party
from workbench.probes.origins import origin_columns
from workbench.probes.places import Workgroup, describe_instruction, workgroup_index
from workbench.probes.unwritten import element_at, unwritten_element
from workbench.targets import Feature, Target

COLUMNS = [
    *("workgroup", "wave", "lane", "step", "pc", "text", "file", "line", "cause"),
    *("store_pc", "store_text", "store_file", "store_line"),
]
FORMATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
BYTE_FORMATS = {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}
FNUZ_FORMATS = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}


def first_nan(recording: Recording, workgroup: Workgroup | None) -> pd.DataFrame:
    chosen = [workgroup_index(recording, workgroup)] if workgroup is not None else None
    rows: dict[int, dict[str, Any]] = {}
    for index in chosen or recording.workgroups.tolist():
        for finding in recording.stored_nans(index):
            maker, store = Party(*finding["first"]), Party(*finding["second"])
            if maker.instruction not in rows:
                stored = describe_instruction(recording, store.instruction, "store_")
                rows[maker.instruction] = _row(recording, index, maker, finding) | stored
        if rows:
            break
    table = pd.DataFrame(list(rows.values()), columns=COLUMNS)
    table = table.astype(dict.fromkeys(("lane", "step", "line", "store_line"), "Int64"))
    return table.sort_values(["step", "pc"], na_position="first", ignore_index=True)


def _row(
    recording: Recording, workgroup: int, maker: Party, finding: dict[str, Any]
) -> dict[str, Any]:
    row = describe_instruction(recording, maker.instruction)
    row |= {"workgroup": position_of(workgroup, recording.dispatch.grid), "wave": maker.wave}
    if maker.step < 0:
        return row | {"cause": _cause_in_memory(recording, maker, finding)}
    step, lane = divmod(maker.step, 64)
    executed = recording.trace(workgroup)[maker.wave].steps["instruction"]
    visit = int(np.count_nonzero(executed[:step] == maker.instruction))
    wave = recording.state(workgroup, [maker.instruction], visit).waves[maker.wave]
    decoded = recording.program.decoded[maker.instruction]
    known = wave.held and step < len(executed) and executed[step] == maker.instruction
    cause = _cause(recording, decoded, wave, lane) if known else "its operands are not known"
    return row | {"lane": lane, "step": step, "cause": cause}


def _cause_in_memory(recording: Recording, maker: Party, finding: dict[str, Any]) -> str:
    address, decoded = finding["low"], recording.program.decoded[maker.instruction]
    assert decoded.definition
    if finding["hazard"] == "memory_unwritten":
        return f"it reads {unwritten_element(recording, address)}"
    if finding["first"][0] != finding["second"][0] or decoded.definition.access != "atomic":
        return f"it reads LDS byte {address}, which nothing has written"
    region = next(one for one in recording.memory.regions if one.holds(address))
    start, dtype = address - region.address, FORMATS[decoded.mnemonic.rpartition("_")[2]]
    before = np.isnan(region.bytes[start : start + decoded.definition.lane_bytes].view(dtype))
    element = element_at(recording, address + int(before.argmax()) * np.dtype(dtype).itemsize)
    if before.any():
        return f"{element} holds a NaN already"
    return f"it leaves a NaN in {element}: its operand was loaded as one, or infinities cancel"


def _cause(recording: Recording, decoded: Decoded, wave: WaveState, lane: int) -> str:
    """Names an operand that was a NaN already, or else gives the operands' values."""
    assert decoded.definition
    target = recording.program.target
    is_matrix = decoded.definition.pipe == "matrix"
    lanes = slice(target.wave_size) if is_matrix else slice(lane, lane + 1)
    shown, infinite = [], []
    for operand, dtype in _float_sources(decoded, target):
        values, tags = _values(operand, dtype, wave, lanes)
        assert operand.span
        name = register_name(operand.span[0], target)
        if np.isnan(values).any():
            element = _element(recording, tags[np.isnan(values)])
            return f"{name} holds a NaN already" + (f", loaded from {element}" if element else "")
        if np.isinf(values).any():
            infinite.append(_element(recording, tags[np.isinf(values)]) or name)
        shown.append(f"{name} = {', '.join(f'{value:g}' for value in values)}")
    if is_matrix:
        return f"{' and '.join(infinite) or 'a product'} is infinite"
    return "; ".join(shown)


def _float_sources(decoded: Decoded, target: Target) -> Iterator[tuple[Operand, Any]]:
    assert decoded.definition
    formats = FORMATS | (FNUZ_FORMATS if target.has(Feature.FNUZ_FP8) else BYTE_FORMATS)
    sources = decoded.fields["src"]
    if decoded.definition.pipe == "matrix":
        names = decoded.mnemonic.split("_")[4:]
        if decoded.definition.syntax == "matrix_formats":
            names = [{0: "fp8", 1: "bf8"}.get(code, "") for code in decoded.fields["format"]]
        typed = [(sources[0], names[0]), (sources[1], names[-1]), (sources[2], "f32")]
    else:
        inputs = [slot for slot in decoded.definition.slots if not slot.output]
        typed = [(sources[slot.position], slot.type.removeprefix("pk_")) for slot in inputs]
    for operand, name in typed:
        name = {1: "f16", 2: "bf16"}.get(operand.widen, name)
        if name in formats and operand.kind in (Kind.VECTOR, Kind.SCALAR):
            yield operand, formats[name]


def _values(operand: Operand, dtype: Any, wave: WaveState, lanes: slice) -> tuple[Any, Any]:
    """The operand's numbers in those lanes, and the tag of each."""
    registers = slice(operand.register, operand.register + operand.dwords)
    if operand.kind == Kind.SCALAR:
        dwords, tags = wave.sgpr[registers], np.zeros(4 * operand.dwords, np.uint64)
    else:
        dwords = wave.vgpr[registers, lanes].T.ravel()
        tags = wave.tags[registers, lanes].transpose(1, 0, 2).ravel()
    size = np.dtype(dtype).itemsize
    is_half = size == 2 and len(dwords) == 1 and not operand.packed
    part = slice(operand.shift // 16, operand.shift // 16 + 1) if is_half else slice(None)
    with np.errstate(invalid="ignore"):
        return dwords.view(dtype).astype(np.float64)[part], tags[::size][part]


def _element(recording: Recording, tags: Any) -> str | None:
    elements = origin_columns(recording.memory, tags)["element"]
    return next((element for element in elements if element), None)
