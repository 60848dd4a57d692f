"""Flash attention in Triton, written as its users write it. Importing this needs Triton."""

import math
from typing import Any

import triton
import triton.language as tl
from numpy.typing import NDArray

from workbench.api.launch import Launch
from workbench.api.triton_kernel import from_triton
from workbench.experiments.baselines.tiling import Tiling
from workbench.support.errors import Unsupported


@triton.jit  # type: ignore[untyped-decorator]
def _visit_keys(  # type: ignore[no-untyped-def]
    acc, row_sum, row_max, q, k_head, v_head, kv_stride, rows, first, last, keys, scale_log2,
    KEYS: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr, EDGE: tl.constexpr,
):  # fmt: skip
    depth = tl.arange(0, D)
    for start in range(first, last, KEYS):
        columns = start + tl.arange(0, KEYS)
        k_tile = k_head + columns[None, :] * kv_stride + depth[:, None]
        v_tile = v_head + columns[:, None] * kv_stride + depth[None, :]
        if EDGE:
            k = tl.load(k_tile, mask=columns[None, :] < keys, other=0.0)
            v = tl.load(v_tile, mask=columns[:, None] < keys, other=0.0)
        else:
            k = tl.load(k_tile)
            v = tl.load(v_tile)
        scores = tl.dot(q, k)
        if EDGE:
            visible = columns[None, :] < keys
            if CAUSAL:
                visible = visible & (columns[None, :] <= rows[:, None])
            scores = tl.where(visible, scores, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1) * scale_log2)
        p = tl.exp2(scores * scale_log2 - new_max[:, None])
        rescale = tl.exp2(row_max - new_max)
        row_sum = row_sum * rescale + tl.sum(p, 1)
        acc = tl.dot(p.to(v.dtype), v, acc * rescale[:, None])
        row_max = new_max
    return acc, row_sum, row_max


@triton.jit  # type: ignore[untyped-decorator]
def attention_kernel(  # type: ignore[no-untyped-def]
    Q, K, V, Out, q_strides, kv_strides, out_strides, queries, keys, heads_per_kv, scale_log2,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    first_row = tl.program_id(0) * ROWS
    head, batch = tl.program_id(1).to(tl.int64), tl.program_id(2).to(tl.int64)
    Q += batch * q_strides[0] + head * q_strides[1]
    Out += batch * out_strides[0] + head * out_strides[1]
    kv_head = batch * kv_strides[0] + head // heads_per_kv * kv_strides[1]
    K, V = K + kv_head, V + kv_head
    rows, depth = first_row + tl.arange(0, ROWS), tl.arange(0, D)[None, :]
    inside = rows[:, None] < queries
    q = tl.load(Q + rows[:, None] * q_strides[2] + depth, mask=inside, other=0.0)

    acc = tl.zeros((ROWS, D), tl.float32)
    row_sum = tl.zeros((ROWS,), tl.float32)
    row_max = tl.full((ROWS,), float("-inf"), tl.float32)
    whole, last = keys // KEYS * KEYS, keys
    if CAUSAL:
        whole, last = min(whole, first_row // KEYS * KEYS), min(keys, first_row + ROWS)
    acc, row_sum, row_max = _visit_keys(
        acc, row_sum, row_max, q, K, V, kv_strides[2], rows, 0, whole, keys, scale_log2,
        KEYS, D, CAUSAL, False,
    )  # fmt: skip
    acc, row_sum, row_max = _visit_keys(
        acc, row_sum, row_max, q, K, V, kv_strides[2], rows, whole, last, keys, scale_log2,
        KEYS, D, CAUSAL, True,
    )  # fmt: skip
    out = acc * (1.0 / row_sum)[:, None]
    tl.store(Out + rows[:, None] * out_strides[2] + depth, out.to(q.dtype), mask=inside)


def launch_attention(
    q: NDArray[Any],
    k: NDArray[Any],
    v: NDArray[Any],
    out: NDArray[Any],
    *,
    causal: bool,
    tiling: Tiling,
    target: str,
    **options: Any,
) -> Launch:
    """Run on [b, h, s, d] views with contiguous rows. The causal mask is a top-left one."""
    batch, heads, queries, depth = q.shape
    if depth < 16 or depth & (depth - 1) or k.strides != v.strides:
        raise Unsupported("it takes a head size that is a power of two, and K laid out like V")
    strides = (tuple(step // x.itemsize for step in x.strides[:3]) for x in (q, k, out))
    sizes = queries, k.shape[2], heads // k.shape[1]
    kernel = from_triton(
        attention_kernel, q, k, v, out, *strides, *sizes, math.log2(math.e) / math.sqrt(depth),
        ROWS=tiling.rows, KEYS=tiling.keys, D=depth, CAUSAL=causal, target=target,
        num_warps=tiling.warps, num_stages=tiling.stages, waves_per_eu=tiling.waves_per_simd,
        enable_fp_fusion=True,
    )  # fmt: skip
    if kernel.lds > kernel.code.target.lds_bytes:
        raise Unsupported(f"this tiling needs {kernel.lds} bytes of LDS")
    return kernel.run((-(-queries // tiling.rows), heads, batch), **options)
