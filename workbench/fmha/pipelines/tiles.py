"""Tile shapes, in the vocabulary of Composable Kernel."""

from dataclasses import dataclass

ELEMENT_BYTES = 2
PIECE_BYTES = 16  # What a lane loads or stores at once.
# (QK head size, V head size). A problem takes the first that holds it, padded with zeros.
HEAD_SIZES = ((32, 32), (64, 64), (128, 128), (192, 128), (256, 256))


@dataclass(frozen=True)
class Tile:
    """A workgroup's tile. Its waves split the query rows."""

    m0: int  # Query rows.
    n0: int  # Keys an iteration.
    k0: int  # Depth of QK that LDS holds at once.
    n1: int  # V head size.
    k1: int  # Keys of PV that LDS holds at once.
    d: int  # QK head size.
    waves: int = 0  # A user's description says neither this nor the next.
    mma: tuple[int, int, int] = (0, 0, 0)  # Rows, columns and depth of the matrix op.
    longest_query: int | None = None  # A decode tile is chosen for no longer sequences.

    def __str__(self) -> str:
        return "x".join(map(str, (self.m0, self.n0, self.k0, self.n1, self.k1, self.d)))

    @property
    def q_bytes(self) -> int:
        return self.m0 * self.d * ELEMENT_BYTES

    @property
    def k_bytes(self) -> int:
        return self.n0 * self.d * ELEMENT_BYTES

    @property
    def v_bytes(self) -> int:
        return self.n0 * self.n1 * ELEMENT_BYTES


def head_sizes(d: int, d_v: int) -> tuple[int, int] | None:
    return next((sizes for sizes in HEAD_SIZES if d <= sizes[0] and d_v <= sizes[1]), None)
