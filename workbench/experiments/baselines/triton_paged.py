"""Paged causal attention with packed GQA heads, in Triton. Importing this needs Triton."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from workbench.api.launch import Launch
from workbench.api.triton_kernel import from_triton
from workbench.experiments.baselines.tiling import Tiling
from workbench.fmha.pipelines.unified.binding import unpacked_rows
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported


@triton.jit  # type: ignore[untyped-decorator]
def _visit_pages(  # type: ignore[no-untyped-def]
    acc, row_sum, row_max, q, k_head, v_head, table, last_seen, first, last, keys, scale_log2,
    page_stride, slot_stride,
    KEYS: tl.constexpr, PAGE: tl.constexpr, D: tl.constexpr, EDGE: tl.constexpr,
):  # fmt: skip
    depth, within = tl.arange(0, D), tl.arange(0, KEYS)
    # As in our kernel, fp8 weights are lifted to the top of their range.
    lift = 8.0 if k_head.dtype.element_ty.is_fp8() else 0.0
    for start in range(first, last, KEYS):
        columns = start + within
        if PAGE % KEYS == 0:
            page = tl.load(table + start // PAGE).to(tl.int64)
            slots = page * page_stride + (start % PAGE + within) * slot_stride
        else:
            pages = tl.load(table + columns // PAGE, mask=columns < keys, other=0).to(tl.int64)
            slots = pages * page_stride + columns % PAGE * slot_stride
        k_tile = k_head + slots[None, :] + depth[:, None]
        v_tile = v_head + slots[:, None] + depth[None, :]
        if EDGE:
            k = tl.load(k_tile, mask=columns[None, :] < keys, other=0.0)
            v = tl.load(v_tile, mask=columns[:, None] < keys, other=0.0)
        else:
            k = tl.load(k_tile)
            v = tl.load(v_tile)
        scores = tl.dot(q, k)
        if EDGE:
            scores = tl.where(columns[None, :] <= last_seen[:, None], scores, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1) * scale_log2)
        p = tl.exp2(scores * scale_log2 - (new_max - lift)[:, None])
        rescale = tl.exp2(row_max - new_max)
        row_sum = row_sum * rescale + tl.sum(p, 1)
        acc = tl.dot(p.to(v.dtype), v, acc * rescale[:, None])
        row_max = new_max
    return acc, row_sum, row_max


# A query count of 1 would otherwise be a constant, and the decode shapes another build.
@triton.jit(do_not_specialize=["queries", "keys", "table_stride"])  # type: ignore[untyped-decorator]
def paged_kernel(  # type: ignore[no-untyped-def]
    Q, K, V, Out, Table, queries, keys, table_stride, sequence_stride, token_stride, head_stride,
    page_stride, slot_stride, kv_head_stride, scale_log2, v_descale,
    GROUP: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr, PAGE: tl.constexpr,
    D: tl.constexpr,
):  # fmt: skip
    kv_head, sequence = tl.program_id(0), tl.program_id(2)
    first_row = (tl.num_programs(1) - 1 - tl.program_id(1)) * ROWS
    rows = first_row + tl.arange(0, ROWS)
    tokens, heads = rows // GROUP, kv_head * GROUP + rows % GROUP
    tile = sequence * sequence_stride + tokens * token_stride + heads * head_stride
    tile = tile[:, None] + tl.arange(0, D)[None, :]
    q = tl.load(Q + tile, mask=tokens[:, None] < queries, other=0.0)

    acc = tl.zeros((ROWS, D), tl.float32)
    row_sum = tl.zeros((ROWS,), tl.float32)
    row_max = tl.full((ROWS,), float("-inf"), tl.float32)
    context = keys - queries
    whole = (context + first_row // GROUP + 1) // KEYS * KEYS
    last = min(keys, context + (first_row + ROWS - 1) // GROUP + 1)
    k_head, v_head = K + kv_head * kv_head_stride, V + kv_head * kv_head_stride
    table = Table + sequence * table_stride
    acc, row_sum, row_max = _visit_pages(
        acc, row_sum, row_max, q, k_head, v_head, table, context + tokens, 0, whole, keys,
        scale_log2, page_stride, slot_stride, KEYS, PAGE, D, False,
    )  # fmt: skip
    acc, row_sum, row_max = _visit_pages(
        acc, row_sum, row_max, q, k_head, v_head, table, context + tokens, whole, last, keys,
        scale_log2, page_stride, slot_stride, KEYS, PAGE, D, True,
    )  # fmt: skip
    out = acc * (v_descale / row_sum)[:, None]
    tl.store(Out + tile, out.to(Out.dtype.element_ty), mask=tokens[:, None] < queries)


def launch_paged(
    problem: Problem, tensors: Tensors, tiling: Tiling, **options: Any
) -> tuple[Launch, list[Rows]]:
    """The launch on gfx950, and the rows that its workgroups wrote."""
    p, t = problem, tensors
    _require_plain(p)
    assert t.block_table is not None
    group, queries = p.h // p.h_k, p.q_lengths[0]
    q_strides, k_strides = ([stride // x.itemsize for stride in x.strides] for x in (t.q, t.k))
    kernel = from_triton(
        paged_kernel,
        *(t.q, t.k, t.v, t.o, t.block_table, queries, p.k_lengths[0], t.block_table.shape[1]),
        *(q_strides[0], q_strides[2], q_strides[1], k_strides[0], k_strides[2], k_strides[1]),
        *(float(p.scale * t.q_descale * t.k_descale * np.log2(np.e)), float(t.v_descale)),
        *(group, tiling.rows, tiling.keys, p.page_block_size, p.d),
        waves_per_eu=tiling.waves_per_simd,
        num_warps=tiling.warps,
        num_stages=tiling.stages,
        enable_fp_fusion=True,
    )
    blocks = -(-queries * group // tiling.rows)
    launch = kernel.run((p.h_k, blocks, p.b), **options)
    rows = []
    for kv_head, position, sequence in launch.workgroups:
        rows += unpacked_rows(
            p, sequence, kv_head, (blocks - 1 - position) * tiling.rows, tiling.rows
        )
    return launch, rows


def _require_plain(p: Problem) -> None:
    needs = {
        "a paged cache and no other feature": p.features - {"mask", "descale"} == {"paged_kv"},
        "-mask=b with no more queries than keys": p.mask.flag == "b" and p.max_s_q <= p.max_s_k,
        "one head size of 64 or 128": p.d == p.d_v and p.d in (64, 128),
        "the same layout of Q and O, and a positive scale": p.iperm == p.operm and p.scale > 0,
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise Unsupported(f"the Triton paged kernel needs {' and '.join(missing)}")
