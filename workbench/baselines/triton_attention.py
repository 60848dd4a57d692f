"""Flash attention in Triton, written as its users write it. Importing this needs Triton."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray

from workbench.baselines.triton_build import build

if TYPE_CHECKING:
    from workbench.launch import Launch


class Tiling(NamedTuple):
    rows: int = 128
    keys: int = 64
    warps: int = 4
    stages: int = 2
    waves_per_simd: int = 0  # 0 leaves the register budget to the compiler

    def __str__(self) -> str:
        return f"{self.rows}x{self.keys}, {self.warps} warps, {self.stages} stages"


@triton.jit  # type: ignore[untyped-decorator]
def _visit_keys(  # type: ignore[no-untyped-def]
    acc, row_sum, row_max, q, k_head, v_head, rows, first, last, keys, scale_log2,
    KEYS: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr, EDGE: tl.constexpr,
):  # fmt: skip
    depth = tl.arange(0, D)
    for start in range(first, last, KEYS):
        columns = start + tl.arange(0, KEYS)
        k_tile = k_head + columns[None, :] * D + depth[:, None]
        v_tile = v_head + columns[:, None] * D + depth[None, :]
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
    Q, K, V, Out, queries, keys, heads_per_kv, scale_log2,
    ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    first_row = tl.program_id(0) * ROWS
    head = tl.program_id(1)
    rows = first_row + tl.arange(0, ROWS)
    tile = (head * queries + rows[:, None]) * D + tl.arange(0, D)[None, :]
    q = tl.load(Q + tile, mask=rows[:, None] < queries, other=0.0)
    kv_head = head // heads_per_kv * keys * D

    acc = tl.zeros((ROWS, D), tl.float32)
    row_sum = tl.zeros((ROWS,), tl.float32)
    row_max = tl.full((ROWS,), float("-inf"), tl.float32)
    whole, last = keys // KEYS * KEYS, keys
    if CAUSAL:
        whole, last = min(whole, first_row // KEYS * KEYS), min(keys, first_row + ROWS)
    acc, row_sum, row_max = _visit_keys(
        acc, row_sum, row_max, q, K + kv_head, V + kv_head, rows, 0, whole, keys, scale_log2,
        KEYS, D, CAUSAL, False,
    )  # fmt: skip
    acc, row_sum, row_max = _visit_keys(
        acc, row_sum, row_max, q, K + kv_head, V + kv_head, rows, whole, last, keys, scale_log2,
        KEYS, D, CAUSAL, True,
    )  # fmt: skip
    out = acc * (1.0 / row_sum)[:, None]
    tl.store(Out + tile, out.to(Out.dtype.element_ty), mask=rows[:, None] < queries)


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
) -> "Launch":
    """Run on contiguous [b, h, s, d] arrays. The causal mask is aligned to the top left."""
    batch, heads, queries, depth = q.shape
    args = {
        "Q": q,
        "K": k,
        "V": v,
        "Out": out,
        "queries": np.int32(queries),
        "keys": np.int32(k.shape[2]),
        "heads_per_kv": np.int32(heads // k.shape[1]),
        "scale_log2": np.float32(np.log2(np.e) / np.sqrt(depth)),
    }
    kernel = build(
        attention_kernel,
        target,
        args,
        {"ROWS": tiling.rows, "KEYS": tiling.keys, "D": depth, "CAUSAL": causal},
        num_warps=tiling.warps,
        num_stages=tiling.stages,
        waves_per_eu=tiling.waves_per_simd,
    )
    return kernel.launch((-(-queries // tiling.rows), batch * heads), args, **options)
