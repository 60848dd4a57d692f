"""The last step of the study warp-id: the same change, in CK's own code."""

from workbench.studies.ck.recordings import evidence
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.paged_runs import RESOLUTION
from workbench.studies.quoting import extent
from workbench.studies.tables import facts
from workbench.studies.warp_id.sites import WARP_IDS
from workbench.studies.warp_id.steps import STUDY, UPSTREAM_BF16_GAIN, UPSTREAM_SITES


@STUDY.step(
    "In CK's own kernel",
    claim="Caching takes sites out of CK's own loop too, and changes its cycles by under "
    f"{RESOLUTION:.0%}.",
)
def on_ck() -> Outcome:
    """The wheel's CK has no unified attention, but it has v3, whose loop of eight waves that kernel
    took over. Our edit keeps the id in the window that loads. Unified attention also chooses
    between two kinds of load at run time, so a second pair of builds has two paths for each. All
    run causal bf16 with 48 heads on 8, on the model of an MI355X. Every v_readfirstlane counts."""
    runs, source = evidence("ck-warp-id")
    old, new = (runs[runs["warp_id"] == one].set_index(["loop", "s"]) for one in WARP_IDS)
    gains = 100 * (1 - new["modelled_cycles"] / old["modelled_cycles"])
    shown = gains.round(2).unstack().add_prefix("s=").rename_axis(columns=None)
    sites = runs.groupby(["loop", "warp_id"], sort=False)[["sites", "sites_in_loop"]].first()
    counts = sites["sites"].astype(str).groupby(level="loop").agg(" to ".join)
    falls = ", and ".join(f"from {fall} in {loop}" for loop, fall in counts.items())
    published = {**UPSTREAM_SITES, "gain": f"{UPSTREAM_BF16_GAIN:.2%}"}
    return Outcome(
        evidence=[
            Exhibit(f"Sites ({source})", sites),
            Exhibit("Modelled cycles that caching saves, %", shown),
            facts("Upstream's sites and gain (published)", published),
        ],
        conclusion=f"The sites fall {falls}. "
        f"Caching saves {extent(gains, '{:.2f}%')} of the cycles, where upstream measured "
        f"{published['gain']}.",
        holds=bool(
            runs["valid"].all()
            and (new["sites_in_loop"] < old["sites_in_loop"]).all()
            and gains.abs().max() < 100 * RESOLUTION
        ),
    )
