"""How wrong the cycle model is, and what it says about our kernel."""

from functools import cache

import pandas as pd

from workbench.experiments.baselines.comparison import compare_kernels
from workbench.experiments.calibration.attention import attention_errors
from workbench.experiments.calibration.microbenchmarks import microbenchmark_errors
from workbench.studies.framework import Exhibit, Outcome, Study

STUDY = Study(
    "cycle-model",
    "The cycle model and its error",
    "How far are modelled cycles from published measurements, and where do a kernel's cycles go?",
)

MICROBENCHMARK_GOAL, ATTENTION_GOAL, GAP_TO_AMD = 0.10, 0.135, 1.4
PIPELINE = "qr_async_trload"
# One of AMD's published shapes, so that its kernel's cycles are on record.
PROBLEM = "-prec=bf16 -b=1 -h=32 -h_k=8 -s=4096 -d=128 -iperm=0 -operm=0"
AMD_ROW = "device == 'MI355X' and b == 1 and h == 32 and s == 4096"

_attention_errors = cache(attention_errors)


def _error_summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    percent = (100 * table["error"].abs()).groupby([table[column] for column in by], sort=False)
    summary = percent.agg(["size", "median", "max"]).round(1)
    return summary.set_axis(["rows", "median error %", "worst error %"], axis=1)


@STUDY.step("Microbenchmarks", claim=f"The median error is at most {MICROBENCHMARK_GOAL:.0%}.")
def microbenchmarks() -> Outcome:
    """Each published LDS, latency, bandwidth and issue benchmark is rebuilt as a small kernel,
    run on the emulator and modelled. Conflict counts are exact, and stay out of the median."""
    table = microbenchmark_errors()
    counts, timed = table[table["unit"] == "count"], table[table["unit"] != "count"]
    error, apart = timed["error"].abs(), timed.loc[~timed["gave_constant"], "error"].abs()
    matching = (counts["error"] == 0).sum()
    dots = timed.assign(name=timed["benchmark"] + " on " + timed["device"])
    return Outcome(
        evidence=[
            Exhibit(
                "Every row", dots, "accuracy.errors", {"by": "name", "band": MICROBENCHMARK_GOAL}
            ),
            Exhibit("By benchmark", _error_summary(timed, ["benchmark", "device"])),
        ],
        conclusion=f"The median error is {error.median():.1%} over {len(error)} rows, and "
        f"{apart.median():.1%} over the {len(apart)} that gave the model no constant; the worst is "
        f"{error.max():.0%}. {matching} of {len(counts)} conflict counts match.",
        holds=bool(error.median() <= MICROBENCHMARK_GOAL),
    )


@STUDY.step(
    "AMD's attention kernel",
    claim=f"On the held-out batch-8 shapes, the median error is at most {ATTENTION_GOAL:.1%}.",
)
def attention() -> Outcome:
    """AMD's assembly kernel runs unedited on the shapes of its published timings. The clock under
    load was fitted on batch 1 alone. Without the download, the modelled figures are the recorded
    ones."""
    table = _attention_errors()
    held_out = table[table["use"] == "held out"]
    medians = held_out["error"].abs().groupby(held_out["device"]).median()
    dots = table.assign(name=table["device"] + ", " + table["use"])
    shown = table.assign(error=(100 * table["error"]).round(1)).drop(columns=["h_k", "d"])
    names = {
        "published": "published TFLOP/s",
        "modelled": "modelled TFLOP/s",
        "error": "time error %",
    }
    return Outcome(
        evidence=[
            Exhibit("Time", dots, "accuracy.errors", {"by": "name", "band": ATTENTION_GOAL}),
            Exhibit("Error in time", _error_summary(table, ["device", "use"])),
            Exhibit("Every shape", shown.rename(columns=names)),
        ],
        conclusion="The median error at batch 8 is "
        + " and ".join(f"{error:.1%} on the {device}" for device, error in medians.items())
        + ".",
        holds=bool(medians.max() <= ATTENTION_GOAL),
    )


@STUDY.step(
    "Our kernel beside Triton's and AMD's",
    claim=f"{PIPELINE} has no bank conflict, takes no more cycles than the best Triton "
    f"configuration, and at most {GAP_TO_AMD} times those of AMD's kernel.",
)
def baselines() -> Outcome:
    """All three run bf16 attention with d=128 and 4096 keys, on the same model of an MI355X."""
    table = compare_kernels(PROBLEM, pipelines=[PIPELINE]).query("kernel != 'AMD assembly'")
    launch = table.attrs["launches"][PIPELINE]
    profile, conflicts = launch.profile(), launch.counters["SQ_LDS_BANK_CONFLICT"]
    valid = table[table["status"] == "valid"]
    triton = valid.loc[valid["kernel"] == "Triton", "cycles"].astype(float).min()
    if pd.isna(triton):
        missing = "Triton's figures are missing: pip install 'fmha-workbench[triton]'."
        return Outcome(evidence=[], conclusion=missing, holds=False)
    amd = int(_attention_errors().query(AMD_ROW)["cycles"].item())
    rows = [*zip(valid["kernel"] + " " + valid["config"], valid["cycles"], strict=True)]
    cycles = pd.DataFrame([*rows, ("AMD assembly", amd)], columns=["kernel", "cycles"])
    bars = {"label": "kernel", "value": "cycles", "unit": "cycles (modelled)"}
    causes = {"label": "cause", "value": "share", "unit": "share of wave cycles (modelled)"}
    return Outcome(
        evidence=[
            Exhibit("The whole grid", cycles, "charts.bars", bars),
            Exhibit(f"Where {PIPELINE}'s cycles go", profile.by_cause(), "charts.bars", causes),
            Exhibit(f"{PIPELINE} under its roofs", profile.roofline(), "accuracy.roofline"),
        ],
        conclusion=f"{PIPELINE} takes {profile.cycles / triton:.2f} times the cycles of the best "
        f"Triton configuration and {profile.cycles / amd:.2f} times AMD's. "
        f"It loses {conflicts} cycles to bank conflicts.",
        holds=bool(
            PIPELINE in set(valid["kernel"])
            and not conflicts
            and profile.cycles <= min(triton, GAP_TO_AMD * amd)
        ),
    )
