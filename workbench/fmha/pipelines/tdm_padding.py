"""The padding that gfx1250's tensor data mover (TDM) can leave in LDS as it writes a tile."""

from typing import NamedTuple

# A descriptor can say 8 to 1024 bytes, and 4 to 512. The tiles are read 16 bytes at a time, and
# these are the values that keep such a read whole and aligned.
INTERVALS = tuple(16 << doubling for doubling in range(7))
AMOUNTS = tuple(range(0, 513, 16))


class Padding(NamedTuple):
    """`amount` bytes after each `every` bytes."""

    amount: int
    every: int

    def __str__(self) -> str:
        return f"{self.amount} B per {self.every} B" if self.amount else "none"

    def padded(self, dense_bytes: int) -> int:
        return dense_bytes + dense_bytes // self.every * self.amount


UNPADDED = Padding(0, INTERVALS[0])
# The cheapest padding with no bank conflict, by the elements in a row. The search is
# workbench.studies.tdm.pad_search, and the study tdm-bring-up repeats it.
K_PADDING = {
    32: Padding(16, 256),
    128: Padding(16, 256),
    192: Padding(16, 128),
    256: Padding(16, 512),
}
V_PADDING = {128: Padding(32, 256), 256: Padding(32, 512)}
