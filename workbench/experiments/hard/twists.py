"""Changes to a problem's tensors that CK's flags cannot express."""

import mmap
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array, Tensors
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name

# In elements, so that an unsigned element offset overflows too. Each stride still fits 32 bits.
_FAR = 1 << 32
_LONGEST_STRIDE = 1 << 29
FAR_BATCH = _FAR // _LONGEST_STRIDE + 1
_GAP_ROWS, _GAP_COLUMNS = 256, 16
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0


def nan_gaps(problem: Problem, t: Tensors) -> Tensors:
    """Q, K and V are corners of larger arrays that are otherwise NaN."""

    def cornered(array: Array) -> Array:
        *outer, rows, columns = array.shape
        whole = np.full((*outer, rows + _GAP_ROWS, columns + _GAP_COLUMNS), np.nan, array.dtype)
        whole[..., :rows, :columns] = array
        return whole[..., :rows, :columns]

    if t.block_table is not None or problem.vlayout != "r" or not problem.iperm:
        raise Unsupported("nan_gaps needs row-major bhsd tensors that are not paged")
    return replace(t, q=cornered(t.q), k=cornered(t.k), v=cornered(t.v))


def far_apart(problem: Problem, t: Tensors) -> Tensors:
    """The pages of a pool, or else the batch entries, lie up to 2^32 elements apart."""
    if t.block_table is not None:
        smallest_page = min(t.k[0].size, t.v[0].size)
        step = -(-_FAR // smallest_page // max(1, int(t.block_table.max(initial=0))))
        table = np.where(t.block_table < 0, t.block_table, t.block_table * step)
        return replace(t, k=_thinned(t.k, step), v=_thinned(t.v, step), block_table=table)
    if problem.group:
        raise Unsupported("far_apart needs batch mode or a paged cache")
    return replace(t, q=_spread(t.q), k=_spread(t.k), v=_spread(t.v), o=_spread(t.o))


def high_scores(problem: Problem, t: Tensors) -> Tensors:
    """Q and K are positive, so that every score is far above 0."""
    return replace(t, q=np.abs(t.q), k=np.abs(t.k))


def low_scores(problem: Problem, t: Tensors) -> Tensors:
    """Q is negative and K positive, so that every score is far below 0."""
    return replace(t, q=-np.abs(t.q), k=np.abs(t.k))


def rising_scores(problem: Problem, t: Tensors) -> Tensors:
    """Later keys score higher, so that each tile moves the running maximum."""
    k = np.abs(t.k)
    k[...] = k.astype(np.float32) * np.linspace(0, 1, k.shape[2], dtype=np.float32)[:, None]
    return replace(t, q=np.abs(t.q), k=k)


TWISTS: dict[str, Callable[[Problem, Tensors], Tensors]] = {
    twist.__name__: twist for twist in (nan_gaps, far_apart, high_scores, low_scores, rising_scores)
}


def twisted(problem: Problem, tensors: Tensors, twist: str | None) -> Tensors:
    if twist is not None and twist not in TWISTS:
        raise WorkbenchError(unknown_name("twist", twist, TWISTS))
    return tensors if twist is None else TWISTS[twist](problem, tensors)


def changes_strides(twist: str | None, tensors: Tensors) -> bool:
    return twist == "nan_gaps" or (twist == "far_apart" and tensors.block_table is None)


def _spread(array: Array) -> Array:
    if not array.size:
        return array
    spread = _sparse_like(array, len(array), _LONGEST_STRIDE * array.itemsize)
    spread[...] = array
    return spread


def _thinned(pool: Array, step: int) -> Array:
    """Page i becomes page i * step of a larger pool."""
    larger = _sparse_like(pool, (len(pool) - 1) * step + 1, pool.strides[0])
    larger[::step] = pool
    return larger


def _sparse_like(array: Array, length: int, stride: int) -> Array:
    """Zeros that take no memory until they are written."""
    size = (length - 1) * stride + array[0].nbytes
    try:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANON | _MAP_NORESERVE)
    except OSError as error:
        raise Unsupported(f"cannot reserve {size / 2**30:.0f} GiB of addresses: {error}") from None
    shape, strides = (length, *array.shape[1:]), (stride, *array.strides[1:])
    return np.ndarray(shape, array.dtype, memory, 0, strides)
