"""A kernel cannot make itself right by changing its inputs."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.experiments.baselines import comparison
from workbench.experiments.hard.twists import twisted
from workbench.fmha.problem.inputs import bits, make_tensors
from workbench.fmha.reference import snapshot
from workbench.fmha.reference.forward import reference_outputs
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import validate

TINY = "-prec=fp16 -b=1 -h=1 -s=8 -d=8"
WIPE = """extern "C" __global__ void wipe(short* input, short* o) {
  input[threadIdx.x] = o[threadIdx.x] = 0;
}"""


@pytest.fixture(scope="module")
def wipes_v():
    return wb.OwnPipeline(wb.compile(WIPE), lambda p, t: (1, 64, {"v": t.v, "o": t.o}))


@pytest.fixture(params=["copied", "drawn again"])
def kept(request, monkeypatch):
    if request.param == "drawn again":
        monkeypatch.setattr(snapshot, "_MOST_COPIED_BYTES", 0)


def test_a_kernel_that_wipes_its_input_is_not_valid(wipes_v, kept):
    run = wb.run(TINY, pipeline=wipes_v)
    assert run.line.endswith("valid:n")
    assert "the kernel changed its input V, first at V[0,0,0,0]" in repr(run)
    assert run.validation.wrong_share > 0.9 and (run.validation.error_map() > 1).any(axis=None)
    assert np.array_equal(run.tensors.v, make_tensors(run.problem).v)


def test_sweeps_and_hard_cases_say_so(wipes_v):
    with ThreadPoolExecutor(1) as executor:
        row = wb.sweep(TINY, pipeline=wipes_v, executor=executor, timing=False).iloc[0]
    assert row["status"] == "invalid" and "changed its input V" in row["reason"]
    assert list(wb.try_case(wipes_v, TINY).symptoms) == ["changed_input", "wrong_output"]


def test_a_comparison_says_so_and_gives_the_next_kernel_the_true_inputs(monkeypatch):
    def wipe(t):
        return [wb.compile(WIPE).launch(1, 64, [t.v, t.o], backend="emulator")]

    def right(t):
        t.o[...] = reference_outputs(wb.Problem.from_flags(TINY), t)[0]
        assert t.v.all()
        return wipe(make_tensors(wb.Problem.from_flags(TINY)))

    monkeypatch.setattr(comparison, "_contenders", lambda *_: [("a", "", wipe), ("b", "", right)])
    table = wb.compare_kernels(TINY)
    assert table["status"].tolist() == ["invalid", "valid"]
    assert "changed its input V" in table["note"][0]


@pytest.mark.parametrize(
    "flags",
    [
        "-bias=e -init_sink=1 -iperm=0 -vlayout=c",
        "-bias=a -page_block_size=16 -prec=fp8bf16",
        "-mode=1 -s_qpad=24 -s_kpad=32",
    ],
)
def test_one_changed_bit_of_any_input_fails_a_right_output(flags, kept):
    problem = wb.Problem.from_flags(f"-b=2 -h=2 -s=20 -d=16 {flags}")
    tensors, random = make_tensors(problem), np.random.default_rng(0)
    tensors.o[...] = reference_outputs(problem, tensors)[0]
    before = Snapshot(problem, tensors)
    for name, array in tensors.inputs.items():
        axes = zip(array.shape, array.strides, strict=True)
        place = tuple(int(random.integers(length)) if step else 0 for length, step in axes)
        bits(array)[place] ^= 1
        verdict = validate(problem, tensors, before=before)
        assert verdict.changed_inputs == {name: f"{name}[{','.join(map(str, place))}]"}
        assert not verdict.valid and not verdict.wrong
    assert validate(problem, tensors, before=before).valid


def test_a_sparse_pool_is_watched_by_its_pages_in_use():
    problem = wb.Problem(b=2, h=1, s=20, d=16, page_block_size=16)
    tensors = twisted(problem, make_tensors(problem), "far_apart")
    before, page = Snapshot(problem, tensors), tensors.block_table.max()
    bits(tensors.k)[page, 0, 1, 2] ^= 1
    assert before.restore() == {"K": f"K[{page},0,1,2]"}


def test_large_inputs_are_not_copied():
    problem = wb.Problem(b=1, h=8, s=16, s_k=16384, iperm=0)
    tensors = make_tensors(problem)
    tracemalloc.start()
    try:
        assert not Snapshot(problem, tensors).restore()
        assert tracemalloc.get_traced_memory()[1] < tensors.k.nbytes / 10
    finally:
        tracemalloc.stop()


def test_large_inputs_of_another_origin_give_no_verdict(monkeypatch):
    monkeypatch.setattr(snapshot, "_MOST_COPIED_BYTES", 0)
    problem = wb.Problem.from_flags(TINY)
    tensors = replace(make_tensors(problem), q=np.ones((1, 1, 8, 8), np.float16))
    before = Snapshot(problem, tensors)
    tensors.q[...] = 0
    with pytest.raises(wb.WorkbenchError, match="changed its input Q"):
        validate(problem, tensors, before=before)
