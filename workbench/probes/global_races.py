"""Words for a race in global memory: which bytes, and the fence that is missing."""

from typing import Any, NamedTuple

import numpy as np

from workbench.emulator.recording import Recording
from workbench.emulator.sampling import position_of
from workbench.emulator.waits import wait_text
from workbench.probes.places import cite_instruction
from workbench.probes.unwritten import element_at


class Fences(NamedTuple):
    write_back: str
    invalidate: str
    coherent: str  # the modifier that gives an access the device's scope
    store_queue: str


# From the code sequences of each memory model in LLVM's AMDGPU usage guide.
FENCES = {
    "sc_bits": Fences("buffer_wbl2 sc1", "buffer_inv sc1", "sc1", "load"),
    "scopes": Fences(
        "global_wb scope:SCOPE_DEV", "global_inv scope:SCOPE_DEV", "scope:SCOPE_DEV", "store"
    ),
}
# For each of the core's hazards, what narrows the pattern down, and the advice.
CAUSES = {
    "global_no_barrier": (
        "between waves",
        "No barrier separates {earlier} from {later} in another wave, and both use {element}. "
        "Place a barrier between them, or give each wave its own bytes.",
    ),
    "global_unwaited": (
        "across a barrier",
        "{earlier} is still storing {element} when {later} in another wave uses it. "
        "Put `{wait}` before the barrier or flag between them.",
    ),
    "global_unordered": (
        "between workgroups",
        "Nothing orders {earlier} in workgroup {other} and {later} in workgroup {own}, and both "
        "use {element}. Give each its own bytes, use an atomic, or pass a flag between them with "
        "a release and an acquire of device scope (`{coherent}` on the flag's store and load).",
    ),
    "global_narrow": (
        "with too narrow a scope",
        "{earlier} in workgroup {other} and {later} in workgroup {own} both use {element}, but "
        "not both with device scope, so one may never see the other. Give both `{coherent}`.",
    ),
    "global_unreleased": (
        "with no release",
        "{earlier} in workgroup {other} stores {element}, which may still be in flight or in that "
        "die's L2 when its flag reaches {later} in workgroup {own}. Put a release of device scope "
        "before the flag's store: `{write_back}`, then `{wait}`.",
    ),
    "global_unacquired": (
        "with no acquire",
        "{later} in workgroup {own} may find an old {element} in its caches, although {earlier} "
        "in workgroup {other} stored and released it. Put an acquire of device scope after the "
        "flag's load: wait for that load, then `{invalidate}`.",
    ),
}
VERBS = {"copy_to_lds": "read", "copy_from_lds": "write"}


def columns(recording: Recording, finding: dict[str, Any]) -> dict[str, Any]:
    """The columns in which such a finding differs from one in LDS."""
    target, grid = recording.program.target, recording.dispatch.grid
    instructions = finding["first"][0], finding["second"][0]
    earlier, later = (cite_instruction(recording, index) for index in instructions)
    accesses = recording.program.table["access"].iloc[list(instructions)]
    fences = FENCES[target.isa.memory_model]
    lowest = np.array([finding["low"]], np.uint64)
    start = int(recording.memory.split(lowest)[1][0])
    cause, advice = CAUSES[finding["hazard"]]
    return {
        "kind": "global_race",
        "pattern": f"{'/'.join(VERBS.get(access, access) for access in accesses)} {cause}",
        "start": start,
        "end": start + finding["high"] - finding["low"],
        "advice": advice.format(
            earlier=earlier,
            later=later,
            element=element_at(recording, finding["low"]),
            other=position_of(int(recording.workgroups[finding["first_position"]]), grid),
            own=position_of(finding["workgroup"], grid),
            wait=wait_text(target, fences.store_queue, 0),
            **fences._asdict(),
        ),
    }
