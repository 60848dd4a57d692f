"""How much of their memory traffic the compute units of one die share through its L2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.model.workload import Workload

# The units of a die are traced until either limit is passed; the rest are taken to share nothing.
TRACED_INSTRUCTIONS = 6_000_000
TRACED_WORKGROUPS = 160


class Sharing(NamedTuple):
    """`miss_share` is, for each instruction, one over the units that want the lines it misses."""

    miss_share: NDArray[np.float64]
    units_per_line: float


def measure_sharing(
    workload: Workload, instructions: int, units: int, dies: int, resident: int
) -> Sharing:
    """Compare the lines of the workgroups that one die holds together in the middle of the run."""
    at_once = units * resident
    first = workload.count // at_once // 2 * at_once
    last = min(first + at_once, workload.count)
    lines_by_unit, toucher_by_unit = [], []
    traced: list[int] = []
    for unit in range(first, min(first + units, last), dies):
        together = range(unit, last, units)
        waves = [wave for workgroup in together for wave in workload.trace(workgroup)]
        lines, first_use = np.unique(np.concatenate([w.lines for w in waves]), return_index=True)
        touchers = np.concatenate([np.repeat(w.instruction, w.line_count) for w in waves])
        lines_by_unit.append(lines)
        toucher_by_unit.append(touchers[first_use])
        traced += map(workload.size, together)
        if sum(traced) > TRACED_INSTRUCTIONS or len(traced) > TRACED_WORKGROUPS:
            break

    lines, touchers = np.concatenate(lines_by_unit), np.concatenate(toucher_by_unit)
    if not len(lines):
        return Sharing(np.ones(instructions), 1.0)
    distinct, which, wanted_by = np.unique(lines, return_inverse=True, return_counts=True)
    shares = np.bincount(touchers, 1 / wanted_by[which], instructions)
    misses = np.bincount(touchers, minlength=instructions)
    overall = len(distinct) / len(lines)
    return Sharing(np.where(misses > 0, shares / np.maximum(misses, 1), overall), 1 / overall)
