"""The checker's findings as a table, each with the wait or barrier that would fix it."""

from typing import Any, NamedTuple

import pandas as pd

from workbench.emulator.operands import register_name
from workbench.emulator.recording import Recording
from workbench.emulator.sampling import position_of
from workbench.emulator.waits import wait_text
from workbench.probes import global_races, unwritten
from workbench.probes.counts import waves_per_workgroup
from workbench.probes.places import cite_instruction, describe_instruction
from workbench.probes.wait_states import Hazard, hazards_in, padding

KINDS = {
    "no_barrier": "lds_race",
    "in_flight_at_barrier": "missing_wait",
    "in_flight_in_wave": "missing_wait",
    "register_pending": "missing_wait",
    "out_of_bounds": "lds_out_of_bounds",
    "uninitialized": "lds_uninitialized",
    "barrier_mismatch": "barrier_mismatch",
}
LDS_VERBS = {"copy_to_lds": "write", "copy_from_lds": "read"}
PARTY_COLUMNS = ("pc", "text", "file", "line", "wave", "step")
COLUMNS = [
    "kind",
    "pattern",
    *(f"{party}_{column}" for party in ("first", "second") for column in PARTY_COLUMNS),
    *("waves", "bytes", "start", "end", "count", "workgroup", "advice"),
]
OPTIONAL_INTEGERS = [
    *(f"{party}_{column}" for party in ("first", "second") for column in ("line", "step")),
    *("start", "end"),
]


class Party(NamedTuple):
    """An instruction, the wave and step of one occurrence, and a mask of all waves involved."""

    instruction: int
    wave: int
    step: int
    waves: int


def findings_table(recording: Recording, found: list[dict[str, Any]]) -> pd.DataFrame:
    found = [finding for finding in found if not unwritten.is_mask(recording, finding)]
    found += unwritten.unallocated_registers(recording)
    rows = [_row(recording, finding) for finding in found]
    hazards = hazards_in(recording.program, (recording.counts > 0).tolist())
    rows += [_wait_states_row(recording, hazard) for hazard in hazards]
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(OPTIONAL_INTEGERS, "Int64"))
    return table.sort_values(["first_pc", "second_pc", "kind"], ignore_index=True)


def _row(recording: Recording, finding: dict[str, Any]) -> dict[str, Any]:
    first, second = Party(*finding["first"]), Party(*finding["second"])
    row: dict[str, Any] = {}
    for prefix, party in (("first_", first), ("second_", second)):
        row |= describe_instruction(recording, party.instruction, prefix)
        row |= {f"{prefix}wave": party.wave, f"{prefix}step": _known(party.step)}
    involved = first.waves | second.waves
    row |= {
        "waves": tuple(wave for wave in range(32) if involved >> wave & 1),
        "bytes": finding["size"],
        "start": finding["low"] if finding["high"] else None,
        "end": finding["high"] or None,
        "count": finding["count"],
        "workgroup": position_of(finding["workgroup"], recording.dispatch.grid),
    }
    if finding["hazard"] in global_races.CAUSES:
        return row | global_races.columns(recording, finding)
    if finding["hazard"] in unwritten.KINDS:
        return row | unwritten.columns(recording, finding)
    pattern, advice = _explain(recording, finding, first, second)
    return row | {"kind": KINDS[finding["hazard"]], "pattern": pattern, "advice": advice}


def _wait_states_row(recording: Recording, hazard: Hazard) -> dict[str, Any]:
    """The rule holds for whichever wave runs the pair, so wave 0 stands for them all."""
    pair = {"first_": hazard.first, "second_": hazard.second}
    row: dict[str, Any] = {"kind": "wait_states", "pattern": hazard.pattern}
    for prefix, index in pair.items():
        row |= describe_instruction(recording, index, prefix) | {f"{prefix}wave": 0}
    earlier, later = (cite_instruction(recording, index) for index in pair.values())
    target = recording.program.target
    advice = (
        f"{later} uses {hazard.register} {hazard.found} wait states after {earlier}, and needs "
        f"{hazard.needed}. Put {padding(target, hazard.missing())} between them."
    )
    if hazard.is_mended:
        advice += (
            " The compiler left this hazard. The workbench has padded its own build, but a build "
            "made elsewhere with this compiler will have it. pad_hazards=True pads with no finding."
        )
    if target.isa.hazards.counts_only_vector and hazard.copies >= hazard.missing():
        advice += " LLVM counts the asynchronous copies between them, but AMD's guide does not."
    return row | {
        "waves": tuple(range(waves_per_workgroup(recording))),
        "bytes": 0,
        "count": int(recording.counts[list(pair.values())].min()),
        "workgroup": position_of(int(recording.workgroups[0]), recording.dispatch.grid),
        "advice": advice,
    }


def _known(value: int) -> int | None:
    return value if value >= 0 else None


def _explain(
    recording: Recording, finding: dict[str, Any], first: Party, second: Party
) -> tuple[str, str]:
    """What happened, in a few words, and what to do about it."""

    def verb(party: Party) -> str:
        definition = recording.program.decoded[party.instruction].definition
        access = definition.access if definition else "none"
        return LDS_VERBS.get(access, access)

    def wait() -> str:
        return f"`{wait_text(target, finding['queue'], max(finding['outstanding'], 0))}`"

    target = recording.program.target
    earlier = cite_instruction(recording, first.instruction)
    later = cite_instruction(recording, second.instruction)
    accesses = f"{verb(first)}/{verb(second)}"
    match finding["hazard"]:
        case "no_barrier" if first.instruction == second.instruction:
            return accesses, (
                f"Several waves write different values to the same bytes with {earlier}. Give "
                "each its own bytes, or order them with a wait and a barrier."
            )
        case "no_barrier":
            return accesses, (
                f"No barrier separates {earlier} from {later} in another wave. After the one that "
                "must come first, wait for it and then place a barrier."
            )
        case "in_flight_at_barrier":
            barrier = cite_instruction(recording, finding["barrier"])
            return f"{accesses} across a barrier", (
                f"{earlier} is still in flight at the barrier, and {later} then uses its bytes. "
                f"Put {wait()} before {barrier}."
            )
        case "in_flight_in_wave":
            return f"{accesses} in one wave", (
                f"{earlier} is still in flight when the same wave reaches {later}. "
                f"Put {wait()} before the latter."
            )
        case "register_pending":
            name = register_name(finding["register"], target)
            return "register in flight", (
                f"{name} is still being loaded by {earlier}. Put {wait()} before {later}."
            )
        case "out_of_bounds":
            return verb(first), _bounds_advice(recording, finding["high"], earlier)
        case "uninitialized":
            return "read/store", (
                f"{earlier} reads LDS that nothing has written, and {later} stores a value made "
                "from it. Write those bytes first, or select the value away: 0 times NaN is NaN."
            )
    return "end/barrier", (
        f"A wave ends ({earlier}) while others go on to {later}. Let every wave pass the same "
        "number of barriers."
    )


def _bounds_advice(recording: Recording, end: int, access: str) -> str:
    declared = recording.dispatch.lds_bytes
    allocated = recording.program.target.lds_allocation(declared)
    effect = (
        f"Past byte {allocated}, reads give 0 and writes vanish."
        if end > allocated
        else f"It works only because the allocation is rounded up to {allocated}."
    )
    return f"{access} reaches byte {end} of the {declared} bytes of LDS asked for. {effect}"
