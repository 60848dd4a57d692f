"""Chooses workgroups that represent a grid."""

import math

import numpy as np
from numpy.typing import NDArray

Extent = tuple[int, int, int]


def flat_index(position: Extent, grid: Extent) -> int:
    return position[0] + grid[0] * (position[1] + grid[1] * position[2])


def position_of(index: int, grid: Extent) -> Extent:
    return index % grid[0], index // grid[0] % grid[1], index // (grid[0] * grid[1])


def choose_workgroups(grid: Extent, count: int | tuple[Extent, ...] | None) -> NDArray[np.uint64]:
    """Flat indices, in order: the first, the last, and others spread evenly along every axis."""
    if isinstance(count, tuple):  # The caller has chosen.
        return np.array(sorted(flat_index(place, grid) for place in count), dtype=np.uint64)
    total = math.prod(grid)
    if count is None or count >= total:
        return np.arange(total, dtype=np.uint64)
    random = np.random.default_rng(0)
    axes = [np.rint(np.linspace(0, length - 1, count)).astype(np.int64) for length in grid]
    for axis in axes[1:]:
        random.shuffle(axis[1:-1])
    chosen = {flat_index((int(x), int(y), int(z)), grid) for x, y, z in zip(*axes, strict=True)}
    while len(chosen) < count:
        chosen.update(random.integers(total, size=count - len(chosen)).tolist())
    return np.array(sorted(chosen), dtype=np.uint64)
