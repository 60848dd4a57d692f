"""torch's CPU tensors wherever the workbench takes an array."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb

torch = pytest.importorskip("torch")


def operands(dtype, **options):
    torch.manual_seed(0)
    return [torch.randn(1, 40, 2, 128, **options).to(dtype).transpose(1, 2) for _ in "qkv"]


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn"])
def test_attention_gives_what_it_does_for_the_same_numbers_in_numpy(name):
    tensors = operands(getattr(torch, name), requires_grad=True)
    dtype = getattr(ml_dtypes, name, np.float16)
    arrays = [tensor.detach().float().numpy().astype(dtype) for tensor in tensors]
    out = wb.attention(*tensors, backend="emulator")
    assert isinstance(out, np.ndarray)
    assert out.tobytes() == wb.attention(*arrays, backend="emulator").tobytes()


def test_attention_on_the_emulated_gpu_gives_its_tensors():
    with wb.emulate("gfx950"):
        q, k, v = operands(torch.bfloat16, device="cuda")
        out, lse = wb.attention(q, k, v, return_lse=True)
        assert out.is_cuda and lse.is_cuda
        expected = torch.nn.functional.scaled_dot_product_attention(q, k, v)
        torch.testing.assert_close(out, expected, atol=0.02, rtol=0.02)


def test_a_tensor_that_no_pointer_describes_is_refused():
    q, k, v = operands(torch.float16)
    with pytest.raises(wb.Unsupported, match="k is a sparse"):
        wb.attention(q, k.to_sparse(), v)


def test_a_launch_writes_into_views_of_them():
    kernel = wb.compile("""
        __global__ void twice(const __bf16* const* rows, float* out) {
          out[2 * threadIdx.x] = 2 * float(rows[0][threadIdx.x]);
        }""")
    x, out = torch.arange(64.0, requires_grad=True).bfloat16(), torch.zeros(64, 2)
    kernel.launch(1, 64, [[x], out[:, 1]], backend="emulator")
    assert torch.equal(out[:, 1], 2 * x.float()) and not out[:, 0].any()
    kernel = wb.compile("__global__ void one(__bf16* x) { *x = 1; }")
    kernel.launch(1, 1, [x], backend="emulator")
    assert x[0] == 1
    with pytest.raises(wb.WorkbenchError, match="takes a value"):
        wb.compile("__global__ void k(int n) {}").launch(1, 1, [x])


def test_from_triton_takes_them():
    pytest.importorskip("triton")
    from triton_kernels import add

    x, out = torch.arange(128, dtype=torch.bfloat16), torch.zeros(128)
    wb.from_triton(add, x, x, out, 128, BLOCK=128).run(1)
    assert torch.equal(out, 2 * x.float())
