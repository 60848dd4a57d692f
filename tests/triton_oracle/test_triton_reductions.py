import numpy as np
import pytest
import triton
import triton.language as tl

WARPS = [4, pytest.param(1, marks=pytest.mark.wide), pytest.param(8, marks=pytest.mark.wide)]


@triton.jit
def statistics(X, RowSum, RowMax, ColumnMin, RowArgmax, R: tl.constexpr, C: tl.constexpr):
    rows, columns = tl.arange(0, R), tl.arange(0, C)
    x = tl.load(X + rows[:, None] * C + columns[None, :])
    tl.store(RowSum + rows, tl.sum(x, 1))
    tl.store(RowMax + rows, tl.max(x, 1))
    tl.store(ColumnMin + columns, tl.min(x, 0))
    tl.store(RowArgmax + rows, tl.argmax(x, 1))


@pytest.mark.parametrize("warps", WARPS)
@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.int64, marks=pytest.mark.wide)])
def test_reductions_along_both_axes(run, rng, warps, dtype):
    x = rng.integers(-1000, 1000, (16, 256)).astype(dtype) * 2**30
    sums, maxima, minima = np.zeros(16, dtype), np.zeros(16, dtype), np.zeros(256, dtype)
    argmax = np.zeros(16, np.int32)
    run(statistics, (1,), x, sums, maxima, minima, argmax, R=16, C=256, num_warps=warps)
    np.testing.assert_array_equal(sums, x.sum(1))
    np.testing.assert_array_equal(maxima, x.max(1))
    np.testing.assert_array_equal(minima, x.min(0))
    np.testing.assert_array_equal(argmax, x.argmax(1))


@triton.jit
def softmax_and_norm(X, Softmax, Normed, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside, offsets = columns < n, tl.program_id(0) * n + columns
    x = tl.load(X + offsets, mask=inside, other=float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x, 0))
    tl.store(Softmax + offsets, weights / tl.sum(weights, 0), mask=inside)
    centred = tl.where(inside, x - tl.sum(tl.where(inside, x, 0.0), 0) / n, 0.0)
    tl.store(Normed + offsets, centred * tl.rsqrt(tl.sum(centred * centred, 0) / n), mask=inside)


@pytest.mark.parametrize("warps", WARPS)
def test_softmax_and_layer_norm(run, rng, warps):
    x = rng.normal(0, 3, (5, 781)).astype(np.float16)
    softmax, normed = np.zeros((2, *x.shape), np.float32)
    run(softmax_and_norm, (5,), x, softmax, normed, np.int32(781), BLOCK=1024, num_warps=warps)
    x = x.astype(np.float64)
    np.testing.assert_allclose(softmax, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    expected = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    np.testing.assert_allclose(normed, expected, atol=1e-5)


@triton.jit
def scans(X, Forward, Backward, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + offsets)
    tl.store(Forward + offsets, tl.cumsum(x, 0))
    tl.store(Backward + offsets, tl.cumsum(x.to(tl.float32), 0, reverse=True))


@pytest.mark.parametrize("warps", WARPS)
def test_scans(run, rng, warps):
    x = rng.integers(-1000, 1000, (2, 1024), np.int32)
    forward, backward = np.zeros_like(x), np.zeros(x.shape, np.float32)
    run(scans, (2,), x, forward, backward, BLOCK=1024, num_warps=warps)
    np.testing.assert_array_equal(forward, x.cumsum(1))
    np.testing.assert_array_equal(backward, x[:, ::-1].cumsum(1)[:, ::-1])


@triton.jit
def sort_and_count(X, Sorted, Counts, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    x = tl.load(X + offsets)
    tl.store(Sorted + offsets, tl.sort(x))
    tl.store(Counts + tl.arange(0, 64), tl.histogram(x, 64))


@pytest.mark.wide
def test_sort_and_histogram(run, rng):
    x = rng.integers(0, 64, 512, np.int32)
    ordered, counts = np.zeros_like(x), np.zeros(64, np.int32)
    run(sort_and_count, (1,), x, ordered, counts, BLOCK=512)
    np.testing.assert_array_equal(ordered, np.sort(x))
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=64))


@triton.jit
def transpose(X, Y, R: tl.constexpr, C: tl.constexpr):
    rows, columns = tl.arange(0, R), tl.arange(0, C)
    x = tl.load(X + rows[:, None] * C + columns[None, :])
    tl.store(Y + columns[:, None] * R + rows[None, :], x.T)


@pytest.mark.parametrize(
    "dtype", [np.int16, *(pytest.param(t, marks=pytest.mark.wide) for t in (np.int8, np.int64))]
)
def test_transpose_through_lds(run, rng, dtype):
    x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (32, 128), dtype)
    y = np.zeros((128, 32), dtype)
    run(transpose, (1,), x, y, R=32, C=128)
    np.testing.assert_array_equal(y, x.T)


@triton.jit
def atomics(Bins, Values, Count, Sum, Max, Bits, Wide, Ticket, Tickets, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    bins, values = tl.load(Bins + offsets), tl.load(Values + offsets)
    tl.atomic_add(Count + bins, 1)
    tl.atomic_add(Sum + bins, values.to(tl.float32), sem="relaxed")
    # On gfx9, Triton 3.9 first combines a wave's lanes with v_max_u32, which is wrong below zero.
    tl.atomic_max(Max + bins, tl.abs(values), sem="relaxed")
    tl.atomic_xor(Bits + bins, values, sem="relaxed")
    tl.atomic_add(Wide + bins, values.to(tl.int64) << 24, sem="relaxed")
    tl.store(Tickets + tl.program_id(0), tl.atomic_add(Ticket, 1))


def test_atomics_across_workgroups(run, rng):
    bins, values = rng.integers(0, 13, 1536, np.int32), rng.integers(-999, 999, 1536, np.int32)
    count, maximum, bits = np.zeros((3, 16), np.int32)
    total, wide = np.zeros(16, np.float32), np.zeros(16, np.int64)
    ticket, tickets = np.zeros(1, np.int32), np.zeros(6, np.int32)
    run(atomics, (6,), bins, values, count, total, maximum, bits, wide, ticket, tickets, BLOCK=256)
    groups = [values[bins == index] for index in range(16)]
    assert count.tolist() == [len(group) for group in groups]
    assert total.tolist() == [group.sum() for group in groups]
    assert maximum.tolist() == [abs(group).max(initial=0) for group in groups]
    assert bits.tolist() == [np.bitwise_xor.reduce(group) for group in groups]
    assert wide.tolist() == [int(group.sum()) << 24 for group in groups]
    assert sorted(tickets) == list(range(6))
