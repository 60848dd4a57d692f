import numpy as np
import pytest
import triton
import triton.language as tl
from ml_dtypes import bfloat16

from workbench.experiments.baselines.triton_attention import Tiling, launch_attention


def softmax_attention(q, k, v, causal):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    if causal:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return weights @ v / weights.sum(axis=3, keepdims=True)


def inputs(rng, dtype, depth, queries, keys):
    q = rng.normal(0, 1.5, (1, 2, queries, depth)).astype(dtype)
    k, v = rng.normal(0, 1.5, (2, 1, 1, keys, depth)).astype(dtype)
    return q, k, v, np.full_like(q, np.nan)


def assert_close(out, expected):
    tolerance = 2e-2 if out.dtype == bfloat16 else 3e-3
    np.testing.assert_allclose(out.astype(np.float64), expected, rtol=tolerance, atol=tolerance)


def wide(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.wide)


@pytest.mark.parametrize(
    ("dtype", "depth", "causal", "tiling"),
    [
        pytest.param(bfloat16, 128, False, Tiling(128, 64, 4, 2), id="bf16-d128"),
        pytest.param(np.float16, 64, True, Tiling(64, 32, 4, 1), id="fp16-d64-causal"),
        wide(bfloat16, 128, True, Tiling(256, 64, 8, 2), id="bf16-d128-causal-8-warps"),
        wide(np.float16, 32, False, Tiling(16, 16, 1, 1), id="fp16-d32-1-warp"),
        wide(bfloat16, 256, True, Tiling(64, 32, 2, 1), id="bf16-d256-causal"),
        wide(np.float16, 64, False, Tiling(128, 64, 4, 3), id="fp16-d64-3-stages"),
    ],
)
def test_attention(target, rng, dtype, depth, causal, tiling):
    q, k, v, out = inputs(rng, dtype, depth, queries=300, keys=330)
    launch = launch_attention(q, k, v, out, causal=causal, tiling=tiling, target=target, check=True)
    assert_close(out, softmax_attention(q, k, v, causal))
    assert launch.findings.empty, launch.findings.to_string()


@triton.jit
def descriptor_attention(
    Q, K, V, Out, queries, keys, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr
):
    head = tl.program_id(1) * queries * D
    first_row = tl.program_id(0) * ROWS
    q_boxes = tl.make_tensor_descriptor(Q + head, [queries, D], [D, 1], [ROWS, D])
    out_boxes = tl.make_tensor_descriptor(Out + head, [queries, D], [D, 1], [ROWS, D])
    k_boxes = tl.make_tensor_descriptor(K, [keys, D], [D, 1], [KEYS, D])
    v_boxes = tl.make_tensor_descriptor(V, [keys, D], [D, 1], [KEYS, D])
    q = q_boxes.load([first_row, 0])
    acc = tl.zeros((ROWS, D), tl.float32)
    total = tl.zeros((ROWS,), tl.float32)
    peak = tl.full((ROWS,), float("-inf"), tl.float32)
    for start in range(0, keys, KEYS):
        scores = tl.dot(q, k_boxes.load([start, 0]).T) * scale
        scores = tl.where(start + tl.arange(0, KEYS)[None, :] < keys, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        p = tl.exp(scores - new_peak[:, None])
        rescale = tl.exp(peak - new_peak)
        total = total * rescale + tl.sum(p, 1)
        acc = tl.dot(p.to(q.dtype), v_boxes.load([start, 0]), acc * rescale[:, None])
        peak = new_peak
    out_boxes.store([first_row, 0], (acc / total[:, None]).to(q.dtype))


@pytest.mark.parametrize("target", ["gfx1250"])
@pytest.mark.parametrize("stages", [2, wide(1, id="1")])
def test_attention_through_tensor_descriptors(run, rng, stages):
    q, k, v, out = inputs(rng, bfloat16, 64, queries=100, keys=170)
    arguments = q, k, v, out, np.int32(100), np.int32(170), np.float32(64**-0.5)
    kernel = run(
        descriptor_attention, (2, 2), *arguments, ROWS=64, KEYS=64, D=64, num_stages=stages
    )
    assert "tensor_load_to_lds" in kernel.assembly
    assert_close(out, softmax_attention(q, k, v, causal=False))
