"""A kernel's own dump of LDS, against the emulator's snapshot of the unchanged kernel."""

import numpy as np
import pytest

import workbench as wb

DUMPING = {"WB_DUMP_LDS": 1}
COUNTER = """
#include "probe.hpp"
__global__ void count(int *out, int stragglers WB_DUMP_PARAMETER) {
  __shared__ int fixed[192];
  extern __shared__ int sized[];
  const int self = threadIdx.x + blockDim.x * threadIdx.y;
  for (int step = 0; step < 3; ++step) {
    fixed[self] = 1000 * step + self;
    sized[self] = blockIdx.y;
    if (self >= stragglers) WB_PROBE("filled");
    __syncthreads();
    out[self] = fixed[191 - self] + sized[191 - self];
    __syncthreads();
  }
}
"""


def dump(target="gfx950", stragglers=0, defines=DUMPING, **choices):
    kernel = wb.compile(COUNTER, target, defines=defines)
    args = [np.zeros(192, np.int32), np.int32(stragglers)]
    return kernel.dump_lds((1, 3), (48, 4), args, 768, **{"at": "filled", **choices})


def assert_holds_the_last_step(table):
    assert table["address"].tolist() == list(range(1536))
    assert table["value"].to_numpy().view(np.int32).tolist() == [*range(2000, 2192), *[1] * 192]


def test_a_users_kernel_dumps_static_and_dynamic_lds(backend):
    assert_holds_the_last_step(dump(workgroup=(0, 1), iteration=2, backend=backend))


@pytest.mark.parametrize("target", ["gfx942", "gfx1250"])
def test_other_targets(target):
    assert_holds_the_last_step(dump(target, workgroup=1, iteration=2))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"iteration": 3}, "3 times, so there is no iteration 3"),
        ({"at": "other"}, r'WB_PROBE\("other"\) 0 times'),
        ({"at": 4096}, "give its name"),
        ({"workgroup": 3}, "no workgroup 3"),
        ({"stragglers": 64}, "do not all come"),
        ({"stragglers": 1}, "do not all come"),
        ({"defines": {}}, "dumps no LDS"),
        ({"defines": DUMPING | {"WB_STAMP_CLOCK": 1}}, "not both"),
    ],
)
def test_no_table_where_there_is_no_whole_dump(choices, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        dump(**choices)


@pytest.mark.wide(share=0.2)
@pytest.mark.parametrize(
    ("target", "pipeline", "d"),
    [
        ("gfx950", "qr", 64),
        ("gfx1250", "qr", 64),
        ("gfx950", "qr_async", 64),
        ("gfx950", "qr_async_trload", 64),
        ("gfx950", "qr_async_trload", 256),
    ],
)
def test_both_ways_agree(target, pipeline, d):
    problem = wb.Problem(prec="bf16", b=1, h=2, s=130, s_k=200, d=d)
    run = wb.run(problem, target, pipeline, backend="emulator", timing=False)
    for place in [("k_ready", 0, 0), ("v_ready", (1, 1), 2), ("done", 3, 0)]:
        dumped = run.dump_lds(*place)
        assert len(dumped) == run.kernel.info.lds_bytes
        snapshot = run.launch.lds(*place).head(len(dumped))
        assert dumped.equals(snapshot[dumped.columns])
        assert wb.agreement(dumped, snapshot)["same_byte"].all()
    assert not wb.agreement(run.dump_lds("k_ready", 0, 1), snapshot)["same_byte"].all()
