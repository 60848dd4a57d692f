"""The same choice on a different GPU, where it can be timed."""

from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.hopper.recordings import evidence
from workbench.studies.p_relayout.steps import STUDY
from workbench.studies.quoting import extent
from workbench.studies.tables import bars, facts

_WIDEST_GAP = 0.15


@STUDY.step(
    "On an NVIDIA GPU",
    claim="On a Hopper GPU, shuffles and shared memory give the same bits and times within "
    f"{_WIDEST_GAP:.0%}, and the barriers cost most in an m128 tier.",
)
def on_hopper() -> Outcome:
    """The same pipeline, built for sm_90, where bpermute is a shuffle. The relayouts of a tier are
    timed in turn, 51 times each. P left in place is the control, and must be wrong."""
    runs, source = evidence("p-relayout")
    is_control = runs["label"] == "none"
    ratios = runs[~is_control].pivot_table("ratio", "tier", "label", sort=False)
    trips = ratios[["lds_wave", "lds"]]
    barriers = ratios["lds"] / ratios["lds_wave"] - 1
    right = runs["valid"] & runs["same_bits"]
    return Outcome(
        evidence=[
            bars(
                f"The cost over shuffles: a different GPU's evidence, {source}",
                (100 * (trips - 1)).round(1).reset_index(),
                "extra time (%, measured)",
            ),
            Exhibit(
                "Time over the shuffles'",
                trips.assign(**{"barriers add %": 100 * barriers}).round(2),
            ),
            facts(
                "Kernels that give the same right bits",
                {
                    "relayouts": f"{right[~is_control].sum()} of {(~is_control).sum()}",
                    "controls": f"{right[is_control].sum()} of {is_control.sum()}",
                },
            ),
        ],
        conclusion=f"{right[~is_control].sum()} of {(~is_control).sum()} relayouts give the same "
        f"right bits, and {right[is_control].sum()} of {is_control.sum()} controls. Shared memory "
        f"takes {extent(ratios['lds'])} times the shuffles' time "
        f"with barriers, and {extent(ratios['lds_wave'])} "
        f"without. The barriers add most in {barriers.idxmax()}: {barriers.max():.0%}.",
        holds=bool(
            (right != is_control).all()
            and ((trips - 1).abs() < _WIDEST_GAP).all(axis=None)
            and str(barriers.idxmax()).endswith("m128")
        ),
    )
