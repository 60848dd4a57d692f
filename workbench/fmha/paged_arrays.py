"""Attention on the user's own paged cache, with the arrays that vLLM keeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.backends.options import LaunchOptions
from workbench.fmha.arrays import (
    as_array,
    as_given,
    check_size,
    precision_of,
    refuse_masked,
    spread,
    zeros_like,
)
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem import Problem, flags
from workbench.fmha.problem.inputs import Array, Tensors, element_types
from workbench.fmha.problem.limits import check_fits
from workbench.support.errors import WorkbenchError

_BYTES_A_NUMBER = 40  # As a Python integer in a list.


def paged_attention(
    q: ArrayLike,
    k_cache: ArrayLike,
    v_cache: ArrayLike,
    block_table: ArrayLike,
    seq_lens: ArrayLike,
    query_start_loc: ArrayLike,
    *,
    causal: bool = True,
    window_size: Sequence[int] = (-1, -1),
    scale: float | None = None,
    softcap: float = 0.0,
    q_descale: ArrayLike = 1.0,
    k_descale: ArrayLike = 1.0,
    v_descale: ArrayLike = 1.0,
    alibi_slopes: ArrayLike | None = None,
    sink_logits: ArrayLike | None = None,
    num_splits: int = 1,
    return_lse: bool = False,
    target: str = "gfx950",
    backend: str = "auto",
    **knobs: Any,
) -> Array | tuple[Array, Array]:
    """Attention of q [tokens, h, d] on caches [pages, page size, h_k, d], by the unified kernel.

    Sequence i has the queries from query_start_loc[i] to query_start_loc[i + 1], which are the
    last of its seq_lens[i] tokens, and its key t lies in page block_table[i, t // page size].
    `window_size` is the keys seen to the left and right; -1 is no limit. The output is
    [tokens, h, d_v], bf16 for fp8 inputs, and the LSE [tokens, h]. Nothing is probed or validated.
    """
    refuse_masked(locals() | knobs)
    options = LaunchOptions(backend, check=False, timing=False)
    given_q, q = q, _array("q", q, "tokens, h, d")
    k = _array("k_cache", k_cache, "pages, page size, h_k, d")
    v = _array("v_cache", v_cache, "pages, page size, h_k, d_v")
    prec = precision_of(q, k, v, target)
    if k.shape[:3] != v.shape[:3] or q.shape[2] != k.shape[3] or not k.shape[1]:
        raise WorkbenchError(
            f"q {q.shape}, k_cache {k.shape} and v_cache {v.shape} need the same head size in q "
            "and k_cache, and in both caches the same pages, of at least one slot, and heads"
        )
    k_lengths, starts = _counts("seq_lens", seq_lens), _counts("query_start_loc", query_start_loc)
    _check_starts(starts, len(k_lengths), len(q))
    if scale is not None and flags.real("scale", scale) == 0:
        q, scale = zeros_like("q", q), 1.0  # To CK's flag, 0 means the default.
    (tokens, h, d), (_, page_size, h_k, d_v) = q.shape, v.shape
    problem = Problem(
        **{"prec": prec, "mode": 1, "b": max(1, len(k_lengths)), "h": h, "h_k": h_k},
        **{"s": np.diff(starts).tolist() or 0, "s_k": k_lengths or 0, "d": d, "d_v": d_v},
        mask=_mask(causal, window_size),
        scale_s=scale or 0,
        logits_soft_cap=softcap or 0,
        bias="n" if alibi_slopes is None else "a:1",
        init_sink=sink_logits is not None,
        lse=bool(return_lse),
        page_block_size=page_size,
        num_splits=num_splits,
    )
    variant = dispatch(problem, target, "unified", knobs)
    check_size(problem, target, options)
    dtype = element_types(prec, target).output
    check_fits(f"the outputs of {tokens:,} tokens", tokens * h * (d_v * dtype.itemsize + 4))
    o = np.zeros((tokens, h, d_v), dtype)
    lse = np.full((tokens, h), -np.inf, np.float32)

    def by_head(array: Array) -> Array:
        return array[None, : starts[-1]].swapaxes(1, 2)

    if k_lengths:
        tensors = Tensors(
            *(by_head(q), k.swapaxes(1, 2), v.swapaxes(1, 2), by_head(o)),
            lse=by_head(lse) if return_lse else None,
            slopes=spread("alibi_slopes", alibi_slopes, (problem.b, h)),
            sink_logits=spread("sink_logits", sink_logits, (h,)),
            q_descale=_descale("q_descale", q_descale),
            k_descale=_descale("k_descale", k_descale),
            v_descale=_descale("v_descale", v_descale),
            block_table=_numbers("block_table", block_table),
        )
        variant.plan(problem, tensors).run(options)
    o, lse = as_given(o, given_q), as_given(lse, given_q)
    return (o, lse) if return_lse else o


def _array(name: str, value: ArrayLike, axes: str) -> Array:
    array = as_array(name, value)
    if array.ndim != axes.count(",") + 1:
        raise WorkbenchError(f"{name} has shape {array.shape}; it must be [{axes}]")
    return array


def _numbers(name: str, value: ArrayLike) -> Array:
    """An array whose every entry is read on the host, however few bytes a broadcast view holds."""
    array = as_array(name, value)
    check_fits(f"the entries of {name}", array.size * _BYTES_A_NUMBER)
    return array


def _counts(name: str, value: ArrayLike) -> list[int]:
    array = _numbers(name, value)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise WorkbenchError(f"{name} must be a list of integers from 0 up, not {array!r}")
    return [int(count) for count in array]


def _check_starts(starts: list[int], sequences: int, tokens: int) -> None:
    """Tokens after the last sequence are padding, as in a captured graph."""
    if len(starts) != sequences + 1:
        raise WorkbenchError(
            f"query_start_loc has {len(starts)} entries; {sequences} sequences need {sequences + 1}"
        )
    if starts[0] != 0 or starts != sorted(starts) or starts[-1] > tokens:
        raise WorkbenchError(
            f"query_start_loc must rise from 0 to at most the {tokens} tokens of q, "
            f"but it is {np.array(starts)}"
        )


def _mask(causal: bool, window_size: Sequence[int]) -> str:
    sides = as_array("window_size", window_size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu":
        raise WorkbenchError(f"window_size must be (left, right) in keys, not {window_size!r}")
    return f"b:{sides[0]},{0 if flags.boolean('causal', causal) else sides[1]}"


def _descale(name: str, value: ArrayLike | None) -> float:
    """vLLM spreads its one factor over sequences and heads."""
    values = np.unique(_numbers(name, 1.0 if value is None else value))
    if len(values) != 1:
        raise WorkbenchError(f"{name} holds {len(values)} values; a tensor has one descale")
    return flags.real(name, values.item())
