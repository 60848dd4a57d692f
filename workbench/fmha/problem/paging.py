"""Scatters keys and values over the pages of a cache, and gathers them again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.fmha.problem import Problem
from workbench.fmha.problem.definition import AXIS_ORDERS
from workbench.support.errors import WorkbenchError

Array = NDArray[Any]

NO_PAGE = -1
_SPARE_PAGES = 2


def is_paged(problem: Problem) -> bool:
    """`-cache_batch_idx` is a cache too, with one page for each sequence."""
    return bool(problem.page_block_size or problem.cache_batch_idx)


def page_size(problem: Problem) -> int:
    return problem.page_block_size or max(1, problem.max_s_k)


def page_counts(lengths: tuple[int, ...], size: int) -> NDArray[np.int64]:
    return -(-np.array(lengths, np.int64) // size)


def pool_pages(problem: Problem) -> int:
    return int(page_counts(problem.k_lengths, page_size(problem)).sum()) + _SPARE_PAGES


def shuffled_table(problem: Problem, random: np.random.Generator) -> NDArray[np.int32]:
    """No wider than the longest sequence needs, with NO_PAGE after the end of the others."""
    counts = page_counts(problem.k_lengths, page_size(problem))
    table = np.full((problem.b, counts.max()), NO_PAGE, np.int32)
    table[_in_use(table, counts)] = random.permutation(pool_pages(problem))[: counts.sum()]
    return table


def scatter(problem: Problem, table: Array, sequences: list[Array]) -> Array:
    """Each sequence's [head, key, column] in a pool [page, head, slot, column]; the rest is NaN."""
    size, (heads, _, columns) = page_size(problem), sequences[0].shape
    order = AXIS_ORDERS[problem.iperm, "r"]
    shape = (pool_pages(problem), heads, size, columns)
    pool = np.full([shape[axis] for axis in order], np.nan, sequences[0].dtype).transpose(order)
    for pages, rows in zip(table, sequences, strict=True):
        index, slot = np.divmod(np.arange(rows.shape[1]), size)
        pool[pages[index], :, slot] = rows.swapaxes(0, 1)
    return pool


def gather(pool: Array, pages: Array, head: int, length: int) -> Array:
    """One head of one sequence, as [key, column]."""
    index, slot = np.divmod(np.arange(length), max(1, pool.shape[2]))
    return np.asarray(pool[pages[index], head, slot])


def check_table(table: Array, lengths: tuple[int, ...], pages: int, size: int) -> None:
    """Entries after a sequence's last page may hold anything."""
    counts = page_counts(lengths, size)
    if table.ndim != 2 or len(table) != len(lengths) or table.dtype.kind not in "iu":
        raise WorkbenchError(
            f"block_table is {table.dtype}{list(table.shape)}; "
            f"it must hold integers, in one row for each of the {len(lengths)} sequences"
        )
    if counts.max() > table.shape[1]:
        raise WorkbenchError(
            f"sequence {counts.argmax()} has {lengths[counts.argmax()]} keys, which take "
            f"{counts.max()} pages of {size}, but block_table has {table.shape[1]} columns"
        )
    outside = _in_use(table, counts) & ((table < 0) | (table >= pages))
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise WorkbenchError(
            f"block_table[{row}, {column}] is {table[row, column]}, but the cache has {pages} pages"
        )


def _in_use(table: Array, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.arange(table.shape[1]) < counts[:, None]
