"""Our sm_90 variants beside PyTorch's two attention back ends, on the same tensors in one run."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import pandas as pd

from workbench.backends.cuda.backend import as_job, time_limit
from workbench.backends.cuda.jobs import LoadedJob, Stopwatch
from workbench.backends.cuda.runtime import on_device
from workbench.backends.device_arrays import borrow
from workbench.backends.selection import cuda_gpu
from workbench.experiments.timing import TARGET, requests_for, spread_table
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors
from workbench.support.errors import Unsupported, WorkbenchError

BACK_ENDS = {"FlashAttention-2": "FLASH_ATTENTION", "cuDNN": "CUDNN_ATTENTION"}
_CHECKED_HEADS = 4
_CHECKED_ROWS = 256


def beside_torch(
    problem: Problem, variants: Mapping[str, Variant], q_scale: float = 1
) -> pd.DataFrame:
    """Inputs are standard normal, and Q is multiplied by `q_scale`.

    `error` is |out - exact| / |exact| over sampled rows, against float64; `difference` is the same
    from cuDNN's output, in the worst of all heads.
    """
    gpu, p = cuda_gpu(TARGET), problem
    torch = _torch()
    causal = p.mask.causal and not p.mask.bottom_right
    if p.features - ({"mask"} if causal else set()) or p.prec not in ("fp16", "bf16"):
        raise Unsupported("PyTorch is timed in fp16 or bf16, with no feature other than -mask=t")
    if p.d != p.d_v:
        raise Unsupported("PyTorch's FlashAttention-2 needs d_v equal to d")
    torch.manual_seed(p.seed)
    dtype = torch.float16 if p.prec == "fp16" else torch.bfloat16
    kind = {"dtype": dtype, "device": f"cuda:{gpu.ordinal}"}
    q = q_scale * torch.randn(p.b, p.h, p.max_s_q, p.d, **kind)
    k, v = (torch.randn(p.b, p.h_k, p.max_s_k, d, **kind) for d in (p.d, p.d_v))
    outputs = {name: torch.full((*q.shape[:3], p.d_v), torch.nan, **kind) for name in variants}

    def run_torch(name: str) -> None:
        with torch.nn.attention.sdpa_kernel(
            getattr(torch.nn.attention.SDPBackend, BACK_ENDS[name])
        ):
            outputs[name] = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, scale=p.scale, enable_gqa=p.h != p.h_k
            )

    def checksums() -> list[int]:
        return [int(one.view(torch.int16).sum()) for one in (q, k, v)]

    index, exact = _exact_rows(q, k, v, p.scale, causal)
    before = checksums()
    requests = []
    for name, variant in variants.items():
        arrays: list[Any] = [borrow("a tensor", one) for one in (q, k, v, outputs[name])]
        (request,) = requests_for(p, variant.plan(p, Tensors(*arrays)))  # No feature, so no split.
        requests.append(request)
    with on_device(gpu.ordinal), contextlib.ExitStack() as resources:
        starts: list[Any] = [functools.partial(run_torch, name) for name in BACK_ENDS]
        starts += [LoadedJob(gpu.ordinal, as_job(one), resources).start for one in requests]
        stopwatch = Stopwatch(gpu.ordinal, time_limit(), resources)
        stopwatch.interleave(starts, p.warmup)
        seconds = stopwatch.interleave(starts, p.repeat)

    if changed := [
        name for name, *sums in zip("QKV", before, checksums(), strict=True) if sums[0] != sums[1]
    ]:
        raise WorkbenchError(f"one of the kernels changed its input {' and '.join(changed)}")
    labels = [*BACK_ENDS, *variants]
    theirs = [f"torch {torch.__version__}", f"cuDNN {torch.backends.cudnn.version()}"]
    return spread_table(p, labels, seconds).assign(
        error=[float((outputs[name][index] - exact).norm() / exact.norm()) for name in labels],
        difference=[_worst_head(outputs[name], outputs["cuDNN"]) for name in labels],
        kernel=[*theirs, *(variant.name for variant in variants.values())],
    )


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        raise Unsupported("this comparison needs PyTorch: pip install torch") from None
    if not torch.cuda.is_available():
        raise Unsupported("this PyTorch was built without CUDA, or sees no GPU")
    return torch


def _exact_rows(q: Any, k: Any, v: Any, scale: float, causal: bool) -> tuple[Any, Any]:
    """An index of [batch, head, row], and the float64 output there."""
    torch = _torch()
    batch, head = (torch.randint(n, (_CHECKED_HEADS,), device=q.device) for n in q.shape[:2])
    rows = torch.randint(q.shape[2], (_CHECKED_ROWS,), device=q.device)
    index, kv_head = (batch[:, None], head[:, None], rows), head // (q.shape[1] // k.shape[1])
    scores = q[index].double() @ k[batch, kv_head].double().mT * scale
    if causal:
        scores.masked_fill_(torch.arange(k.shape[2], device=q.device) > rows[:, None], -torch.inf)
    return index, scores.softmax(-1) @ v[batch, kv_head].double()


def _worst_head(found: Any, wanted: Any) -> float:
    errors = [
        (one.float() - other).norm(dim=(1, 2)) / other.float().norm(dim=(1, 2))
        for one, other in zip(found, wanted, strict=True)
    ]
    return float(_torch().stack(errors).max())
