"""The plans on a different GPU, where the race is real and no schedule is ours."""

from workbench.fmha.pipelines.lds_plans import FAULTY_LDS_PLANS
from workbench.studies.d256.experiments import STUDY
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.hopper.recordings import evidence
from workbench.studies.quoting import extent

_PERCENTAGES = {
    "wrong_share": "wrong % at most",
    "changed_share": "% changed on a rerun",
    "k_landed": "% of K in place before QK",
    "k_after_v": "% after V's copy",
}


@STUDY.step(
    "On an NVIDIA GPU",
    claim="The same plans fail on a Hopper GPU, and only the overlap's output changes from run to "
    "run.",
)
def on_hopper() -> Outcome:
    """The same source, tile and offsets, built for sm_90 and run three times on equal inputs. The
    kernel dumps its shared memory, and K's first tile is looked for where QK reads it."""
    runs, source = evidence("d256-lds")
    plans = runs.groupby("plan", sort=False)
    status = plans["status"].agg(lambda each: " or ".join(sorted(set(each))))
    table = 100 * plans[list(_PERCENTAGES)].max()
    wrong = table.loc[status == "invalid", "wrong_share"]
    faults, changed = status.index[status == "fault"], table["changed_share"]
    shown = table.round(1).rename(columns=_PERCENTAGES)
    shown.insert(0, "status", status)
    return Outcome(
        evidence=[Exhibit(f"A different GPU's evidence, {source}", shown)],
        conclusion=f"The wrong plans that finish spoil {extent(wrong, '{:.1f}%')} of the "
        f"outputs. On a rerun, {changed['overlapping']:.0f}% of the outputs of overlapping change, "
        f"and {changed['swizzle_mismatch']:.0f}% of those of swizzle_mismatch. The GPU stops "
        f"{' and '.join(faults) or 'no plan'} with a fault.",
        holds=set(status.index[status != "valid"]) == set(FAULTY_LDS_PLANS)
        and list(changed.index[changed > 0]) == ["overlapping"],
    )
