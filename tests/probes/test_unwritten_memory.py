"""`global_uninitialized`: bytes that nothing wrote, on their way to an output."""

import gc
import itertools
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.emulator import written
from workbench.programs.emulation import Emulation, Settings

TARGETS = ["gfx942", "gfx950", "gfx1250"]
SOURCE = r"""
#define T threadIdx.x
#define I (blockIdx.x * 64 + T)
#define KERNEL extern "C" __global__ void
KERNEL fill_and_use(unsigned* work, unsigned* out, int count) {
  if (T < count) work[T] = T;
  asm volatile("" ::: "memory");
  out[T] = work[T] + 1;
}
KERNEL fill(float* work, int count) { if (I < count) work[I] = T; }
KERNEL twice(const float* work, float* out) { out[I] = 2 * work[I]; }
KERNEL copy(const float* work, float* out) { out[T] = work[T]; }
KERNEL copy_bytes(const char* work, char* out, int step) { out[T] = work[T * step]; }
KERNEL copy_halves(const short* work, short* out) { out[T] = work[T]; }
KERNEL select(const float* work, float* out, int count) {
  float x = work[T];
  asm volatile("" : "+v"(x));
  out[T] = T < count ? x : 0;
}
KERNEL clamp(const float* work, float* out) { out[T] = work[T] > 1 ? 5 : 7; }
KERNEL narrow(const float* work, __bf16* out) { out[T] = __bf16(work[T]); }
KERNEL uniform(const unsigned* __restrict__ work, unsigned* out, unsigned mask) {
  out[T] = work[0] & mask;
}
KERNEL staged(const float* work, float* out) {
  __shared__ float tile[64];
#if defined(__gfx1250__)
  tile[T] = work[T];
#else
  __builtin_amdgcn_global_load_lds((__attribute__((address_space(1))) void*)(work + T),
                                   (__attribute__((address_space(3))) void*)tile, 4, 0, 0);
  __builtin_amdgcn_s_waitcnt(0);
#endif
  __syncthreads();
  out[T] = tile[63 - T];
}
KERNEL sum(float* work, float value) {
  asm volatile("global_atomic_add_f32 %0, %1, off" :: "v"(work + T), "v"(value) : "memory");
}
KERNEL exchange(unsigned* work, unsigned* out, int keeps) {
  const unsigned old =
      __scoped_atomic_exchange_n(work + T, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  out[T] = keeps ? old : 0;
}
"""


@cache
def kernels_for(target):
    code = wb.compile(SOURCE, target, name="fill").code
    return {name: wb.Kernel(code, name) for name in code.kernels}


@pytest.fixture(scope="module")
def kernels():
    return kernels_for("gfx950")


def named(*values):
    scalars = {int: np.int32, float: np.float32}
    typed = [scalars.get(type(value), lambda same: same)(value) for value in values]
    return dict(zip(("work", "out", "last"), typed, strict=False))


def found(kernel, *args, grid=1, **options):
    findings = kernel.launch(grid, 64, named(*args), **options, backend="emulator").findings
    assert set(findings["kind"]) <= {"global_uninitialized"}
    return list(findings["advice"])


def zeros(dtype=np.float32, size=64):
    return np.zeros(size, dtype)


@pytest.mark.parametrize("target", TARGETS)
def test_one_unwritten_element_is_named(target):
    kernel = kernels_for(target)["fill_and_use"]
    assert not found(kernel, wb.empty(1024, np.uint32), zeros(np.uint32), 64)
    (advice,) = found(kernel, wb.empty(1024, np.uint32), zeros(np.uint32), 63)
    assert "work[63], which nothing has written" in advice
    assert not found(kernel, np.empty(1024, np.uint32), zeros(np.uint32), 63)


@pytest.mark.parametrize("schedule", ["early", "late"])
@pytest.mark.parametrize("name", ["twice", "staged", "clamp", "narrow"])
@pytest.mark.parametrize("target", TARGETS)
def test_bytes_are_followed_from_launch_to_launch(target, name, schedule):
    kernels = kernels_for(target)
    for count in (64, 63):
        work = wb.empty(64, np.float32)
        assert not found(kernels["fill"], work, count)
        assert len(found(kernels[name], work, zeros(), schedule=schedule)) == 64 - count


def test_a_value_that_is_selected_or_masked_away_is_silent(kernels):
    work = wb.empty(64, np.float32)
    work[:40] = 1
    assert not found(kernels["select"], work, zeros(), 40)
    assert "work[40]" in found(kernels["select"], work, zeros(), 41)[0]
    halves = wb.empty(2, np.float16)
    halves[0] = 1
    assert not found(kernels["uniform"], halves, zeros(), 0xFFFF)
    assert found(kernels["uniform"], halves, zeros(), 0x1FFFF)


def test_views_share_the_marks_of_their_array(kernels):
    work = wb.empty((4, 64), np.float32)
    kernels["fill"].launch(1, 64, named(work[1], 64))
    work[2] = 3
    view = work.reshape(-1)[64:]
    del work
    gc.collect()
    assert not found(kernels["twice"], view, zeros(size=128), grid=2)
    assert "work[128]" in found(kernels["twice"], view, zeros(size=192), grid=3)[0]


def test_a_copy_stays_unwritten_until_the_host_overwrites_it(kernels):
    first, second = wb.empty(64, np.float32), wb.empty(64, np.float32)
    assert found(kernels["copy"], first, second)
    assert "filled from unwritten memory" in found(kernels["twice"], second, zeros())[0]
    second[:] = np.nan
    assert not found(kernels["twice"], second, zeros())
    assert found(kernels["clamp"], first, second)
    second[:] = 7  # What the kernel left there.
    assert not found(kernels["twice"], second, zeros())


def test_a_workspace_is_no_output(kernels):
    first, second = (written.workspace(64, np.float32) for _ in range(2))
    assert not found(kernels["clamp"], first, second)
    assert not found(kernels["select"], second, zeros(), 0)
    assert found(kernels["twice"], second, zeros())


def test_an_atomic_needs_its_first_value_and_an_exchange_does_not(kernels):
    work = wb.empty(64, np.float32)
    assert "accumulates into work[0]" in found(kernels["sum"], work, 1.0, grid=4)[0]
    assert found(kernels["twice"], work, zeros())
    work[:] = 0
    assert not found(kernels["sum"], work, 1.0, grid=4)
    flags = wb.empty(64, np.uint32)
    assert not found(kernels["exchange"], flags, zeros(np.uint32), 0)
    assert not found(kernels["exchange"], flags, zeros(np.uint32), 1)
    assert found(kernels["exchange"], wb.empty(64, np.uint32), zeros(np.uint32), 1)


DTYPES = [np.uint8, np.int16, np.int32, np.int64, np.float16, ml_dtypes.bfloat16, np.float32]


@pytest.mark.parametrize("dtype", [*DTYPES, np.float64, ml_dtypes.float8_e4m3fn])
def test_what_the_host_writes_is_never_unwritten(kernels, dtype):
    chance = np.random.default_rng(0)
    size = 64 * 64 * 4 // np.dtype(dtype).itemsize
    fills = [
        lambda work: work.view(np.uint8).fill(0xFF),
        lambda work: work.fill(0),
        lambda work: np.copyto(work, work[5].copy()),
        lambda work: np.copyto(work.view(np.uint8), chance.integers(0, 256, work.nbytes, np.uint8)),
    ]
    for fill in fills:
        work = wb.empty(size, dtype)
        assert found(kernels["twice"], work, zeros(size=4096), grid=64)
        fill(work)
        assert not found(kernels["twice"], work, zeros(size=4096), grid=64)


def test_scattered_bytes_that_equal_the_poison_count_as_written(kernels):
    work = wb.empty(64 * 100, np.uint8)
    work[100::100] = work[100::100].copy()
    work[0] ^= 1
    assert not found(kernels["copy_bytes"], work, zeros(np.int8), 100)


def test_marks_are_exact_to_the_byte(kernels):
    work = wb.empty(256, np.uint8)
    kernels["copy_bytes"].launch(1, 63, named(zeros(np.int8), work, 1), backend="emulator")
    assert "work[63]" in found(kernels["copy_bytes"], work, zeros(np.int8), 1)[0]
    halves = wb.empty(64, ml_dtypes.bfloat16)
    halves[:63] = 1
    assert "work[63]" in found(kernels["copy_halves"], halves, zeros(np.int16))[0]


@pytest.mark.parametrize("options", [{"sample": 1}, {"check": False, "timing": False}])
def test_a_sampled_or_unchecked_launch_raises_no_alarm_in_the_next(kernels, options):
    work = wb.empty(256, np.float32)
    kernels["fill"].launch(4, 64, named(work, 256), **options)
    assert not found(kernels["twice"], work, zeros(size=256), grid=4)


def test_first_nan_names_unwritten_memory(kernels):
    work = wb.empty(64, np.float32)
    work[:60] = 0
    for name, args in (("twice", [work, zeros()]), ("sum", [work, 1.0])):
        launch = kernels[name].launch(1, 64, named(*args))
        for _ in range(2):
            assert list(launch.first_nan().cause) == [
                "it reads work[60], which nothing has written"
            ]


def test_first_nan_follows_an_atomic(kernels):
    work = zeros()
    assert kernels["sum"].launch(1, 64, named(work, 1.0)).first_nan().empty
    work[9] = np.nan
    (row,) = kernels["sum"].launch(2, 64, named(work, 1.0)).first_nan().itertuples()
    assert row.text.startswith("global_atomic_add") and row.cause == "work[9] holds a NaN already"
    work[9] = np.inf
    assert (
        "infinities cancel"
        in kernels["sum"].launch(1, 64, named(work, -np.inf)).first_nan().cause[0]
    )


def test_a_capture_shows_the_finding_again(kernels, tmp_path):
    emulation = Emulation(Settings(capture=str(tmp_path / "capture")))
    work = emulation.device.allocate(256, "work")
    emulation.launch(kernels["fill"], 1, 64, named(np.uint64(work.address), 50))
    live = emulation.launch(kernels["twice"], 1, 64, named(np.uint64(work.address), zeros()))
    capture = wb.open_capture(tmp_path / "capture")
    assert list(capture.table.findings) == [0, 1]
    assert list(live.findings.kind) == ["global_uninitialized"]
    assert capture[1].findings.equals(live.findings)
    assert capture[1].first_nan().equals(live.first_nan())


def test_the_runtime_s_copies_and_fills_move_the_marks(kernels):
    emulation = Emulation(Settings())
    first, second = (emulation.device.allocate(256, name) for name in "ab")

    def copied_to_output():
        args = named(np.uint64(second.address), zeros(np.int8), 1)
        return list(emulation.launch(kernels["copy_bytes"], 1, 64, args).findings.advice)

    written.stored(first.array[:62])  # With bytes that equal the poison.
    second.array[:] = first.array
    written.stored(second.array, first.array)
    assert "[62], which was filled" in copied_to_output()[0]
    written.stored(second.array)
    assert not copied_to_output()


def test_poison_is_a_nan_in_every_wide_float():
    for dtype, _ in itertools.product((np.float16, ml_dtypes.bfloat16, "f4", "f8"), range(3)):
        assert np.isnan(wb.empty((3, 5000), dtype)).all()


@pytest.mark.parametrize("args", [(-1, "f4"), (4, "no such type"), (4, object), (1 << 60, "f4")])
def test_a_wrong_shape_or_type_is_refused(args):
    with pytest.raises(wb.WorkbenchError):
        wb.empty(*args)


def test_an_array_may_have_no_axis_or_no_element():
    assert wb.empty((), np.float32).shape == () and wb.empty((0, 3), np.int8).shape == (0, 3)
