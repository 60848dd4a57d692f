"""A problem and its arrays as the UnifiedArguments of kernels/attention/packed_block.hpp."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.emulator.written import workspace
from workbench.fmha.pipelines.binding import (
    addressable,
    check_tensors,
    floats,
    mask_fields,
    readable,
    score_fields,
    tensor_fields,
)
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.pipelines.variant import Binding
from workbench.fmha.problem import LONGEST, Problem, paging
from workbench.fmha.problem.inputs import Array, Tensors
from workbench.fmha.problem.limits import check_fits
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import Target

SMALLEST_PAGE = 16
_WAVES_TO_FILL_A_GPU = 2048  # Two on each SIMD of 256 compute units.
_FEWEST_KEYS_A_SPLIT = 256
_MOST_SPLITS = 128


def packed_rows(problem: Problem) -> NDArray[np.int64]:
    """For each sequence: its queries times the query heads that share a KV head."""
    return np.array(problem.q_lengths, np.int64) * (problem.h // problem.h_k)


@lru_cache(maxsize=8)
def first_blocks(problem: Problem, m0: int) -> NDArray[np.int64]:
    """b + 1 numbers: the y of each sequence's first workgroup, then the grid's height."""
    return np.concatenate([[0], np.cumsum(-(-packed_rows(problem) // m0))])


def unpacked_rows(
    problem: Problem, sequence: int, kv_head: int, first: int, count: int
) -> list[Rows]:
    """The query rows, by head, of up to `count` packed rows."""
    group = problem.h // problem.h_k
    end = min(first + count, problem.q_lengths[sequence] * group)
    tokens = [range(-((h - first) // group), -((h - end) // group)) for h in range(group)]
    return [(sequence, kv_head * group + h, rows) for h, rows in enumerate(tokens) if rows]


def split_count(problem: Problem, tile: Tile) -> int:
    """`-num_splits=0` asks for as many as fill the GPU while each keeps some work."""
    if problem.num_splits:
        return problem.num_splits
    waves = max(1, problem.h_k * int(first_blocks(problem, tile.m0)[-1]) * tile.waves)
    limits = (_WAVES_TO_FILL_A_GPU // waves, max(problem.k_lengths) // _FEWEST_KEYS_A_SPLIT)
    return max(1, min(*limits, _MOST_SPLITS))


def bind(problem: Problem, tensors: Tensors, tile: Tile, target: Target) -> Binding:
    """An input whose strides the kernel cannot follow is copied; all others are used in place."""
    p, t = problem, tensors
    check_tensors(p, t, target, _check_cache(p, t))
    group, splits = p.h // p.h_k, split_count(p, tile)
    rows, blocks = packed_rows(p), first_blocks(p, tile.m0)
    table, page_size, k_starts = _pages(p, t)
    if not _packable(t.o, group):
        raise Unsupported(f"the kernel cannot write an output with byte strides {t.o.strides}")
    q = t.q
    if not _packable(q, group):
        check_fits("the elements of q", q.nbytes)
        q = q.swapaxes(1, 2).copy().swapaxes(1, 2)
    if not _packable(q, group):
        raise Unsupported(f"{p.h} heads put the rows of q too far apart for the kernel")
    entries = [p.q_starts[:-1], p.q_lengths, k_starts, p.k_lengths, np.cumsum(rows) - rows]
    partial = (splits, p.h_k, int(rows.sum()))
    if splits > 1:
        check_fits("the partial results of the splits", 4 * math.prod(partial) * (p.d_v + 1))
    args: dict[str, Any] = {
        **tensor_fields("q", q, p.group),
        **tensor_fields("k", readable(t.k, vectorised=True), group=False),
        **tensor_fields("v", readable(t.v, vectorised=True), group=False),
        **tensor_fields("o", t.o, p.group),
        **tensor_fields("lse", t.lse, p.group),
        "sequences": np.array(entries, np.int32).T.copy(),
        "first_blocks": None if (np.diff(blocks) == 1).all() else blocks[:-1].astype(np.int32),
        "block_table": table,
        "slopes": floats(t.slopes, (p.b, p.h)),
        "sink_logits": floats(t.sink_logits, (p.h,)),
        "partial_o": workspace((*partial, p.d_v), np.float32) if splits > 1 else None,
        "partial_lse": workspace(partial, np.float32) if splits > 1 else None,
        **divisor_fields("group", group),
        **divisor_fields("page_size", page_size),
        **divisor_fields("splits", splits),
        "sequence_count": np.uint32(p.b),
        "table_stride": np.uint32(table.shape[1]),
        "kv_heads": np.uint32(p.h_k),
        "packed_rows": np.uint32(rows.sum()),
        **score_fields(p, t),
        "output_scale": np.float32(t.v_descale),
        **mask_fields(p),
    }
    return Binding((p.h_k, int(blocks[-1]), splits), (tile.waves * target.wave_size, 1, 1), args)


def divisor_fields(name: str, value: int) -> dict[str, np.uint32]:
    """See kernels/tile/divisor.hpp."""
    shift = (value - 1).bit_length()
    fields = {
        name: value,
        f"{name}_magic": -(-(2 ** (31 + shift)) // value),
        f"{name}_shift": shift,
    }
    return {field: np.uint32(number) for field, number in fields.items()}


def _pages(p: Problem, t: Tensors) -> tuple[Array, int, tuple[int, ...]]:
    """The block table, the page size and each sequence's first row within its pages.

    Keys that are not paged lie in one endless page for each sequence.
    """
    if t.block_table is None:
        table = np.zeros(p.b, np.int32) if p.group else np.arange(p.b, dtype=np.int32)
        return table[:, None], 2 * LONGEST, p.k_starts[:-1]
    # The kernel reads a row's first entry even where the sequence has no key.
    pages = t.block_table if t.block_table.size else np.zeros((p.b, 1))
    return np.ascontiguousarray(pages, np.int32), p.page_block_size or 2 * LONGEST, (0,) * p.b


def _packable(array: Array, group: int) -> bool:
    """A block's rows, in all heads of a group, must lie within 31 bits after its first."""
    reach = (group - 1) * array.strides[1]
    return not array.size or (addressable(array, vectorised=True) and 0 <= reach < 2**30)


def _check_cache(p: Problem, t: Tensors) -> tuple[int, ...]:
    """Gives the axes that K and V must begin with."""
    if paging.is_paged(p) != (t.block_table is not None):
        raise WorkbenchError("give a block table if and only if the problem has a paged cache")
    if t.block_table is None:
        return 1 if p.group else p.b, p.h_k, p.k_starts[-1]
    paging.check_table(t.block_table, p.k_lengths, len(t.k), paging.page_size(p))
    return len(t.k), p.h_k, paging.page_size(p)
