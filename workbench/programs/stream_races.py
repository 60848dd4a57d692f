"""Finds launches on different streams that touch the same bytes with nothing to order them."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.emulator.address_space import Region
from workbench.emulator.recording import Recording
from workbench.probes.findings import COLUMNS
from workbench.probes.origins import element_labels
from workbench.probes.places import cite_instruction, describe_instruction

MOST_UNFINISHED = 32

# For each stream, how many of its operations are known to be over.
VectorClock = Mapping["Queue", int]


@dataclass(eq=False)
class Queue:
    """A stream's place in the order. A blocking one and the legacy one wait for each other."""

    is_blocking: bool = True
    is_gone: bool = False  # Its work is over, and clocks forget it.
    clock: VectorClock = field(default_factory=dict)


class Order(NamedTuple):
    """A launch is operation `after[stream]` of its stream. `awaited` is what the host has seen."""

    stream: Queue
    after: VectorClock
    awaited: VectorClock

    def is_before(self, clock: VectorClock) -> bool:
        return self.stream.is_gone or self.after[self.stream] <= clock.get(self.stream, 0)


class _Launched(NamedTuple):
    number: int
    order: Order
    recording: Recording
    regions: list[Region]  # Held, so that no later allocation gets their host addresses.


class StreamRaces:
    def __init__(self) -> None:
        self._unfinished: deque[_Launched] = deque(maxlen=MOST_UNFINISHED)

    def check(
        self, number: int, order: Order, recording: Recording, regions: list[Region]
    ) -> list[dict[str, Any]]:
        """Findings between this launch and earlier ones that a GPU may still be running."""
        later = _Launched(number, order, recording, regions)
        running = [one for one in self._unfinished if not one.order.is_before(order.awaited)]
        self._unfinished.clear()
        self._unfinished.extend([*running, later])
        unordered = (one for one in running if not one.order.is_before(order.after))
        return [finding for earlier in unordered for finding in _findings(earlier, later)]


def _findings(earlier: _Launched, later: _Launched) -> Iterator[dict[str, Any]]:
    first, second = _overlapping(earlier.recording.footprint, later.recording.footprint)
    conflicts = (first["writes"] | second["writes"]).astype(bool)
    are_atomic = (first["coherent"] & second["coherent"]).astype(bool)
    if (conflicts & are_atomic).any():  # They may order each other, by a flag.
        return
    first, second = first[conflicts], second[conflicts]
    starts = np.maximum(first["host"], second["host"])
    ends = np.minimum(first["host"] + first["bytes"], second["host"] + second["bytes"])
    pairs = first["instruction"].astype(np.int64) << 32 | second["instruction"]
    for pair in np.unique(pairs):
        at = np.flatnonzero(pairs == pair)
        low, high = int(starts[at[0]]), int(ends[at[-1]])
        region = next(one for one in later.regions if 0 <= low - one.host < one.size)
        (element,) = element_labels(region, region.locate(np.array([low - region.host]))[0])
        one, other = first[at[0]], second[at[0]]
        before = earlier.recording, int(one["instruction"])
        after = later.recording, int(other["instruction"])
        verbs = "/".join("write" if touch["writes"] else "read" for touch in (one, other))
        yield {
            **dict.fromkeys(COLUMNS),
            "kind": "global_race",
            "pattern": f"{verbs} between streams",
            **describe_instruction(*before, "first_"),
            **describe_instruction(*after, "second_"),
            **{"waves": (), "workgroup": (), "count": 1},
            "bytes": int((ends[at] - starts[at]).sum()),
            "start": low - region.host,
            "end": high - region.host,
            "advice": (
                f"{cite_instruction(*before)} in launch {earlier.number} and "
                f"{cite_instruction(*after)} both use {element}, on streams that nothing orders. "
                "Record an event after the first launch, and make the second one's stream wait."
            ),
        }


def _overlapping(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each pair of stretches that share a byte. Both lists are sorted, and neither overlaps."""
    firsts = np.searchsorted(b["host"] + b["bytes"], a["host"], side="right")
    counts = np.searchsorted(b["host"], a["host"] + a["bytes"]) - firsts
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(a, counts), b[np.repeat(firsts, counts) + within]
