"""torch's device "cuda" under `wb.emulate`."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from outermost import outermost

import workbench as wb

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
from torch.utils.checkpoint import checkpoint  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402
from triton_kernels import DESCRIPTOR_TARGETS, accumulate, add, copy_tile, gather_rows  # noqa: E402


@pytest.fixture
def capture():
    with wb.emulate("gfx950") as capture:
        yield capture


def added(x, y):
    assert x.is_cuda and y.device.type == "cuda"
    out = torch.empty(x.shape, device="cuda")
    add[(triton.cdiv(x.numel(), 128),)](x, y.contiguous(), out, x.numel(), BLOCK=128)
    return out


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return added(x, x)

    @staticmethod
    def backward(context, gradient):
        return added(gradient.contiguous(), gradient)


def test_autograd_runs_kernels_in_both_directions(capture):
    x = torch.randn(300, device="cuda", requires_grad=True)
    (Double.apply(x) ** 2).sum().backward()
    torch.testing.assert_close(x.grad, 8 * x)
    assert x.grad.is_cuda and len(capture.table) == 2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_small_floats(capture, dtype):
    x = torch.randn(300, device="cuda").to(dtype)
    assert torch.equal(added(x, x), 2 * x.float())


# Each step, and where its result is: True for the GPU, None for where its operand was.
STEPS = [
    (lambda t: t.cuda(), True),
    (lambda t: t.to("cuda:0"), True),
    (lambda t: t.to(device=torch.device("cuda"), non_blocking=True), True),
    (lambda t: t.to(torch.zeros(1, device=0)), True),
    (lambda t: torch.as_tensor(t, device="cuda"), True),
    (lambda t: t.cpu(), False),
    (lambda t: t.to("cpu", torch.float32), False),
    (lambda t: t.type_as(torch.zeros(1)), False),
    (lambda t: t.to(torch.float32), None),
    (lambda t: t.view(-1).detach(), None),
]


def test_a_transfer_copies_exactly_when_it_changes_the_device(capture):
    choose = random.Random(0).choice
    tensor, on_gpu = torch.zeros(4), False
    for _ in range(300):
        if choose([True, False, False]):
            tensor = choose([torch.clone, copy.deepcopy, lambda t: torch.cat([t * 1])])(tensor)
        step, place = choose(STEPS)
        result, expected = step(tensor), on_gpu if place is None else place
        assert (result.is_cuda, result.device.type) == (expected, "cuda" if expected else "cpu")
        result += 1
        assert torch.equal(tensor.cpu(), result.cpu()) == (expected == on_gpu)
        tensor, on_gpu = result, expected


def test_a_kernel_that_adds_to_unwritten_memory_gives_nan(capture):
    x = torch.ones(300, device="cuda")
    for total in (torch.empty(300, device="cuda"), torch.empty_like(x), x.new_empty(300)):
        accumulate[(3,)](total, x, 300, BLOCK=128)
        assert total.isnan().all()


def test_a_numpy_array_is_copied_to_the_gpu(capture):
    array = np.zeros(4, np.float32)
    for tensor in (torch.from_numpy(array).cuda(), torch.as_tensor(array, device="cuda")):
        tensor += 1
    assert not array.any()


def test_default_devices_modules_and_generators(capture):
    with torch.device("cuda"):
        assert torch.ones(2).is_cuda and not torch.ones(2, device="cpu").is_cuda
    assert not torch.ones(2).is_cuda
    layer = torch.nn.Linear(4, 4).to("cuda")
    draw = [torch.Generator(device="cuda").manual_seed(1) for _ in range(2)]
    first, second = (torch.randn(4, device="cuda", generator=one) for one in draw)
    assert torch.equal(first, second) and isinstance(draw[0], torch.Generator)
    assert layer.weight.is_cuda and layer(first).is_cuda
    with torch.autocast("cuda", torch.bfloat16):
        assert layer(first).dtype == torch.bfloat16
    with pytest.raises(wb.WorkbenchError, match="cuda:1"):
        torch.ones(1, device="cuda:1")
    with pytest.raises(wb.Unsupported, match="graphs"):
        torch.cuda.CUDAGraph()


@outermost
def test_leaving_undoes_everything():
    before = dict(vars(torch.cuda)), torch.version.hip, torch.Generator
    for target, units in (("gfx942", 304), ("gfx950", 256)):
        with wb.emulate(target):
            torch.set_default_device("cuda")
            tensor, gpu = torch.ones(1), torch.cuda.get_device_properties(0)
            assert tensor.is_cuda and torch.version.hip
            assert (gpu.gcnArchName.split(":")[0], gpu.multi_processor_count) == (target, units)
    assert (dict(vars(torch.cuda)), torch.version.hip, torch.Generator) == before
    assert not tensor.is_cuda and not torch._C._len_torch_function_stack()


def test_a_checkpoint_runs_its_kernels_again(capture):
    x = torch.randn(300, device="cuda", requires_grad=True)
    checkpoint(lambda x: Double.apply(x) ** 2, x, use_reentrant=False).sum().backward()
    torch.testing.assert_close(x.grad, 8 * x)
    assert len(capture.table) == 3


def test_a_file_loads_onto_the_gpu(capture, tmp_path):
    torch.save(torch.ones(300), tmp_path / "x.pt")
    assert added(*[torch.load(tmp_path / "x.pt", map_location="cuda")] * 2).sum() == 600
    assert not torch.load(tmp_path / "x.pt").is_cuda


def test_threads_launch_too(capture):
    def work(value):
        x = torch.full((300,), float(value), device="cuda")
        return added(x, x).sum().item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == [600 * value for value in range(6)]
    assert len(capture.table) == 6


def test_a_custom_operator_for_the_gpu_alone(capture):
    @torch.library.custom_op("workbench_tests::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return added(x, x)

    assert double(torch.ones(300, device="cuda")).sum() == 600


def test_a_table_of_addresses(capture):
    rows = [torch.full((64,), float(row), device="cuda") for row in range(5)]
    table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
    out = torch.empty(5, 64, device="cuda")
    gather_rows[(5,)](table, out, 64)
    assert torch.equal(out, torch.stack(rows))
    with wb.emulate("gfx942"):
        gather_rows[(5,)](table, out.zero_(), 64)
    assert torch.equal(out, torch.stack(rows))


def test_an_address_whose_tensor_is_gone_faults(capture):
    out = torch.empty(1, 64, device="cuda")
    table = torch.tensor([torch.ones(64, device="cuda").data_ptr()], device="cuda")
    with pytest.raises(wb.KernelFault):
        gather_rows[(1,)](table, out, 64)


def test_an_address_faults_once_its_tensor_has_moved(capture):
    row, out = torch.ones(64, device="cuda"), torch.empty(1, 64, device="cuda")
    table = torch.tensor([row.data_ptr()], device="cuda")
    gather_rows[(1,)](table, out, 64)
    row.resize_(1 << 20)
    with pytest.raises(wb.KernelFault):
        gather_rows[(1,)](table, out, 64)


def test_a_table_that_a_pre_hook_fills(capture):
    row, out = torch.randn(64, device="cuda"), torch.empty(1, 64, device="cuda")

    def fill(named):
        named["table"][0] = row.data_ptr()

    configs = [triton.Config({}, num_warps=warps, pre_hook=fill) for warps in (1, 4)]
    table = torch.zeros(1, dtype=torch.int64, device="cuda")
    triton.autotune(configs, key=[])(gather_rows)[(1,)](table, out, 64)
    assert torch.equal(out[0], row)


def test_an_exposed_tensor_is_still_named_by_argument(capture):
    x, short = torch.ones(300, device="cuda"), torch.ones(299, device="cuda")
    assert short.data_ptr()
    with pytest.raises(wb.KernelFault, match="'total'"):
        accumulate[(3,)](short, x, 300, BLOCK=128)


def test_a_view_reaches_its_storage_and_no_further(capture):
    packed, out = torch.arange(600.0, device="cuda").view(2, 300), torch.empty(600, device="cuda")
    add[(3,)](packed[0, :4], packed[1, :4], out, 300, BLOCK=128)
    assert torch.equal(out[:300], packed.sum(0))
    with pytest.raises(wb.KernelFault, match="'y'"):
        add[(3,)](packed[0], packed[1], out, 301, BLOCK=128)


@pytest.mark.parametrize("target", DESCRIPTOR_TARGETS)
def test_a_descriptor_of_a_view(target):
    with wb.emulate(target):
        source = torch.randn(40, 64, device="cuda")[8:, 32:]
        out = torch.empty(16, 32, device="cuda")
        copy_tile[(1,)](TensorDescriptor.from_tensor(source, [16, 32]), out, 16, 16, 32)
        assert torch.equal(out, source[16:])


def test_events_give_the_modelled_time_between_them(capture):
    x = torch.ones(300, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    added(x, x)
    with torch.cuda.stream(torch.cuda.Stream()):
        start.record()
        added(x, x)
        with pytest.raises(wb.WorkbenchError, match="recorded"):
            start.elapsed_time(end)
        end.record()
    added(x, x)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) == pytest.approx(1e3 * capture[1].modelled_seconds())


@pytest.mark.parametrize(
    "make",
    [
        lambda x: torch.empty(300, device="cuda"),
        lambda x: torch.empty_like(x),
        lambda x: x.new_empty(2, 300)[1],
    ],
)
def test_accumulating_into_an_empty_tensor_is_reported(capture, make):
    x = torch.ones(300, device="cuda")
    for total in (make(x), make(x).zero_(), make(x).fill_(float("nan"))):
        accumulate[(3,)](total, x, 300, BLOCK=128, num_warps=2)
    assert list(capture.table.findings > 0) == [True, False, False]
    assert set(capture.findings.kind) == set(capture[0].findings.kind) == {"global_uninitialized"}
