"""The wording of findings about values that nothing wrote, and registers that a wave lacks."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.emulator import written
from workbench.emulator.address_space import Region
from workbench.emulator.operands import FIRST_ACCUMULATOR, REGISTER_FILE, register_name
from workbench.emulator.recording import Recording
from workbench.probes.counts import waves_per_workgroup
from workbench.probes.origins import origin_columns
from workbench.probes.places import cite_instruction
from workbench.targets import Feature

KINDS = {
    "memory_unwritten": "global_uninitialized",
    "register_stored": "register_uninitialized",
    "register_address": "register_uninitialized",
    "register_branch": "register_uninitialized",
    "register_unallocated": "register_out_of_bounds",
    "range_overflow": "range_overflow",
}
REGISTER_USES = {
    "register_stored": ("store", "stores a value made from it"),
    "register_address": ("address", "takes its address from it"),
    "register_branch": ("branch", "goes by it"),
}


def columns(recording: Recording, finding: dict[str, Any]) -> dict[str, Any]:
    """`start` and `end` count bytes from the start of the first buffer."""
    pattern, advice = _explain(recording, finding)
    row: dict[str, Any] = {"kind": KINDS[finding["hazard"]], "pattern": pattern, "advice": advice}
    if region := _region_at(recording, finding["low"]):
        end = min(finding["high"] - region.address, region.size)
        row |= {"start": finding["low"] - region.address, "end": end}
    return row


def is_mask(recording: Recording, finding: dict[str, Any]) -> bool:
    """A range that cuts off only the gaps of a strided view does what it is meant to."""
    region = finding["hazard"] == "range_overflow" and _region_at(recording, finding["low"])
    if not region:
        return False
    ends = np.array([finding["low"], finding["high"] - 1]) - region.address
    return bool((region.locate(ends)[0] < 0).all())


def _region_at(recording: Recording, address: int) -> Region | None:
    return next((one for one in recording.memory.regions if one.holds(address)), None)


def _explain(recording: Recording, finding: dict[str, Any]) -> tuple[str, str]:
    """What happened, in a few words, and what to do about it."""
    first, second = finding["first"][0], finding["second"][0]
    earlier, later = cite_instruction(recording, first), cite_instruction(recording, second)
    match finding["hazard"]:
        case "memory_unwritten":
            return _explain_memory(recording, finding["low"], first, second)
        case "register_unallocated":
            return _explain_allocation(recording, finding["register"], earlier)
        case "range_overflow":
            return "load", (
                f"{earlier} gives 0 for {element_at(recording, finding['low'])}, which is inside "
                "the array but past the descriptor's range. The range looks like a size that did "
                "not fit in 32 bits. Move the descriptor's base to the tile, in 64 bits."
            )
    use, effect = REGISTER_USES[finding["hazard"]]
    name = register_name(finding["register"], recording.program.target)
    return f"read/{use}", (
        f"{earlier} reads {name} before anything has written it, and "
        f"{'it' if first == second else later} {effect}. Set {name} first, in every lane that "
        "uses it: on a GPU it holds whatever an earlier wave left."
    )


def element_at(recording: Recording, address: int) -> str:
    elements = origin_columns(recording.memory, np.array([address], np.uint64))["element"]
    return str(elements[0] or f"address {address:#x}")


def unwritten_element(recording: Recording, address: int) -> str:
    """Names it, and says why it counts as unwritten."""
    region = _region_at(recording, address)
    marks = written.marks_of(region.bytes) if region and recording.memory.is_frozen else None
    is_derived = region and marks and marks.states[address - region.address] & written.DERIVED
    why = "was filled from unwritten memory" if is_derived else "nothing has written"
    # With no copy from before the launch, the two cannot be told apart.
    return f"{element_at(recording, address)}, which {why if marks else 'is still unwritten'}"


def _explain_memory(recording: Recording, address: int, first: int, second: int) -> tuple[str, str]:
    def verb(index: int) -> str:
        definition = recording.program.decoded[index].definition
        return "atomic" if definition and definition.access == "atomic" else ""

    earlier, element = cite_instruction(recording, first), unwritten_element(recording, address)
    if first == second:
        return "atomic", (
            f"{earlier} accumulates into {element}. Set the buffer before the launch: allocate it "
            "with zeros, not with empty."
        )
    return f"{verb(first) or 'read'}/{verb(second) or 'store'}", (
        f"{earlier} reads {element}, and {cite_instruction(recording, second)} stores a value made "
        "from it. Write those bytes first, or select the value away: 0 times NaN is NaN."
    )


def unallocated_registers(recording: Recording) -> Iterator[dict[str, Any]]:
    """As the core's findings: for VGPRs and for AGPRs, the first use of the highest one."""
    split = FIRST_ACCUMULATOR if _has_accumulators(recording) else REGISTER_FILE
    highest = [(0, 0), (0, 0)]  # for each file: how many it needs, and the instruction
    for index in np.flatnonzero(recording.counts).tolist():
        decoded = recording.program.decoded[index]
        for first, count in (*decoded.writes, *decoded.reads):
            file, register = divmod(first, split)
            if first < REGISTER_FILE and file < 2 and register + count > highest[file][0]:
                highest[file] = register + count, index
    for file, ((needed, index), given) in enumerate(
        zip(highest, _allocated(recording), strict=True)
    ):
        if needed > given:
            party = (index, 0, -1, 2 ** waves_per_workgroup(recording) - 1)
            yield {
                **{"hazard": "register_unallocated", "first": party, "second": party},
                **{"register": file * split + needed - 1, "size": 0, "low": 0, "high": 0},
                "count": int(recording.counts[index]),
                "workgroup": int(recording.workgroups[0]),
            }


def _has_accumulators(recording: Recording) -> bool:
    return recording.program.target.has(Feature.ACCUMULATOR_REGISTERS)


def _allocated(recording: Recording) -> tuple[int, int]:
    """The VGPRs and AGPRs of a wave. The AGPRs begin at ACCUM_OFFSET, in the descriptor's RSRC3.

    VGPRs may reach past that, as those of AMD's assembly kernels do.
    """
    kernel = recording.dispatch.kernel
    if not _has_accumulators(recording):
        return kernel.allocated_vgprs, 0
    (rsrc3,) = struct.unpack_from("<I", kernel.descriptor, 44)
    return kernel.allocated_vgprs, max(kernel.allocated_vgprs - 4 * ((rsrc3 & 0x3F) + 1), 0)


def _explain_allocation(recording: Recording, register: int, user: str) -> tuple[str, str]:
    name = register_name(register, recording.program.target)
    is_accumulator = name.startswith("a")
    file, count = "AGPR" if is_accumulator else "VGPR", _allocated(recording)[is_accumulator]
    return file, (
        f"{user} uses {name}, and the kernel's descriptor gives a wave {count} {file}s. The "
        "emulator has every register, but a GPU does not. List it among the inline assembly's "
        "clobbers, or raise .amdhsa_next_free_vgpr."
    )
