"""From one compute unit to a grid on a device."""

import numpy as np
import pytest

import workbench as wb
from workbench.model.devices import _TABLES, DEVICES, _inherited, find_device
from workbench.model.placement import critical_queues

UNITS = 256
ALONE = 100_000  # LDS bytes that keep a second workgroup off the unit

SOURCE = r"""
extern "C" __global__ void spin(const int *trips) {
  for (int i = trips[blockIdx.x + gridDim.x * blockIdx.y]; i > 0; --i)
    asm volatile("s_nop 15\ns_nop 15");
}
extern "C" __global__ void multiply(int trips) {
  for (int i = 0; i < trips; ++i)
    asm volatile(".rept 16\nv_mfma_f32_32x32x16_bf16 v[16:31], v[4:7], v[8:11], v[16:31]\n.endr"
                 ::: "v31");
}
extern "C" __global__ void stream(const uint4 *data, int step, unsigned *out) {
  unsigned sum = 0;
#pragma unroll 8
  for (int i = 0; i < 64; ++i) {
    const uint4 value = data[blockIdx.x * step + i * 256 + threadIdx.x];
    sum += value.x + value.y + value.z + value.w;
  }
  if (sum) *out = sum;
}
"""


def launch(name, grid, block, args, lds=0, **options):
    return wb.compile(SOURCE, name=name).launch(grid, block, args, lds, check=False, **options)


def spin(trips, lds=ALONE, **options):
    trips = np.atleast_2d(trips).astype(np.int32)
    return launch("spin", trips.shape[::-1], 64, [trips], lds, **options)


@pytest.fixture(scope="module")
def one():
    return spin([200]).cycles


def test_a_last_partial_round_costs_a_whole_one(one):
    rounds = [spin([200] * n, sample=1).cycles / one for n in (UNITS, UNITS + 1, 2 * UNITS)]
    assert rounds == pytest.approx([1, 2, 2], rel=0.02)


def test_resident_workgroups_hide_each_others_stalls(one):
    assert spin([200] * 4 * UNITS, lds=0, sample=1).cycles == pytest.approx(one, rel=0.02)


def test_a_long_queue_is_extrapolated(one):
    profile = spin(np.full((50, UNITS), 200), sample=1).profile()
    assert profile.summary().extrapolated_cycles > 0
    assert profile.cycles == pytest.approx(50 * one, rel=0.02)


def test_the_order_of_unequal_workgroups_matters(one):
    trips = np.array([600] + [200] * 2 * UNITS)
    assert spin(trips).cycles == pytest.approx(3 * one, rel=0.03)
    assert spin(trips[::-1]).cycles == pytest.approx(5 * one, rel=0.03)


@pytest.mark.parametrize("flat", [False, True])
def test_a_sample_of_a_causal_grid_gives_the_cycles_of_all_of_it(flat):
    trips = np.tile(10 * np.arange(1, 25), (60, 1))
    trips = trips.ravel() if flat else trips
    assert spin(trips, sample=2).cycles == pytest.approx(spin(trips).cycles, rel=0.1 if flat else 0)


@pytest.mark.parametrize("seed", range(5))
def test_placement_finds_a_unit_no_lighter_than_the_mean(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 100, rng.integers(1, 900)).astype(float)
    queues = critical_queues(sizes, 32, 8, resident=1 + seed)
    assert max(sizes[queue].sum() for queue in queues) >= max(sizes.sum() / 32, sizes.max())
    assert all(len(set(queue % 8)) == 1 for queue in queues)


def test_private_data_is_bound_by_bandwidth_and_shared_data_is_not():
    data, out = np.zeros(2**29, np.uint8), np.zeros(1, np.uint32)
    private, shared = (
        launch("stream", 4 * UNITS, 256, [data, np.int32(step), out], sample=1).profile()
        for step in (64 * 256, 0)
    )
    rate = 4 * UNITS * 64 * 256 * 16 / private.cycles * private.summary().clock_mhz / 1e3
    assert 0.9 < rate / find_device("MI355X")["hbm_gb_per_second"] < 1
    assert private.roofline().set_index("resource").utilization.idxmax() == "hbm"
    assert shared.cycles < private.cycles / 3


def test_busy_matrix_pipes_lower_the_clock():
    few, full = (launch("multiply", n, 256, [np.int32(50)], sample=1) for n in (8, UNITS))
    assert few.cycles == pytest.approx(full.cycles, rel=0.01)
    assert few.profile().summary().clock_mhz == 2400
    assert full.profile().summary().clock_mhz < 1600
    assert full.modelled_seconds("MI350X") > full.modelled_seconds("MI355X")
    assert full.modelled_seconds() == full.modelled_seconds("mi355x")


def test_the_clock_follows_the_load_that_the_roofline_shows():
    flags = "-prec=bf16 -b=4 -h=32 -h_k=1 -s=1024 -d=128 -mask=t -v=0"
    profile = wb.run(flags, sample=1, check=False).launch.profile()
    load = profile.roofline().set_index("resource").utilization["matrix"]
    assert 0.3 < load < 0.9
    assert profile.summary().clock_mhz == round(find_device("MI355X").clock_mhz(load))


def test_bad_requests_are_refused_by_name():
    with pytest.raises(wb.Unsupported, match="MI300X does not run gfx950"):
        spin([1]).modelled_seconds("MI300X")
    with pytest.raises(wb.Unsupported, match="unknown device 'H100'"):
        spin([1]).modelled_seconds("H100")
    with pytest.raises(wb.Unsupported, match="at most"):
        _ = launch("multiply", (2**16, 2**15), 64, [np.int32(1)], sample=1).cycles
    with pytest.raises(wb.NotCollected, match="timing"):
        _ = spin([1], timing=False).cycles


@pytest.mark.parametrize("name", DEVICES)
def test_the_clock_falls_from_its_peak_to_its_loaded_value(name):
    device = find_device(name)
    clocks = [device.clock_mhz(load) for load in np.linspace(0, 1, 11)]
    assert clocks == sorted(clocks, reverse=True)
    assert [clocks[0], clocks[-1]] == pytest.approx([device["peak_mhz"], device["loaded_mhz"]])


@pytest.mark.parametrize("device", DEVICES)
def test_every_constant_names_a_listed_source(device):
    assert {source for _, source in _inherited(device).values()} <= _TABLES["sources"].keys()
