"""Liger's Triton kernels beside torch's own functions, written as for a GPU. `.ci/run` runs them:

pip install --no-deps liger-kernel
pytest --emulate=gfx950 tests/outside/liger_cases.py
"""

import pytest
import torch
from liger_kernel import ops
from torch.nn import functional

ROWS, COLUMNS = 6, 200
LABELS = [3, 199, -100, 0, 57, 57]


def labels():
    return torch.tensor(LABELS, device="cuda")


# Liger's function, torch's, and the shapes of their arguments.
CASES = {
    "softmax": (ops.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), [(ROWS, COLUMNS)]),
    "swiglu": (
        ops.LigerSiLUMulFunction.apply,
        lambda a, b: functional.silu(a) * b,
        [(ROWS, COLUMNS)] * 2,
    ),
    "rms_norm": (
        lambda x, weight: ops.LigerRMSNormFunction.apply(x, weight, 1e-6),
        lambda x, weight: functional.rms_norm(x, [COLUMNS], weight, 1e-6),
        [(ROWS, COLUMNS), (COLUMNS,)],
    ),
    "cross_entropy": (
        lambda x: ops.LigerCrossEntropyFunction.apply(x, labels(), None)[0],
        lambda x: functional.cross_entropy(x, labels()),
        [(ROWS, COLUMNS)],
    ),
}


def with_gradients(function, shapes):
    torch.manual_seed(0)
    leaves = [torch.randn(shape, device="cuda", requires_grad=True) for shape in shapes]
    out = function(*(leaf.clone() for leaf in leaves))  # Liger overwrites some of its inputs.
    kept = out.detach().clone()
    out.backward(torch.randn_like(out))
    return kept, [leaf.grad for leaf in leaves]


@pytest.mark.parametrize("name", CASES)
def test_forward_and_backward(name):
    liger, plain, shapes = CASES[name]
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    found = with_gradients(liger, shapes)
    end.record()
    assert start.elapsed_time(end) > 0, "no kernel ran"
    torch.testing.assert_close(found, with_gradients(plain, shapes), atol=1e-5, rtol=1e-4)
