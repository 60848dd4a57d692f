"""Which fault makes "about 2%" of the outputs wrong, as CK's own test would count them."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.api.kernel import Kernel
from workbench.fmha.pipelines.lds_plans import FAULTY_LDS_PLANS, LDS_PLANS
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.runs import Run
from workbench.studies.d256.experiments import SMALL, STUDY, UPSTREAM, emulate, variant_with
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.mutants import mutants_of
from workbench.studies.quoting import extent
from workbench.studies.tables import facts, labelled

REPORTED_PERCENT = 2
NEAR, _FAR = 2, 5  # "About" is taken as within the first factor, and "far" as beyond the second.
_CK_RTOL = _CK_ATOL = 0.01
_PERCENT = "{:.1f}%"
_SCHEDULES: tuple[str | int, ...] = ("early", "late", 1, 2)
_LENGTHS = (128, 256, 512, 1024)
# A head is as likely to be wrong as any other, so two stand for upstream's 32.
_TWO_HEADS = UPSTREAM.replace(h=2)
_INPUTS = {"CK's": "uf", "our": "signed"}


class Suspect(NamedTuple):
    spoils: str
    variant: Variant
    kernel: Kernel | None = None

    def run(self, problem: Problem, schedule: str | int, check: bool = False) -> Run:
        return emulate(problem, self.variant, kernel=self.kernel, schedule=schedule, check=check)


def _percent_by_ck(run: Run) -> float:
    return 100 * run.validation.wrong_share_by_ck


def _overlapping(**policy: bool) -> Variant:
    variant = variant_with(lds_plan="overlapping")
    return replace(variant, policy={**variant.policy, **policy})


def _without_wait(spoils: str, point: str) -> Suspect:
    """The merged layout, less the last wait for loads before a probe point."""
    variant = variant_with(lds_plan="fixed")
    kernel = variant.compile()
    pc = next(one.pc for one in kernel.code.probe_points if one.name == point)
    before = [m for m in mutants_of(kernel) if m.change == "vmcnt deleted" and m.pc < pc]
    return Suspect(spoils, variant, before[-1].build(kernel))


@cache
def _suspects() -> dict[str, Suspect]:
    return {
        "swizzle mismatch": Suspect("K", variant_with(lds_plan="swizzle_mismatch")),
        "overlap: only V lands on K": Suspect("K", _overlapping(kPrefetchK=False)),
        "no wait for K": _without_wait("K", "k_ready"),
        "overlap: only K lands on V": Suspect("V", _overlapping(kPrefetchV=False)),
        "no wait for V": _without_wait("V", "v_ready"),
        "old size formula": Suspect("V", variant_with(lds_plan="undersized")),
    }


@STUDY.step(
    "Every plan, schedule and input",
    claim="The size formula cannot give 2%: under any schedule it spoils nearly every output.",
)
def schedules() -> Outcome:
    """Upstream's first test shape, with two of its 32 heads. A schedule sets when loads land and
    the order in which waves run. CK's inputs are uniform in [0, 1) and are judged by CK's
    tolerance; ours are signed and wider, and are judged by ours."""
    rows = []
    for plan, inputs, schedule in product(LDS_PLANS, _INPUTS, _SCHEDULES):
        problem = _TWO_HEADS.replace(init=_INPUTS[inputs])
        run = emulate(problem, variant_with(lds_plan=plan), schedule=schedule)
        percent = _percent_by_ck(run) if inputs == "CK's" else 100 * run.validation.wrong_share
        rows.append(
            (plan, inputs, schedule if isinstance(schedule, str) else f"seed {schedule}", percent)
        )
    table = pd.DataFrame(rows, columns=["plan", "inputs", "schedule", "wrong"])
    by_ck = table[table["inputs"] == "CK's"].groupby("plan")["wrong"].agg(extent, "{:.3g}%")
    wrong = table.groupby(table["plan"].isin(FAULTY_LDS_PLANS))["wrong"]

    def exhibit(inputs: str) -> Exhibit:
        rows = table[table["inputs"] == inputs]
        wide = rows.pivot_table("wrong", "plan", "schedule", sort=False)
        return Exhibit(f"Wrong outputs with {inputs} inputs, %", wide)

    return Outcome(
        evidence=[exhibit(inputs) for inputs in _INPUTS],
        conclusion=f"CK's test would report {by_ck['undersized']} for the old size formula, "
        f"{by_ck['overlapping']} for the overlap and {by_ck['swizzle_mismatch']} for the swizzle. "
        f"In the two right plans, {wrong.max()[False]:g}% are wrong.",
        holds=bool(
            table.query("plan == 'undersized'")["wrong"].min() > 90
            and wrong.max()[False] == 0 < wrong.min()[True]
        ),
    )


@STUDY.step(
    "What gives 2%",
    claim="Three faults that spoil K each give about 2% at some length; those in V give far more.",
)
def suspects() -> Outcome:
    """The overlap is two races, so each runs alone, with the other tile loaded behind a barrier.
    Two more suspects are the merged layout with one wait deleted from its code object. All run
    with CK's inputs and tolerance on causal shapes, and loads land as late as they may."""
    rows = [
        (
            name,
            suspect.spoils,
            s,
            _percent_by_ck(suspect.run(_TWO_HEADS.replace(s=s, s_k=s), "late")),
        )
        for name, suspect in _suspects().items()
        for s in _LENGTHS
    ]
    table = pd.DataFrame(rows, columns=["fault", "spoils", "s", "wrong"])
    is_near = table["wrong"].between(REPORTED_PERCENT / NEAR, REPORTED_PERCENT * NEAR)
    near = table[is_near].groupby("fault", sort=False)["s"].agg(lambda s: " and ".join(map(str, s)))
    of_k, of_v = (table[table["spoils"] == tensor] for tensor in "KV")
    control = emulate(SMALL, _overlapping(kPrefetchK=False, kPrefetchV=False), check=True)
    look = {"x": "s", "y": "wrong", "by": "fault", "reference": REPORTED_PERCENT}
    look |= {"xlabel": "sequence length", "ylabel": "wrong outputs by CK's test, %"}
    wide = table.pivot_table("wrong", ["spoils", "fault"], "s", sort=False).round(2)
    return Outcome(
        evidence=[
            Exhibit("Faults that spoil K (dashed: upstream's 2%)", of_k, "charts.lines", look),
            Exhibit("Wrong outputs, %", wide),
            facts(
                "The overlapping plan with neither race",
                {"output": control.status, "findings": control.finding_count},
            ),
        ],
        conclusion=f"Within a factor of {NEAR} of {REPORTED_PERCENT}% are: "
        + "; ".join(f"{fault} at s={lengths}" for fault, lengths in near.items())
        + f". Spoiling V gives {extent(of_v['wrong'], _PERCENT)}. With neither "
        f"race, the overlapping plan is {control.status} and has {control.finding_count} findings.",
        holds=set(near.index) == set(of_k["fault"])
        and of_v["wrong"].min() > _FAR * REPORTED_PERCENT
        and control.valid
        and not control.finding_count,
    )


@STUDY.step(
    "Why so few",
    claim="Without a mask, CK's test passes a kernel that reads the wrong K; our inputs do not.",
)
def blind_spot() -> Outcome:
    """If inputs in [0, 1) make all scores alike, a row's output is close to the mean of V, whatever
    K holds, and only a causal row with few keys can stray from it. The right kernel and the three
    faults that spoil K run on 1,024 keys with no mask."""
    unmasked = _TWO_HEADS.replace(s=128, s_k=1024, mask="0")
    rows = {}
    for name, suspect in _suspects().items():
        if suspect.spoils == "K":
            theirs = suspect.run(unmasked, "late")
            ours = suspect.run(unmasked.replace(init="signed"), "late", check=True)
            rows[name] = {
                "wrong by CK's test %": _percent_by_ck(theirs),
                "wrong by ours %": round(100 * ours.validation.wrong_share, 1),
                "findings": ", ".join(sorted(set(ours.findings["kind"]))) or "none",
            }
    table = labelled(rows, "fault")
    by_ck, by_us = table["wrong by CK's test %"], table["wrong by ours %"]
    causal = _suspects()["swizzle mismatch"].run(_TWO_HEADS, "late").validation.rows
    per_row = causal.groupby("row")["wrong_by_ck"].sum()
    last_wrong = per_row[per_row > 0].index.max()
    flat = {
        f"{name} inputs": _percent_flat(unmasked.replace(init=i)) for name, i in _INPUTS.items()
    }
    flat_on_cks = flat["CK's inputs"]
    bands = per_row.groupby(per_row.index // 16 * 16).sum() / (16 * _TWO_HEADS.h * _TWO_HEADS.d)
    by_row = (100 * bands).rename("wrong").reset_index()
    look = {"x": "row", "y": "wrong", "xlabel": "query row, in bands of 16"}
    look |= {"ylabel": "wrong outputs by CK's test, %"}
    return Outcome(
        evidence=[
            Exhibit("The swizzle mismatch under a causal mask", by_row, "charts.lines", look),
            facts("Its rows", {"rows": len(per_row), "last that CK's test faults": last_wrong}),
            Exhibit("With no mask", table),
            facts("Right outputs within CK's tolerance of the mean of V, %", flat),
        ],
        conclusion=f"With a causal mask, CK's test sees no wrong value after row {last_wrong} of "
        f"{len(per_row)}. With no mask it sees {extent(by_ck, _PERCENT)} wrong, and ours "
        f"{extent(by_us, _PERCENT)}: on its inputs, the mean of V would pass for "
        f"{flat_on_cks:.1f}% of the outputs.",
        holds=bool(by_ck.max() == 0 and by_us.min() > 50 and flat_on_cks == 100),
    )


def _percent_flat(problem: Problem) -> float:
    tensors = emulate(problem, variant_with(lds_plan="fixed")).tensors
    mean = tensors.v.astype(float).mean(axis=2, keepdims=True)
    return 100 * float(np.isclose(mean, tensors.o.astype(float), _CK_RTOL, _CK_ATOL).mean())
