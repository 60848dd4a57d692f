"""LDS and registers at a place, on a kernel whose every byte is known."""

import numpy as np
import pytest

import workbench as wb

SOURCE = """#include "probe.hpp"
extern "C" __global__ void k(const short* v, float* out) {
  __shared__ short tile[8 * 16 + 8];
  const int i = threadIdx.x, row = i / 16, column = i % 16;
  float sum = 0;
  _Pragma("unroll 1") for (int step = 0; step < 3; ++step) {
    tile[row * 16 + (SWIZZLE ? column ^ row : column)] = v[blockIdx.x * 384 + step * 128 + i];
    __syncthreads();
    WB_PROBE("ready");
    const int mirrored = tile[127 - threadIdx.x];
    WB_PROBE_VALUE("mirrored", mirrored);
    sum += mirrored;
    __syncthreads();
  }
  out[blockIdx.x * 128 + threadIdx.x] = sum;
}"""
V = np.arange(48 * 16, dtype=np.int16).reshape(48, 16) * 37


def run(swizzle=0, target="gfx950", **options):
    kernel = wb.compile(SOURCE, target, defines={"SWIZZLE": swizzle})
    args = {"v": V.copy(), "out": np.zeros(256, np.float32)}
    return kernel.launch(2, 128, args, **{"backend": "emulator"} | options), args


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
@pytest.mark.parametrize("schedule", ["early", "late", 5])
def test_each_byte_has_its_value_element_and_writer(target, schedule):
    launch, _ = run(target=target, schedule=schedule)
    table = launch.lds("ready", workgroup=1, iteration=2)
    tile = table[:256]
    assert tile.value.to_numpy().tobytes() == V[40:].tobytes()
    assert tile.element[::2].tolist() == [f"V[{r},{c}]" for r in range(40, 48) for c in range(16)]
    assert set(tile.writer_line) == {7}
    assert (tile.writer_wave == tile.address // 2 // launch.request.kernel.wave_size).all()
    assert set(table.region[256:]) == {"unwritten"}


def test_a_barrier_a_line_and_a_pc_name_the_same_moment():
    launch, _ = run()
    wanted = launch.lds("ready", iteration=1).value
    assert launch.barriers().line.tolist() == [8, 13] * 3
    read = launch.instructions.query("text.str.startswith('ds_read')").pc.item()
    for at, iteration in (("barrier", 2), ("kernel.hip:10", 1), (read, 1)):
        assert launch.lds(at, iteration=iteration).value.equals(wanted), at


def test_a_probe_sees_the_inputs_as_they_were_and_changes_nothing():
    launch, args = run()
    args["v"][:], args["out"][:] = 0, -1
    assert launch.lds().value[:256].to_numpy().tobytes() == V[16:24].tobytes()
    assert (args["out"] == -1).all()


def test_registers_by_lane():
    table = run()[0].registers("mirrored", iteration=1, dtype=np.int32)
    assert table.value.tolist() == V[8:16].ravel()[::-1].tolist()
    assert table.set_index(["wave", "lane"]).element[1, 3] == "V[11,12]"


def test_two_layouts_agree_by_element_but_not_by_byte():
    plain, swizzled = run()[0], run(swizzle=1)[0]
    table = wb.agreement(swizzled.lds("ready"), plain.lds("ready"), "V")
    assert table.same_element.all()
    assert table.same_byte[:32].all()
    assert table.mismatch[:32].isna().all()
    assert table.mismatch[2 * 34] == "wanted V[2,2], found V[2,0]"
    later = wb.agreement(plain.lds("ready", iteration=1), plain.lds("ready"))
    assert not later.same_element.any()


def test_agreement_with_the_expected_tile():
    launch, _ = run(swizzle=1)
    found = launch.lds("ready", iteration=1)
    right = launch.expected_lds("v", np.s_[8:16], layout=lambda r, c: 32 * r + 2 * (c ^ r))
    assert wb.agreement(found, right).mismatch.isna().all()
    assert wb.agreement(found, launch.expected_lds("v", np.s_[8:16])).mismatch.count() == 7 * 32


def test_the_map_gives_each_fill_its_lifetime():
    launch, _ = run()
    table = launch.lds_map()
    assert table[["region", "start", "end"]].to_numpy().tolist() == [["V", 0, 256]] * 3
    assert table[["written", "last_read"]].to_numpy().tolist() == [[0, 1], [2, 3], [4, 5]]
    budget = launch.lds_budget
    assert (budget.requested, budget.allocated, budget.limit) == (272, 1280, 160 * 1024)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda launch: launch.lds("redy"), "'mirrored', 'ready'"),
        (lambda launch: launch.lds("ready", iteration=3), "3 times"),
        (lambda launch: launch.lds(workgroup=2), "no workgroup 2"),
        (lambda launch: launch.lds(":99"), "nearest lines"),
        (lambda launch: launch.lds(7), "no instruction starts"),
        (lambda launch: launch.registers(names="v900"), "does not use"),
        (lambda launch: launch.registers(dtype=np.float64), "1, 2 or 4 bytes"),
        (lambda launch: launch.expected_lds("k", 0), "no tensor"),
        (lambda launch: wb.agreement(launch.lds(), launch.lds(), "K"), "no region"),
        (lambda launch: launch.banks(launch.instructions.pc[0]), "does not access LDS"),
    ],
)
def test_a_bad_question_gets_a_clear_error(call, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        call(run()[0])
