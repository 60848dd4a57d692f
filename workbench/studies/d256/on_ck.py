"""The same question, asked of CK's own pipeline."""

import pandas as pd

from workbench.studies.ck.d256_runs import DELETED_WAITS, MERGED, OLD_SIZE, UPSTREAM
from workbench.studies.ck.recordings import evidence
from workbench.studies.d256.cause import NEAR, REPORTED_PERCENT
from workbench.studies.d256.experiments import STUDY
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.quoting import extent
from workbench.targets import KIB

_SWIZZLE = "K's swizzles differ"


@STUDY.step(
    "CK's own pipeline",
    claim="CK's own loop is right as merged, and each fault spoils it. Findings name all but the "
    "swizzle.",
)
def cks_states() -> Outcome:
    """The wheel's CK is from before the change, so our edits give its loop with one buffer the
    merged tile, layout and order. Each fault differs from that in one way, except the swizzle,
    which is what that loop does at this tile with no edit. One causal head of 256 rows runs with
    signed inputs, and loads land late."""
    runs, source = evidence("ck-d256")
    states = runs.groupby("state", sort=False).first()
    table = pd.DataFrame({"LDS, KiB": states["lds_bytes"] // KIB})
    table = table.assign(
        **{"wrong %": states["wrong_signed"].round(1)}, findings=states["findings"]
    )
    faulty = table.drop(MERGED)
    silent = list(faulty.index[faulty["findings"] == "none"])
    return Outcome(
        evidence=[Exhibit(f"CK's qr_async_trload at d=256 ({source})", table)],
        conclusion=f"As merged, {table['wrong %'][MERGED]:g}% of the outputs are wrong. The faults "
        f"spoil {extent(faulty['wrong %'], '{:.0f}%')}. With no finding: {', '.join(silent)}.",
        holds=bool(
            (table["wrong %"][MERGED], table["findings"][MERGED]) == (0, "none")
            and faulty["wrong %"].min() > 0
            and silent == [_SWIZZLE]
        ),
    )


@STUDY.step(
    "What gives 2% in CK's own pipeline",
    claim="On CK's first test shape, of these faults only a missing wait for the first tile of K "
    "gives about 2%.",
)
def cks_suspects() -> Outcome:
    """CK's inputs and tolerance, on two causal heads. Upstream's first test has 1024 rows. Each
    cell runs from the least to the most of three schedules: early, late and a seeded one."""
    runs, source = evidence("ck-d256")
    cells = runs.groupby(["state", "s"], sort=False)["wrong"].agg(extent)
    table = cells.unstack(sort=False).add_prefix("s=").rename_axis(columns=None)
    is_near = runs["wrong"].between(REPORTED_PERCENT / NEAR, REPORTED_PERCENT * NEAR)
    on_shape = runs["s"] == UPSTREAM.s
    near = runs[is_near & on_shape]
    others = runs[is_near & ~on_shape & ~runs["state"].isin(near["state"])]
    elsewhere = dict.fromkeys(f"{row.state} at s={row.s}" for row in others.itertuples())
    undersized = runs.loc[on_shape & (runs["state"] == OLD_SIZE), "wrong"]
    return Outcome(
        evidence=[Exhibit(f"Wrong outputs by CK's test, % ({source})", table)],
        conclusion=f"At s={UPSTREAM.s}, {' or '.join(near['state'].unique()) or 'no fault'} gives "
        f"{extent(near['wrong'], '{:.2f}%')}, and the old size formula "
        f"{extent(undersized, '{:.1f}%')}. As near on a shorter shape: "
        f"{'; '.join(elsewhere) or 'nothing else'}.",
        holds=set(near["state"]) == {DELETED_WAITS[0]},
    )
