"""Which lanes LDS serves together, and on how many banks. docs/probes.md gives the sources."""

from collections.abc import Mapping
from typing import NamedTuple


class BankRule(NamedTuple):
    """`phases` are lane masks. A misaligned access takes at least `misaligned_cycles`."""

    phases: tuple[int, ...]
    banks: int
    alignment: int = 1
    misaligned_cycles: int = 0


class Banks(NamedTuple):
    """The rules of reads and of all other accesses, by the dwords that a lane moves."""

    reads: Mapping[int, BankRule]
    writes: Mapping[int, BankRule]

    def rule(self, access: str, lane_bytes: int) -> BankRule:
        return (self.reads if access == "read" else self.writes)[-(-lane_bytes // 4)]


def runs(length: int, wave_size: int) -> tuple[int, ...]:
    """Groups of adjacent lanes."""
    return tuple((1 << length) - 1 << first for first in range(0, wave_size, length))


def quads(*groups: tuple[int, ...]) -> tuple[int, ...]:
    """Groups of four-lane runs, by first lane, which repeat in the upper half of the wave."""
    return tuple(
        sum(0xF << first + half for first in group) for half in (0, 32) for group in groups
    )
