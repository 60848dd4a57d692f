"""Which compute unit gets which workgroups.

Workgroup i goes to die i mod 8. A die fills its units breadth first, and from then on gives each
workgroup to the first place that falls free.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from workbench.model.workload import Indices


def critical_queues(
    sizes: NDArray[np.float64], units: int, dies: int, resident: int
) -> list[Indices]:
    """The workgroups, in order, of the unit with the most work and of the one that ends last.

    While workgroups wait every unit is full, so a workgroup's time follows its size.
    """
    if sizes.min() == sizes.max():
        return [np.arange(0, len(sizes), units)]
    unit_of, ends = np.zeros(len(sizes), np.int64), np.zeros(len(sizes))
    for die in range(min(dies, len(sizes))):
        local, ends[die::dies] = _fill_die(sizes[die::dies].tolist(), units // dies, resident)
        unit_of[die::dies] = np.array(local) * dies + die
    critical = {int(np.bincount(unit_of, sizes).argmax()), int(unit_of[ends.argmax()])}
    return [np.flatnonzero(unit_of == unit) for unit in sorted(critical)]


def _fill_die(sizes: list[float], units: int, resident: int) -> tuple[list[int], list[float]]:
    places = [(0.0, place) for place in range(units * resident)]
    unit_of, ends = [], []
    for size in sizes:
        free, place = places[0]
        heapq.heapreplace(places, (free + size, place))
        unit_of.append(place % units)
        ends.append(free + size)
    return unit_of, ends


def shorten(queue: Indices, sizes: NDArray[np.float64], length: int, resident: int) -> Indices:
    """About `length` of the queue, in order, with its mix of sizes and its last partial round."""
    length += (len(queue) - length) % resident
    if length >= len(queue):
        return queue
    by_size = np.argsort(sizes[queue], kind="stable")
    ranks = ((np.arange(length) + 0.5) * len(queue) / length).astype(int)
    kept: Indices = queue.take(np.sort(by_size[ranks]))
    return kept
