"""Attention in float64, a block of rows at a time, with the error that rounding can explain.

Nothing here knows of tiles or lanes, so it cannot share a layout mistake with a kernel.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.fmha.problem import Problem, dropout, paging
from workbench.fmha.problem.inputs import Tensors, key_rows, query_rows

Floats = NDArray[np.float64]
Rows = tuple[int, int, range]  # sequence, head, query rows

_SCORES_A_BLOCK = 1 << 20
_ROWS_A_BLOCK = 128
_FLOAT32_SLACK = 2.0**-22


class Softmax(NamedTuple):
    """What a block's output is made of: O is `kept @ v * normaliser`."""

    keys: range
    weights: Floats  # [row, key], relative to each row's largest
    kept: Floats  # The weights that dropout leaves.
    total: Floats  # [row, 1], with the sink
    normaliser: Floats
    v: Floats


class Block(NamedTuple):
    sequence: int
    head: int
    rows: range
    o: Floats
    lse: Floats
    o_tolerance: Floats
    lse_tolerance: Floats
    softmax: Softmax


class _Head(NamedTuple):
    k: Floats
    v: Floats
    v_squared: NDArray[np.float32]  # Of v / v_largest, so that it cannot overflow.
    v_largest: float
    longest_key: float


def all_rows(problem: Problem) -> Iterator[Rows]:
    for sequence, length in enumerate(problem.q_lengths):
        for head in range(problem.h):
            yield sequence, head, range(length)


def reference_blocks(problem: Problem, tensors: Tensors, wanted: Iterable[Rows]) -> Iterator[Block]:
    """Memory stays at one head's K and V, and about a million scores."""
    loaded = None
    for sequence, head, rows in wanted:
        source = (sequence, head // (problem.h // problem.h_k))
        if source != loaded:
            loaded, kv = source, _load_head(problem, tensors, *source)
        step = max(1, min(_ROWS_A_BLOCK, _SCORES_A_BLOCK // max(1, len(kv.k))))
        for start in range(0, len(rows), step):
            with np.errstate(all="ignore"):
                block = _block(problem, tensors, kv, sequence, head, rows[start : start + step])
            yield block


def reference_outputs(problem: Problem, tensors: Tensors) -> tuple[Floats, Floats]:
    """The whole of O and LSE, indexed like `tensors.o`, with NaN in padding rows."""
    o, lse = np.full(tensors.o.shape, np.nan), np.full(tensors.o.shape[:3], np.nan)
    for block in reference_blocks(problem, tensors, all_rows(problem)):
        query_rows(problem, o, block.sequence)[block.head, block.rows] = block.o
        query_rows(problem, lse, block.sequence)[block.head, block.rows] = block.lse
    return o, lse


def _load_head(problem: Problem, tensors: Tensors, sequence: int, head: int) -> _Head:
    def keys_of(array: NDArray[Any]) -> Floats:
        if tensors.block_table is None:
            return np.asarray(key_rows(problem, array, sequence)[head], np.float64)
        pages, length = tensors.block_table[sequence], problem.k_lengths[sequence]
        return paging.gather(array, pages, head, length).astype(np.float64)

    k, v = keys_of(tensors.k) * tensors.k_descale, keys_of(tensors.v) * tensors.v_descale
    largest = float(np.abs(v).max(initial=0)) or 1.0
    longest = float(np.linalg.norm(k, axis=1).max(initial=0))
    return _Head(k, v, np.square(v / largest, dtype=np.float32), largest, longest)


def _keys_in_reach(problem: Problem, rows: NDArray[np.int64], s_q: int, s_k: int) -> slice:
    first, end = problem.mask.window(rows, s_q, s_k)
    if problem.mask.sinks:
        return slice(0, max(int(end.max()), min(problem.mask.sinks, s_k)))
    return slice(int(first.min()), int(end.max()))


def _block(p: Problem, t: Tensors, kv: _Head, sequence: int, head: int, span: range) -> Block:
    s_q, s_k = p.q_lengths[sequence], p.k_lengths[sequence]
    rows = np.arange(span.start, span.stop, span.step)
    reach = _keys_in_reach(p, rows, s_q, s_k)
    keys = np.arange(reach.start, reach.stop)

    q = query_rows(p, t.q, sequence)[head, rows].astype(np.float64) * (t.q_descale * p.scale)
    scores = q @ kv.k[reach].T
    if p.logits_soft_cap:
        scores = p.logits_soft_cap * np.tanh(scores / p.logits_soft_cap)
    if t.bias is not None:
        scores += query_rows(p, t.bias, sequence)[head, rows, reach].astype(np.float64)
    if t.slopes is not None:
        distance = np.abs(rows[:, None] + p.mask.alibi_diagonal(s_q, s_k) - keys)
        scores -= float(t.slopes[sequence, head]) * distance
    if p.mask.active:
        np.copyto(scores, -np.inf, where=~p.mask.visible(rows, keys, s_q, s_k))

    sink = -np.inf if t.sink_logits is None else float(t.sink_logits[head])
    peak = scores.max(axis=1, initial=sink, keepdims=True)
    peak[peak == -np.inf] = 0
    weights = np.exp(np.subtract(scores, peak, out=scores), out=scores)
    total = weights.sum(axis=1, keepdims=True) + np.exp(sink - peak)
    lse = (peak + np.log(total))[:, 0]
    kept = weights * dropout.kept(p, sequence, head, rows, keys) if p.p_drop else weights
    normaliser = np.where(total > 0, 1 / (total * (1 - p.p_drop)), 0)
    o = kept @ kv.v[reach] * normaliser

    # Float32 scores are off by a few ulps of their terms, which exp makes a relative error.
    magnitude = np.linalg.norm(q, axis=1, keepdims=True) * kv.longest_key + np.abs(peak)
    score_error = _FLOAT32_SLACK * (1 + magnitude)
    errors = _weight_errors(kept, score_error, t.v.dtype)
    rounding = _rounding_bound(errors, kv.v_squared[reach], t.v.dtype) * kv.v_largest * normaliser
    o_tolerance = rounding + _output_error(o, t.v.dtype, t.o.dtype)
    lse_tolerance = 1e-4 + 1e-4 * np.abs(np.where(total[:, 0] > 0, lse, 0)) + score_error[:, 0]
    softmax = Softmax(range(reach.start, reach.stop), weights, kept, total, normaliser, kv.v[reach])
    return Block(sequence, head, span, o, lse, o_tolerance, lse_tolerance, softmax)


def _weight_errors(
    weights: Floats, score_error: Floats, dtype: np.dtype[Any]
) -> NDArray[np.float32]:
    """How far each softmax weight may move when it is rounded to the type of V."""
    facts = ml_dtypes.finfo(dtype)
    errors = weights.astype(np.float32)
    underflow = np.minimum(errors, np.float32(float(facts.smallest_subnormal) / 2))
    errors *= (float(facts.eps) / 2 + np.minimum(score_error, 1)).astype(np.float32)
    return np.maximum(errors, underflow, out=errors)


def _rounding_bound(
    errors: NDArray[np.float32], v_squared: NDArray[np.float32], dtype: np.dtype[Any]
) -> Floats:
    """Rounding errors of the weights are independent, so they add in quadrature (the noise).

    A fixed absolute tolerance would pass anything on long rows or under a heavy sink, where the
    output itself is small. Three times the noise is over five standard deviations; wider types get
    twice that, for kernels that also round a pre-scaled Q. On a peaked fp8 row it would be 19% of
    the output, so there the plain sum of the errors, which no rounding can exceed, limits it.
    """
    # Beside a heavy sink every error is tiny, and its square would underflow.
    tiny = np.finfo(np.float32).tiny
    unit = errors.max(axis=1, initial=tiny, keepdims=True)
    # Where V is 0 at a row's one heavy key, only squares that still underflow are left.
    noise = unit * np.sqrt(np.square(errors / unit) @ v_squared + tiny)
    bound = 6 * noise if dtype.itemsize > 1 else np.minimum(3 * noise, errors @ np.sqrt(v_squared))
    return np.asarray(bound, np.float64)  # Times V's largest, a float32 could become infinite.


def _output_error(o: Floats, p_type: np.dtype[Any], o_type: np.dtype[Any]) -> Floats:
    weights, output = ml_dtypes.finfo(p_type), ml_dtypes.finfo(o_type)
    # Truncating, as CK does for bf16, biases P and O by up to an ulp; float32 sums add the rest.
    relative = min(float(weights.eps) / 2, 2.0**-6) + float(output.eps) + 1e-5
    return relative * np.abs(o) + max(float(output.smallest_subnormal), 2.0**-120)
