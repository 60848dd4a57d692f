"""The study ck-race: a race that CK shipped, from a passing test to the barrier that ends it."""

import pandas as pd

from workbench.studies.ck.race_runs import FIXED, SHIPPED
from workbench.studies.ck.recordings import evidence
from workbench.studies.framework import Exhibit, Outcome, Study
from workbench.studies.paged_runs import RESOLUTION
from workbench.studies.quoting import extent
from workbench.studies.tables import facts

STUDY = Study(
    "ck-race",
    "A race that shipped",
    "Composable Kernel's qr_async failed tests now and then, until ROCm/rocm-libraries#4742 added "
    "a barrier. Would one run of the code from before that fix have shown the cause?",
)

_PERCENT = "{:.2f}%"
_BARRIERS_DRAWN = 9


def _outputs(state: str) -> tuple[pd.DataFrame, Exhibit]:
    table, source = evidence("ck-race-outputs")
    runs = table[table["state"] == state]
    wide = runs.pivot_table("wrong", ["inputs", "shape"], "schedule", sort=False).round(2)
    return runs, Exhibit(f"Outputs outside CK's tolerance {state}, % ({source})", wide)


@STUDY.step(
    "A test that passes",
    claim="With CK's inputs the kernel passes on a long context, under each of four schedules. "
    "With signed inputs it fails under each.",
)
def passing_test() -> Outcome:
    """CK's own qr_async for bf16, d=96 and d_v=128, runs 256 causal queries on 256 keys and at the
    end of 1024. A schedule sets the order in which waves run. CK's inputs are uniform in [0, 1)."""
    runs, exhibit = _outputs(SHIPPED)
    theirs, signed = runs[runs["inputs"] == "CK's"], runs[runs["inputs"] == "signed"]
    short, long = (one["wrong"] for _, one in theirs.groupby("shape", sort=False))
    return Outcome(
        evidence=[exhibit],
        conclusion=f"CK's test sees {extent(long, _PERCENT)} wrong on 1024 keys and "
        f"{extent(short, _PERCENT)} on 256. With signed inputs, "
        f"{extent(signed['wrong'], '{:.0f}%')} are wrong.",
        holds=bool(long.max() == 0 and signed["wrong"].min() > 0),
    )


@STUDY.step(
    "The two lines",
    claim="Every run reports the race, the passing ones too, and it lies between two lines.",
)
def two_lines() -> Outcome:
    """The checker asks whether a barrier orders two waves' accesses to a byte, and not whether the
    output suffered. A finding is a pair of instructions, each with its line in CK's source."""
    found, source = evidence("ck-race-findings")
    runs, _ = _outputs(SHIPPED)
    sides = [
        found.groupby(["kind", f"{side}_file", f"{side}_line", side])
        .size()
        .rename_axis(["kind", "file", "line", "instruction"])
        for side in ("first", "second")
    ]
    table = sides[0].add(sides[1], fill_value=0).astype(int).reset_index(name="findings")
    reads, writes = (
        table.loc[table["instruction"].str.startswith(start), "line"]
        for start in ("ds_read", "ds_write")
    )
    counts = {
        "runs": len(runs),
        "that pass CK's test": int((runs["wrong"] == 0).sum()),
        "with a finding": int((runs["findings"] > 0).sum()),
    }
    return Outcome(
        evidence=[Exhibit(f"One run's findings ({source})", table), facts("All runs", counts)],
        conclusion=f"{counts['with a finding']} of {len(runs)} runs have findings. Line "
        f"{extent(reads, '{}')} reads LDS for QK's last slice, and line {extent(writes, '{}')} "
        "stores V's first slice.",
        holds=bool(runs["findings"].all())
        and set(table["kind"]) == {"lds_race"}
        and reads.nunique() == writes.nunique() == 1,
    )


def _clashing_bytes(lives: pd.DataFrame) -> int:
    """The widest stretch of V that is stored while K's reads of it have no barrier behind them."""
    k, v = (lives[lives["region"] == name] for name in "KV")
    pairs = k.merge(v, left_on="last_read", right_on="written", suffixes=("_k", "_v"))
    shared = pairs[["end_k", "end_v"]].min(axis=1) - pairs[["start_k", "start_v"]].max(axis=1)
    return int(max([0, *shared]))


@STUDY.step(
    "The bytes",
    claim="V's first slice is stored over K's last one, with no barrier between them.",
)
def shared_bytes() -> Outcome:
    """K and V take turns in three slots of LDS, a slice at a time. At d=96, K has three slices, and
    its last lies in the slot that V takes first. Every wave reads the whole of that slice, so one
    that gets ahead overwrites what the others still need."""
    lives, source = evidence("ck-race-map")
    lost, _ = evidence("ck-race-bytes")
    maps = {state: lives[lives["state"] == state] for state in (SHIPPED, FIXED)}
    clashes = {state: _clashing_bytes(one) for state, one in maps.items()}
    before, after = (
        Exhibit(state, one, "lds.lds_map", {"barriers": _BARRIERS_DRAWN})
        for state, one in maps.items()
    )
    columns = ["writer_wave", "bytes", "first_address", "held", "now_holds"]
    return Outcome(
        before=before,
        after=after,
        evidence=[
            Exhibit(f"K's bytes that V takes between two barriers ({source})", lost[columns]),
            facts("The stretch that both need at once, in bytes with its padding", clashes),
        ],
        conclusion=f"K and V need one stretch of {clashes[SHIPPED]:,} bytes at once, and each of "
        f"the {len(lost)} waves overwrites {extent(lost['bytes'], '{:,}')} bytes of K in it.",
        holds=bool(clashes[SHIPPED] > 0 == clashes[FIXED] and len(lost) > 1),
    )


@STUDY.step(
    "The one barrier",
    claim="One barrier removes every finding and every wrong output, at a cost under "
    f"{RESOLUTION:.0%}.",
)
def barrier() -> Outcome:
    """Our edit puts s_barrier before V's first store where the two slots are the same, as the later
    fix does. Cycles are for 32 causal heads of 1024 rows, on the model of an MI355X."""
    (shipped, _), (fixed, exhibit) = _outputs(SHIPPED), _outputs(FIXED)
    table = (
        pd.concat([shipped, fixed])
        .groupby("state", sort=False)[["findings", "modelled_cycles"]]
        .max()
    )
    cycles = table["modelled_cycles"]
    cost = cycles / cycles[SHIPPED] - 1
    return Outcome(
        evidence=[
            exhibit,
            Exhibit("Both builds", table.assign(**{"more cycles, %": (100 * cost).round(2)})),
        ],
        conclusion=f"Findings fall from {table['findings'][SHIPPED]} to "
        f"{table['findings'][FIXED]}, and {extent(fixed['wrong'], '{:g}%')} of the outputs are "
        f"wrong. The modelled cycles change by {cost[FIXED]:+.2%}.",
        holds=bool(not fixed[["findings", "wrong"]].any(axis=None) and cost[FIXED] < RESOLUTION),
    )
