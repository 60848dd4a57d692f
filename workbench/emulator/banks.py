"""Which lanes LDS serves together, and on how many banks. docs/probes.md gives the sources."""

from typing import NamedTuple


class BankRule(NamedTuple):
    """`phases` are lane masks. A misaligned access takes at least `misaligned_cycles`."""

    phases: tuple[int, ...]
    banks: int
    alignment: int = 1
    misaligned_cycles: int = 0


def _runs(length: int, wave_size: int = 64) -> tuple[int, ...]:
    return tuple((1 << length) - 1 << first for first in range(0, wave_size, length))


def _quads(*groups: tuple[int, ...]) -> tuple[int, ...]:
    """Groups of four-lane runs, by first lane, which repeat in the upper half of the wave."""
    return tuple(
        sum(0xF << first + half for first in group) for half in (0, 32) for group in groups
    )


EIGHTS = _quads((0, 20), (4, 16), (8, 28), (12, 24))
SIXTEENS = _quads((0, 12, 20, 24), (4, 8, 16, 28))
MISALIGNED_CYCLES = 64

# By the dwords that a lane moves.
GFX9_WRITES = {1: (_runs(32), 32), 2: (_runs(16), 32), 3: (_runs(8), 32), 4: (_runs(8), 32)}
GFX1250 = {dwords: (_runs(32 if dwords < 3 else 16, 32), 64) for dwords in (1, 2, 3, 4)}
READS = {
    "gfx942": {1: (_runs(32), 32), 2: (_runs(16), 32), 3: (EIGHTS, 32), 4: (EIGHTS, 32)},
    "gfx950": {1: (_runs(64), 64), 2: (_runs(32), 64), 3: (EIGHTS, 32), 4: (SIXTEENS, 64)},
    "gfx1250": GFX1250,
}
WRITES = {"gfx942": GFX9_WRITES, "gfx950": GFX9_WRITES, "gfx1250": GFX1250}


def bank_rule(target: str, access: str, lane_bytes: int) -> BankRule:
    dwords = -(-lane_bytes // 4)
    phases, banks = (READS if access == "read" else WRITES)[target][dwords]
    if target == "gfx1250" or dwords == 1:
        return BankRule(phases, banks)
    return BankRule(phases, banks, 8 if dwords == 2 else 16, MISALIGNED_CYCLES)


def bank_count(target: str) -> int:
    return max(banks for _, banks in READS[target].values())
