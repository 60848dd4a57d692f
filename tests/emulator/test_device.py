import random
import struct

import numpy as np
import pytest

import workbench as wb
from workbench.backends.emulator import EmulatorBackend
from workbench.backends.options import LaunchOptions
from workbench.emulator import address_space
from workbench.emulator.device import Device

SOURCE = """
__device__ int calls = 7;
extern "C" __global__ void count(int* out) { *out = calls++; }
extern "C" __global__ void gather(const int* const* table, int* out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = *table[blockIdx.x * 64 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = staged[63 - threadIdx.x];
}
extern "C" __global__ void bump(int* const* table) {
  __shared__ int staged[64];
  staged[threadIdx.x] = table[0][threadIdx.x];
  __syncthreads();
  table[0][threadIdx.x] = staged[63 - threadIdx.x] + 1;
}
"""


@pytest.fixture(scope="module")
def code():
    return wb.compile(SOURCE, name="count").code


def launch(device, code, name, *addresses, grid=1, block=1):
    block_bytes = struct.pack(f"<{len(addresses)}Q", *addresses)
    request = wb.Kernel(code, name).request(grid, block, block_bytes, 0, LaunchOptions())
    return wb.Launch(request, EmulatorBackend(device).launch(request))


def test_a_modules_variables_last_until_it_is_unloaded(code):
    device = Device()
    out = device.allocate(4, "out")
    for expected in (7, 8):
        launch(device, code, "count", out.address)
        assert out.array.view(np.int32)[0] == expected
    module = device.load(code)
    assert device.view(*module.variable("calls")).view(np.int32).tolist() == [9]
    device.unload(module)
    launch(device, code, "count", out.address)
    assert out.array.view(np.int32)[0] == 7


def test_a_table_reaches_thousands_of_allocations_by_name(code):
    device = Device()
    cells = [device.adopt(np.array([n], np.int32), f"cell {n}") for n in range(4096)]
    table = device.adopt(np.array([cell.address for cell in cells], np.uint64), "table")
    out = device.adopt(np.zeros((64, 64), np.int32), "out")
    done = launch(device, code, "gather", table.address, out.address, grid=64, block=64)
    assert np.array_equal(out.array, np.arange(4096).reshape(64, 64)[:, ::-1])
    assert done.lds(workgroup=63)["region"][4 * 5] == f"cell {63 * 64 + 5}"
    assert set(done.lds_map(workgroup=1)["region"]) == {f"cell {n}" for n in range(64, 128)}


@pytest.mark.parametrize("at_host_address", [False, True])
def test_a_probe_sees_memory_behind_a_table_as_it_was(code, at_host_address):
    device, values = Device(), np.arange(64, dtype=np.int32)
    data = device.adopt(values, "data", at_host_address)
    assert (data.address == values.ctypes.data) == at_host_address
    table = device.adopt(np.array([data.address], np.uint64), "table")
    done = launch(device, code, "bump", table.address, block=64)
    device.free(data)
    assert values[0] == 64
    assert done.lds()["value"][:256:4].tolist() == list(range(64))


@pytest.mark.parametrize(
    ("offset", "is_freed", "cause"),
    [
        (0, True, "byte 0 of 'out' is to memory that was freed"),
        (8, False, "byte 8 of 'out' is outside its 8 bytes"),
        (-(2**32), False, "byte -4294967296 of 'out' is outside"),
    ],
)
def test_a_stray_pointer_names_its_allocation(code, offset, is_freed, cause):
    device = Device()
    out = device.allocate(8, "out")
    if is_freed:
        device.free(out)
    device.allocate(8, "later")
    with pytest.raises(wb.KernelFault, match=cause):
        launch(device, code, "count", out.address + offset)


def test_a_host_pointer_is_called_one(code):
    with pytest.raises(wb.KernelFault, match="address of the host"):
        launch(Device(), code, "count", np.zeros(1 << 24, np.int32).ctypes.data)


def test_allocations_never_overlap_even_when_addresses_run_out(monkeypatch):
    monkeypatch.setattr(address_space, "GAPS", ((float("inf"), 1 << 39),))
    chance, device, live = random.Random(0), Device(), []
    for step in range(1000):
        if len(live) > chance.randrange(40):
            device.free(gone := live.pop(chance.randrange(len(live))))
            assert device.find(gone.address) is None
        live.append(device.allocate(chance.randrange(3), str(step)))
        assert all(device.find(one.address) is one for one in live)


def test_misuse_is_refused():
    device, array = Device(), np.zeros(8, np.uint8)
    mapped = device.adopt(array, "first", at_host_address=True)
    with pytest.raises(wb.WorkbenchError, match="'second' overlaps 'first'"):
        device.adopt(array[4:], "second", at_host_address=True)
    with pytest.raises(wb.WorkbenchError, match="no allocation holds 9 bytes"):
        device.view(mapped.address, 9)
    device.free(mapped)
    with pytest.raises(wb.WorkbenchError, match="not allocated"):
        device.free(mapped)
    with pytest.raises(wb.WorkbenchError, match="memory lacks"):
        device.allocate(1 << 50, "huge")
