"""`kernel[grid](...)` on NumPy arrays under `wb.emulate`. It needs no torch."""

import contextvars
import math

import ml_dtypes
import numpy as np
import pytest
from outermost import outermost

import workbench as wb

triton = pytest.importorskip("triton")
import triton.language as tl  # noqa: E402
from triton.testing import do_bench, do_bench_cudagraph  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402
from triton_kernels import DESCRIPTOR_TARGETS, accumulate, add, copy_tile, double, racy, show  # noqa: E402

TARGETS = {"gfx942": 64, "gfx950": 64, "gfx1250": 32}


def numbers(count=300, dtype=np.float32):
    return np.arange(count).astype(dtype)


def tuned(**options):
    configs = [triton.Config({"BLOCK": block}, num_warps=1) for block in (64, 1024)]
    return triton.autotune(configs, key=["n"], **options)(accumulate)


def by_block(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def test_one_function_runs_on_each_target_in_turn():
    for target in [*TARGETS, "gfx942"]:
        x, out = numbers(), np.zeros(300, np.float32)
        with wb.emulate(target) as capture:
            compiled = add[(3,)](x, x, out, np.int32(300), BLOCK=128)
        assert (out == 2 * x).all()
        assert compiled.metadata.target.arch == target
        assert capture[0].device == f"emulated {target}"
        assert len(capture.table) == 1 and capture.findings.empty


@outermost
def test_leaving_undoes_everything():
    def state():
        owners = (triton.JITFunction, triton.runtime.Autotuner, triton.runtime.driver)
        return [dict(vars(owner)) for owner in owners], do_bench.__code__

    before = state()
    with pytest.raises(ZeroDivisionError), wb.emulate("gfx950"):
        compiled = add[(1,)](*[numbers()] * 3, 1, BLOCK=128)
        raise ZeroDivisionError
    assert state() == before
    assert compiled.module is None


def test_the_innermost_emulation_takes_the_launch():
    x = numbers()
    with wb.emulate("gfx942") as outer:
        with wb.emulate("gfx950") as inner:
            add[(3,)](x, x, x, 300, BLOCK=128)
        add[(3,)](x, x, x, 300, BLOCK=128)
    assert (x == 4 * numbers()).all()
    assert (outer[0].device, inner[0].device) == ("emulated gfx942", "emulated gfx950")
    assert len(outer.table) == len(inner.table) == 1


def test_a_fault_names_the_argument():
    x, short = numbers(), np.zeros(200, np.float32)
    with wb.emulate("gfx950"), pytest.raises(wb.KernelFault, match=r"'out'.*triton_kernels\.py"):
        add[(3,)](x, x, short, 300, BLOCK=128)


def test_a_kernel_may_reach_from_a_view_into_the_rest_of_its_array():
    x, out = numbers(), np.zeros(300, np.float32)
    with wb.emulate("gfx950"):
        add[(3,)](x[4:5], x[8:9], out, 280, BLOCK=128)
        with pytest.raises(wb.KernelFault, match="'y'"):
            add[(3,)](x, x[8:9], out.copy(), 300, BLOCK=128)
    assert (out[:280] == x[4:284] + x[8:288]).all()


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_small_floats(dtype):
    x, out = numbers(dtype=dtype), np.zeros(300, np.float32)
    with wb.emulate("gfx950"):
        add[(3,)](x, x, out, 300, BLOCK=128)
    assert (out == 2 * x.astype(np.float32)).all()


def test_scalars_and_tuples():
    @triton.jit
    def store(out, pair, wide, flag, real: tl.float64, nothing):
        tl.store(out + 0, pair[0])
        tl.store(out + 1, tl.load(pair[1]))
        tl.store(out + 2, wide)
        tl.store(out + 3, flag.to(tl.int32))
        tl.store(out + 4, real)

    out = np.zeros(5)
    with wb.emulate("gfx950") as capture:
        store[(1,)](out, (-7, np.array([2.5])), -(2**40), True, 0.1, None)
        store[(0,)](out, (5, np.array([2.5])), -(2**40), True, 0.1, None)
    assert out.tolist() == [-7, 2.5, -(2**40), 1, 0.1]
    assert len(capture.table) == 1


@pytest.mark.parametrize(("target", "lanes"), TARGETS.items())
def test_gluon(target, lanes):
    x = numbers(lanes)
    with wb.emulate(target):
        double[(1,)](x, lanes, num_warps=1)
    assert (x == 2 * numbers(lanes)).all()


@pytest.mark.parametrize("target", DESCRIPTOR_TARGETS)
def test_a_descriptor_from_the_host_pads_what_lies_outside(target):
    source, out = numbers(24 * 32).reshape(24, 32), np.ones((16, 32), np.float32)
    with wb.emulate(target):
        copy_tile[(1,)](TensorDescriptor.from_tensor(source, [16, 32]), out, 16, 16, 32)
    assert (out[:8] == source[16:]).all() and not out[8:].any()


# No operation of the language asks for it on these targets, so this is written as Triton's IR.
WITH_SCRATCH = """
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950",
                   "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @note_own_number() {
    %own = ttg.global_scratch_alloc {alignment = 4 : i32, nbytes = 4 : i32} : !tt.ptr<i32>
    %number = tt.get_program_id x : i32
    tt.store %own, %number : !tt.ptr<i32>
    tt.return
  }
}"""


@pytest.mark.skipif(triton.__version__ < "3.8", reason="AMD's backend has no global scratch yet")
def test_global_scratch_comes_from_the_programs_allocator(tmp_path):
    given = []

    def allocate(size, alignment, stream):
        given.append(np.zeros(size, np.int8))
        return given[-1]

    def launch():
        triton.set_allocator(allocate)
        triton.compile(str(tmp_path / "kernel.ttgir"))[(3, 1, 1)]()

    (tmp_path / "kernel.ttgir").write_text(WITH_SCRATCH)
    with wb.emulate("gfx950"):
        contextvars.copy_context().run(launch)
    assert [scratch.view(np.int32).tolist() for scratch in given] == [[0, 1, 2]]


@pytest.mark.parametrize("target", TARGETS)
def test_printing_and_assertions(target, capsys):
    x = np.array([41, 42], np.int32)
    with wb.emulate(target):
        show[(2,)](x, 42, num_warps=1)
        lines = capsys.readouterr().out.splitlines()
        assert {line.split()[-1] for line in lines} == {"41", "42"}
        assert all("value" in line for line in lines)
        show[(2,)](x, 43, num_warps=1, debug=True)
        with pytest.raises(wb.KernelFault, match="the value is too large"):
            show[(2,)](x, 42, num_warps=1, debug=True)


def test_a_finding_is_in_the_capture():
    with wb.emulate("gfx950") as capture:
        racy[(1,)](numbers(128, np.int32), num_warps=2)
    assert "lds_race" in set(capture.findings["kind"])


@outermost
def test_autotuning_picks_the_least_modelled_time_and_leaves_no_trace(tmp_path):
    kernel, n = tuned(cache_results=True), 1 << 16
    x, total = numbers(n), np.ones(n, np.float32)
    with triton.knobs.cache.scope(), wb.emulate("gfx950") as capture:
        triton.knobs.cache.dir = str(tmp_path)
        kernel[by_block](total, x, n)
        assert (total == x + 1).all() and len(capture.table) == 1
        for config in kernel.configs:
            accumulate[by_block](total, x, n, **config.all_kwargs())
    modelled = [1e3 * capture[index].modelled_seconds() for index in (1, 2)]
    trials = [kernel.configs_timings[config][0] for config in kernel.configs]
    assert trials == pytest.approx(modelled, rel=0.02) and modelled[0] != modelled[1]
    assert kernel.best_config is kernel.configs[np.argmin(modelled)]
    assert not kernel.cache and not list(tmp_path.rglob("*autotune*"))


def test_each_target_is_tuned_once_and_hooks_run():
    kernel, calls = tuned(reset_to_zero=["total"]), []
    for config in kernel.configs:
        config.pre_hook = lambda named: calls.append(named["BLOCK"])
    x, total = numbers(), np.ones(300, np.float32)
    with wb.emulate("gfx950"):
        kernel[by_block](total, x, 300)
        assert (total == x).all() and len(calls) == 3
        kernel[by_block](total, x, 300)
        assert len(calls) == 4
        with wb.emulate("gfx942"):
            kernel[by_block](total, x, 300)
        assert len(calls) == 7


def test_do_bench_runs_once_and_gives_modelled_time():
    x = numbers()
    with wb.emulate("gfx950") as capture:
        milliseconds = do_bench(lambda: add[(3,)](x, x, x, 300, BLOCK=128))
        quantiles = do_bench_cudagraph(
            lambda: add[(3,)](x, x, x, 300, BLOCK=128), quantiles=[0.2, 0.8]
        )
        with pytest.warns(UserWarning, match="launched no kernel"):
            assert math.isnan(do_bench(lambda: None))
    assert len(capture.table) == 2
    assert milliseconds == pytest.approx(1e3 * capture[0].modelled_seconds())
    assert quantiles == pytest.approx([milliseconds] * 2)


@outermost
def test_another_release_of_triton_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.5.1")
    with wb.emulate("gfx950"), pytest.raises(wb.Unsupported, match=r"3\.6 to 3\.9.*Triton 3\.5\.1"):
        add[(1,)](*[numbers()] * 3, 1, BLOCK=128)


def test_a_target_that_is_not_emulated_is_refused():
    for target in ("sm_90", "gfx90a"):
        with pytest.raises(wb.WorkbenchError, match=target), wb.emulate(target):
            pass


def test_each_8_bit_float_is_read_as_itself():
    with wb.emulate("gfx942"):
        for dtype in (ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz):
            x, out = numbers(4, dtype), np.zeros(4, np.float32)
            add[(1,)](x, x, out, 4, BLOCK=256)
            assert out.tolist() == [0, 2, 4, 6]
