"""The cuda backend on a GPU: results, times, faults, stamps and tensors that stay on the GPU."""

import numpy as np
import pytest
from hopper_cases import needs_gpu

import workbench as wb
from workbench.backends import arguments
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant

pytestmark = needs_gpu

ADD = """__global__ void add(char tag, float* out, const float* in, int step) {
  out[threadIdx.x * step] += in[threadIdx.x] + tag;
}"""
SPIN = """__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


def assert_still_works():
    out, values = np.ones(64, np.float32), np.arange(32, dtype=np.float32)
    args = [np.int8(3), out[1:], values, np.int32(2)]
    launch = wb.compile(ADD, "sm_90").launch(1, 32, args, warmup=2, repeat=3)
    assert (out[1::2] == values + 4).all()
    assert (out[::2] == 1).all()
    return launch


def test_arrays_get_the_result_of_one_run():
    launch = assert_still_works()
    assert len(launch.seconds) == 3
    assert all(seconds > 0 for seconds in launch.seconds)
    with pytest.raises(wb.NotCollected, match="only the emulator"):
        _ = launch.findings


def test_dynamic_shared_memory_beyond_48_kib():
    source = """__global__ void k(int* out) {
      extern __shared__ int words[];
      words[50000 + threadIdx.x] = threadIdx.x;
      __syncthreads();
      out[threadIdx.x] = words[50031 - threadIdx.x];
    }"""
    out = np.zeros(32, np.int32)
    wb.compile(source, "sm_90").launch(1, 32, [out], lds=201_000)
    assert out.tolist() == list(range(31, -1, -1))


def test_a_fault_is_an_error_and_the_next_launch_works():
    values = np.ones(32, np.float32)
    with pytest.raises(wb.KernelFault, match="ILLEGAL_ADDRESS"):
        wb.compile(ADD, "sm_90").launch(1, 32, [np.int8(0), values, None, np.int32(1)])
    assert (values == 1).all()
    assert_still_works()


def test_a_kernel_that_runs_too_long_is_stopped(monkeypatch):
    monkeypatch.setenv("WORKBENCH_GPU_SECONDS", "0.2")
    with pytest.raises(wb.KernelFault, match=r"still running after 0\.2 s"):
        wb.compile(SPIN, "sm_90").launch(1, 32, [np.int64(2 * 10**9)])
    monkeypatch.delenv("WORKBENCH_GPU_SECONDS")
    assert_still_works()


def test_stamps_count_a_known_wait():
    source = """#include "probe.hpp"
    __global__ void k(long long cycles WB_STAMP_PARAMETER) {
      WB_STAMP_BEGIN();
      for (int i = 0; i < 3; ++i) {
        WB_PROBE("wait");
        for (const long long start = clock64(); clock64() - start < cycles;) {}
        WB_PROBE("rest");
      }
    }"""
    kernel = wb.compile(source, "sm_90", defines={"WB_STAMP_CLOCK": 1, "WB_STAMP_WORKGROUP": 1})
    stamps = kernel.launch(2, 64, [np.int64(20_000)]).stamps
    assert stamps.attrs["origin"] == "measured"
    assert stamps["probe"].tolist() == ["wait", "rest"] * 6
    assert (stamps.query("probe == 'wait'")["cycles"] >= 20_000).all()


@pytest.mark.parametrize(("pipeline", "probe"), [("qr", "k_ready"), ("tma_wgmma", "done")])
def test_a_stamped_pipeline_is_still_right(pipeline, probe):
    problem = wb.Problem(b=1, h=1, s=128, s_k=512)
    variant = dispatch(problem, "sm_90", pipeline)
    kernel = variant.compile({"WB_STAMP_CLOCK": 1})
    run = run_variant(problem, variant, make_tensors(problem), kernel=kernel)
    assert run.valid
    assert probe in set(run.launch.stamps["probe"])


def test_a_dump_holds_the_tile_of_the_chosen_iteration():
    run = wb.run("-b=1 -h=1 -s=64 -s_k=200", "sm_90", "qr_async_trload", buffers=1)
    dump = run.dump_lds("k_ready", iteration=1)
    assert dump.attrs["origin"] == "measured"

    def share(keys):
        wanted = run.launch.expected_lds(
            "k", (0, 0, keys), layout=lambda row, col: 2 * (128 * row + (col ^ row % 8 * 8))
        )
        return wb.agreement(dump, wanted)["same_byte"].mean()

    assert share(slice(64, 128)) == 1
    assert share(slice(0, 64)) < 0.2


def test_time_ab_validates_and_gives_the_spread():
    choices = {"box": {}, "async": {"copy": "async"}, "qr": {"pipeline": "qr"}}
    table = wb.time_ab("-b=1 -h=2 -s=500 -repeat=7", choices).set_index("label")
    assert table["valid"].all()
    assert table["same_bits"].tolist() == [True, True, False]
    assert ((table["ms_low"] <= table["ms"]) & (table["ms"] <= table["ms_high"])).all()
    assert set(table["runs"]) == {7}
    assert set(table["origin"]) == {"measured"}


def test_time_ab_runs_every_launch_of_a_plan():
    choices = {"usual": {}, "wide": {"n0": 64}}
    table = wb.time_ab("-b=1 -h=2 -s=1 -s_k=2000 -num_splits=4 -repeat=3", choices)
    assert table["valid"].all() and (table["ms"] > 0).all()


def test_a_kernel_that_changes_its_input_is_caught_on_the_gpu():
    source = "__global__ void wipe(short* v, short* o) { v[threadIdx.x] = o[threadIdx.x] = 0; }"
    wipes = wb.OwnPipeline(wb.compile(source, "sm_90"), lambda p, t: (1, 64, [t.v, t.o]))
    flags = "-b=1 -h=1 -s=8 -d=8"
    assert list(wb.run(flags, "sm_90", wipes).validation.changed_inputs) == ["V"]
    table = wb.time_ab(flags, {"wipes": {"pipeline": wipes}, "qr": {"pipeline": "qr"}})
    assert table["valid"].tolist() == [False, True]
    assert "changed its input V" in table["reason"][0]


def test_a_sweep_is_measured():
    table = wb.sweep(["-b=1 -h=1 -s=200"], target="sm_90", pipeline=["qr", "tma_wgmma"])
    assert table[["status", "time_origin"]].to_numpy().tolist() == [["valid", "measured"]] * 2


def test_a_study_measures_its_step_again():
    outcome = wb.study("d256-lds")["on_hopper"].compute()
    assert outcome.holds
    assert any("measured now on an NVIDIA" in caption for caption in outcome.exhibits)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def torch_inputs(torch):
    """[b, s, h, d] in memory, as a model has them."""
    torch.manual_seed(0)
    q, k, v = torch.randn(2, 200, 3, 4, 64, device="cuda", dtype=torch.bfloat16).unbind(2)
    return q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)


@pytest.mark.parametrize("pipeline", ["tma_wgmma", "qr_async_trload"])
def test_torch_tensors_are_used_in_place(torch, pipeline, monkeypatch):
    q, k, v = torch_inputs(torch)
    packed = []
    monkeypatch.setattr(
        "workbench.api.kernel.pack_arguments",
        lambda *given: packed.append(arguments.pack_arguments(*given)) or packed[-1],
    )
    out, lse = wb.attention(q, k, v, "t", return_lse=True, target="sm_90", pipeline=pipeline)
    for tensor in (q, k, v, out):
        assert tensor.data_ptr().to_bytes(8, "little") in packed[0].data
    assert {buffer.name for buffer in packed[0].buffers} <= {"sequences", "tickets"}
    hidden = torch.ones(200, 200, device="cuda").triu(1).bool()
    scores = (q.double() @ k.double().mT / 8).masked_fill(hidden, -torch.inf)
    torch.testing.assert_close(out.double(), scores.softmax(-1) @ v.double(), atol=0.02, rtol=0.01)
    torch.testing.assert_close(lse.double(), scores.logsumexp(-1), atol=1e-3, rtol=1e-3)


def test_a_bias_and_sinks_on_the_gpu_and_work_on_another_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        q, k, v = torch_inputs(torch)
        bias, sinks = torch.randn(4, 1, 200, device="cuda"), torch.randn(4, device="cuda")
        out = wb.attention(q, k, v, bias=bias, sink_logits=sinks, target="sm_90")
        scores = q.double() @ k.double().mT / 8 + bias
        weights = torch.cat([scores, sinks[:, None, None].expand(2, 4, 200, 1)], -1).softmax(-1)
        torch.testing.assert_close(
            out.double(), weights[..., :-1] @ v.double(), atol=0.02, rtol=0.01
        )


def test_gpu_tensors_that_cannot_be_used_are_refused(torch):
    q, k, v = torch_inputs(torch)
    cases = {
        "all on the GPU or all on the host": (q, k.cpu(), v),
        "never copied": (q[..., 1:57], k[..., :56], v),
        "no kernel takes": (q.int(), k.int(), v.int()),
        "cannot be shared through DLPack": (q.clone().requires_grad_(), k, v),
    }
    for message, operands in cases.items():
        with pytest.raises(wb.WorkbenchError, match=message):
            wb.attention(*operands, target="sm_90")
    with pytest.raises(wb.Unsupported, match='pass target="sm_90"'):
        wb.attention(q, k, v)
    with pytest.raises(wb.Unsupported, match="only arrays on the host"):
        wb.paged_attention(q[0], k, v, [[0]], [4], [0, 4], target="sm_90")


def test_tensors_beyond_4_gib(torch):
    q, k, v = torch.empty(3, 9, 1, 2**22, 64, device="cuda", dtype=torch.float16)[..., :300, :]
    for tensor in (q, k, v):
        tensor.normal_()
    for pipeline in ("tma_wgmma", "qr_async_trload"):
        out = wb.attention(q, k, v, target="sm_90", pipeline=pipeline)
        exact = (q.double() @ k.double().mT / 8).softmax(-1) @ v.double()
        torch.testing.assert_close(out.double(), exact, atol=2e-3, rtol=0.01)


@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries_get_their_own_kind_back(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    xp = pytest.importorskip(library)
    on_host = np.random.default_rng(0).standard_normal((3, 1, 2, 90, 64)).astype(np.float16)
    q, k, v = map(xp.asarray, on_host)
    out = wb.attention(q, k, v, target="sm_90")
    assert type(out) is type(q)
    assert out.tolist() == wb.attention(*on_host, target="sm_90").tolist()
