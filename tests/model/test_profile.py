"""The tables of a profile: every cycle is in each of them, once."""

import gzip
import json

import numpy as np
import pytest

import workbench as wb
from workbench.probes.charges import CAUSES, Span, loop_spans

SOURCE = r"""
#include "probe.hpp"
extern "C" __global__ void k(const float *in, float *out, int tiles, int inner) {
  __shared__ float tile[128];
  float sum = 0;
#pragma nounroll
  for (int t = 0; t < tiles; ++t) {
    WB_PROBE("load");
    tile[threadIdx.x] = in[(blockIdx.x * tiles + t) * 128 + threadIdx.x];
    __syncthreads();
    WB_PROBE("use");
#pragma nounroll
    for (int i = 0; i < inner; ++i) sum += tile[(threadIdx.x + i) % 128];
    __syncthreads();
  }
  out[blockIdx.x * 128 + threadIdx.x] = sum;
}
"""
GROUPS, TILES, INNER = 300, 5, 3


def launch_on(target):
    data, out = np.ones((GROUPS, TILES, 128), np.float32), np.zeros((GROUPS, 128), np.float32)
    return wb.compile(SOURCE, target).launch(GROUPS, 128, [data, out, *np.int32([TILES, INNER])])


@pytest.fixture(scope="module", params=["gfx950", "gfx1250"])
def profile(request):
    return launch_on(request.param).profile()


@pytest.mark.parametrize(
    "name",
    ["by_cause", "by_instruction", "by_line", "by_wave", "by_iteration", "by_probe", "timeline"],
)
def test_every_table_holds_every_cycle_once(profile, name):
    table = getattr(profile, name)()
    assert table.cycles.sum() == profile.wave_cycles
    assert table.attrs["origin"] == "modelled"
    if causes := [column for column in table if column in CAUSES]:
        assert table[causes].sum(axis=1).tolist() == table.cycles.tolist()


def test_a_waves_timeline_has_no_gap_and_no_overlap(profile):
    for _, wave in profile.timeline().groupby(["workgroup", "wave"]):
        assert (wave.start + wave.cycles).tolist()[:-1] == wave.start.tolist()[1:]
        assert (wave.start + wave.cycles).max() <= profile.cycles
    window = profile.timeline(300, 400)
    assert set(window.groupby(["workgroup", "wave"]).cycles.sum()) == {100}


def test_the_exposed_load_is_the_largest_stall_and_on_its_line(profile):
    assert profile.by_cause().cause[0] == "memory wait"
    line = profile.by_line().set_index("line")["memory wait"].idxmax()
    assert "= in[" in SOURCE.split("\n")[line - 1]


def test_iterations_and_probe_visits_are_counted(profile):
    def first_wave(table):
        return table[(table.workgroup == table.workgroup[0]) & (table.wave == 0)]

    assert first_wave(profile.by_iteration()).iteration.dropna().tolist() == list(range(TILES))
    inner = first_wave(profile.by_iteration(depth=1))
    assert inner.iteration.dropna().tolist() == list(range(INNER)) * TILES
    assert first_wave(profile.by_probe()).probe.tolist() == ["(start)", *["load", "use"] * TILES]


def test_loops_are_found_in_the_path_and_not_in_the_layout():
    out_of_line, first, second = [0, 9, 1], [2, 3, 8, 4, 2, 3, 4], [5, 6, 5, 6]
    spans = list(loop_spans(np.array([*out_of_line, *first, *second, 7], np.uint32), 0))
    expected = [Span(0), Span(3, 2, 0), Span(7, 2, 1), Span(10, 5, 0), Span(12, 5, 1), Span(14)]
    assert spans == expected


def test_no_limit_of_the_roofline_is_passed(profile):
    limits = profile.roofline().set_index("resource")
    assert limits.utilization.between(0, 1).all()
    assert limits.work["l2"] == pytest.approx(GROUPS * (TILES + 1) * 512, rel=0.2)


def test_the_perfetto_trace_has_a_named_track_for_each_wave(profile, tmp_path):
    profile.to_perfetto(tmp_path / "trace.json.gz")
    events = json.loads(gzip.decompress((tmp_path / "trace.json.gz").read_bytes()))["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    tracks = {event["tid"] for event in events if event["name"] == "thread_name"}
    assert {event["tid"] for event in slices} == tracks and len(tracks) == len(profile.by_wave())
    assert sum(round(event["dur"] * 1000) for event in slices) == profile.wave_cycles


def test_only_the_mi455x_carries_a_caveat(profile):
    assert ("almost no public measurement" in repr(profile)) == (profile.device == "MI455X")


def test_bad_windows_are_refused(profile):
    with pytest.raises(wb.WorkbenchError, match="empty"):
        profile.timeline(10, 10)
    with pytest.raises(wb.WorkbenchError, match="depth"):
        profile.by_iteration(-1)
