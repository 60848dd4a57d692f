"""How much a pass means: which wrong outputs would have passed as well."""

import numpy as np

from workbench.fmha.problem import Problem
from workbench.fmha.reference.forward import Block

TILE_KEYS = 64
# A kernel's own rounding may use up one tolerance, in the direction that hides its fault.
_SURE_MARGIN = 2


class Power:
    """Tries two kinds of fault on the reference: an output of zeros, and each key tile skipped.

    A tile counts where a checked row sees at least half of it. Once some row would give its loss
    away, it is not tried again, so this costs little where the check is strong.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._nonzero = self._rejects_zeros = False
        tiles = -(-problem.max_s_k // TILE_KEYS)
        self._counted, self._noticed = np.zeros(tiles, bool), np.zeros(tiles, bool)

    @property
    def zeros_would_pass(self) -> bool:
        return self._nonzero and not self._rejects_zeros

    @property
    def share(self) -> float:
        """Of the key tiles whose loss is sure to be rejected."""
        return float(self._noticed[self._counted].mean()) if self._counted.any() else 1.0

    @property
    def caution(self) -> str | None:
        """It stands in CK's result line, so it holds no comma."""
        if self.zeros_would_pass:
            return "an output of zeros would pass too"
        if missed := int((self._counted & ~self._noticed).sum()):
            tiles = f"{missed} of its {self._counted.sum()} tiles of {TILE_KEYS} keys"
            return f"the check cannot tell if a kernel skips one of {tiles}"
        return None

    def add(self, block: Block) -> None:
        self._nonzero = self._nonzero or bool(block.o.any())
        self._rejects_zeros = self._rejects_zeros or bool((abs(block.o) > block.o_tolerance).any())
        p, softmax = self._problem, block.softmax
        reach = softmax.keys
        tiles = np.arange(reach.start // TILE_KEYS, -(-reach.stop // TILE_KEYS))
        tiles = tiles[~self._noticed[tiles]]
        if not (len(tiles) and reach):
            return
        keys = tiles[:, None] * TILE_KEYS + np.arange(TILE_KEYS)
        inside = (reach.start <= keys) & (keys < reach.stop)
        lengths = p.q_lengths[block.sequence], p.k_lengths[block.sequence]
        visible = p.mask.visible(np.array(block.rows), keys.ravel(), *lengths)
        seen = (visible.reshape(-1, *keys.shape) & inside).sum(axis=2).max(axis=0)
        self._counted[tiles] |= seen >= TILE_KEYS // 2

        columns = np.where(inside, keys - reach.start, 0)
        with np.errstate(all="ignore"):
            # Each is [tile, row, ...].
            lost = (softmax.weights[:, columns] * inside).sum(axis=2).T[..., None] / softmax.total
            terms = (softmax.kept[:, columns] * inside).swapaxes(0, 1) @ softmax.v[columns]
            o = (block.o - terms * softmax.normaliser) / (1 - lost)
            shows = (abs(o - block.o) > _SURE_MARGIN * block.o_tolerance).any(axis=2)
            shows |= lost[..., 0] >= 1
            if p.lse:
                shows |= -np.log1p(-lost[..., 0]) > _SURE_MARGIN * block.lse_tolerance
        self._noticed[tiles] = shows.any(axis=1)
