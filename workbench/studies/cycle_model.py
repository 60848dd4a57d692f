"""How wrong the cycle model is, and what it says about our kernel."""

from functools import cache

import pandas as pd

from workbench.experiments.baselines.comparison import compare_kernels
from workbench.experiments.calibration.attention import attention_errors
from workbench.experiments.calibration.microbenchmarks import microbenchmark_errors
from workbench.studies.framework import Exhibit, Outcome, Study
from workbench.studies.paged_runs import NO_TRITON
from workbench.studies.tables import bars, facts, labelled

STUDY = Study(
    "cycle-model",
    "The cycle model and its error",
    "How far are modelled cycles from published measurements, and where do a kernel's cycles go?",
)

MICROBENCHMARK_GOAL, ATTENTION_GOAL, GAP_TO_AMD = 0.10, 0.135, 1.4
PIPELINE = "qr_async_trload"
# One of AMD's published shapes, so that its kernel's cycles are on record.
PROBLEM = "-prec=bf16 -b=1 -h=32 -h_k=8 -s=4096 -d=128 -iperm=0 -operm=0"
AMD_ROW = "device == 'MI355X' and b == 1 and h == 32 and s == 4096 and causal == 0"
_SHORT = 4096

_attention_errors = cache(attention_errors)


def _spread(errors: "pd.Series[float]") -> dict[str, float]:
    percent = 100 * errors.abs()
    return {
        "rows": len(percent),
        "median error %": round(percent.median(), 1),
        "worst error %": round(percent.max(), 1),
    }


def _error_summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = table.groupby(by, sort=False)["error"]
    return pd.DataFrame([_spread(errors) for _, errors in groups], groups.size().index)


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
            Exhibit(
                "In all",
                labelled({"timed": _spread(error), "gave no constant": _spread(apart)}, "which"),
            ),
            facts("Conflict counts", {"rows": len(counts), "matching": matching}),
        ],
        conclusion=f"The median error is {error.median():.1%} over {len(error)} rows, and "
        f"{apart.median():.1%} over the {len(apart)} that gave the model no constant; the worst is "
        f"{error.max():.0%}. {matching} of {len(counts)} conflict counts match.",
        holds=bool(error.median() <= MICROBENCHMARK_GOAL),
    )


@STUDY.step(
    "AMD's attention kernel",
    claim=f"On held-out shapes, with a causal mask or none, the median error is at most "
    f"{ATTENTION_GOAL:.1%}.",
)
def attention() -> Outcome:
    """AMD's assembly kernel for bf16 and d=128 runs unedited on the shapes of its published
    timings. The clock under load was fitted on batch 1 with no mask. Without the download, the
    modelled figures are the recorded ones."""
    table = _attention_errors()
    table = table.assign(mask=table["causal"].map({0: "no mask", 1: "causal"}))
    summary = _error_summary(table, ["use", "mask", "device"]).sort_index(
        ascending=[True, False, True]
    )
    held_out = summary.query("use == 'held out'").reset_index()
    short = _error_summary(table.query(f"use == 'held out' and s <= {_SHORT}"), ["mask", "device"])
    dots = table.assign(name=table["device"] + ", " + table["mask"] + ", " + table["use"])
    shown = table.assign(error=(100 * table["error"]).round(1)).drop(columns=["h_k", "d", "causal"])
    names = {
        "published": "published TFLOP/s",
        "modelled": "modelled TFLOP/s",
        "error": "time error %",
    }
    return Outcome(
        evidence=[
            Exhibit("Time", dots, "accuracy.errors", {"by": "name", "band": ATTENTION_GOAL}),
            Exhibit("Error in time", summary),
            Exhibit(f"Held-out shapes of at most {_SHORT} keys", short),
            *(
                Exhibit(f"Every shape, {mask}", rows.drop(columns="mask").rename(columns=names))
                for mask, rows in shown.groupby("mask", sort=False)
            ),
        ],
        conclusion="On held-out shapes, the median and worst errors are: "
        + "; ".join(
            f"{device}, {mask}, {median}% and {worst}%"
            for _, mask, device, _, median, worst in held_out.to_numpy()
        )
        + f". With at most {_SHORT} keys, the median reaches {short['median error %'].max()}%.",
        holds=bool(held_out["median error %"].max() <= 100 * ATTENTION_GOAL),
    )


@STUDY.step(
    "Our kernel beside Triton's and AMD's",
    claim=f"On one shape, {PIPELINE} has no bank conflict, takes no more cycles than our Triton "
    f"kernel in any of four tilings, and at most {GAP_TO_AMD} times those of AMD's kernel.",
)
def baselines() -> Outcome:
    """All three run bf16 attention with d=128 and 4096 keys, on the same model of an MI355X. The
    Triton kernel is our own, and not the best that can be written in Triton."""
    table = compare_kernels(PROBLEM, pipelines=[PIPELINE]).query("kernel != 'AMD assembly'")
    launch = table.attrs["launches"][PIPELINE]
    profile, conflicts = launch.profile(), launch.counters["SQ_LDS_BANK_CONFLICT"]
    valid = table[table["status"] == "valid"]
    triton = valid.loc[valid["kernel"] == "Triton", "cycles"].astype(float).min()
    if pd.isna(triton):
        return Outcome(conclusion=NO_TRITON, holds=False)
    amd = int(_attention_errors().query(AMD_ROW)["cycles"].item())
    rows = [*zip(valid["kernel"] + " " + valid["config"], valid["cycles"], strict=True)]
    cycles = pd.DataFrame([*rows, ("AMD assembly", amd)], columns=["kernel", "cycles"])
    unit = "share of wave cycles (modelled)"
    return Outcome(
        evidence=[
            bars("The whole grid", cycles, "cycles (modelled)"),
            facts(
                f"{PIPELINE}'s cycles",
                {
                    "over the best tiling's": round(profile.cycles / triton, 2),
                    "over AMD's": round(profile.cycles / amd, 2),
                    "lost to bank conflicts": conflicts,
                },
            ),
            bars(f"Where {PIPELINE}'s cycles go", profile.by_cause(), unit, value="share"),
            Exhibit(f"{PIPELINE} under its roofs", profile.roofline(), "accuracy.roofline"),
        ],
        conclusion=f"{PIPELINE} takes {profile.cycles / triton:.2f} times the cycles of our Triton "
        f"kernel's best tiling and {profile.cycles / amd:.2f} times AMD's. "
        f"It loses {conflicts} cycles to bank conflicts.",
        holds=bool(
            PIPELINE in set(valid["kernel"])
            and not conflicts
            and profile.cycles <= min(triton, GAP_TO_AMD * amd)
        ),
    )
