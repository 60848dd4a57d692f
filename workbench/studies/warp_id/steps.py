"""The steps of the study warp-id."""

import itertools
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from workbench.api import kernel
from workbench.experiments.baselines.tiling import Tiling
from workbench.experiments.diff import diff
from workbench.fmha.problem import Problem
from workbench.studies.framework import Exhibit, Outcome, Study
from workbench.studies.paged_runs import (
    NO_TRITON,
    RESOLUTION,
    has_triton,
    paged_problem,
    triton_cost,
    unified_cost,
    unified_run,
)
from workbench.studies.quoting import extent
from workbench.studies.tables import facts, labelled
from workbench.studies.warp_id.sites import (
    WARP_IDS,
    build,
    site_counts,
    sites_both_ways,
    warp_id_sites,
)

STUDY = Study(
    "warp-id",
    "Caching the warp id",
    "Each load into LDS needs its wave's number. What does it save to work that out once, and not "
    "at every load?",
)

TIER = "prefill_d128"
# Each precision, and the relayout that upstream's kernel has in it.
RELAYOUTS = {"bf16": "none", "fp8bf16": "bpermute"}
DEFAULT_FP8_RELAYOUT = "permlane"


class Shape(NamedTuple):
    b: int
    s: int
    s_k: int


# Upstream does not list its 12 shapes.
SHAPES = (
    *(Shape(4, 64, 512), Shape(1, 64, 2048), Shape(1, 128, 128), Shape(8, 128, 128)),
    *(Shape(2, 128, 1024), Shape(1, 256, 256), Shape(1, 256, 1024)),
    *(Shape(1, s, s) for s in (512, 1024, 2048, 5000, 8192)),
)
TYPICAL_SHAPE, LONG_QUERY = Shape(1, 1024, 1024), 5000
TRITON_PREFILL_TILING = Tiling(rows=128, keys=64, warps=4, stages=2, waves_per_simd=2)
# From the message of Composable Kernel's commit 87658a9518.
UPSTREAM_SITES = {"recomputed": 36, "cached": 11}
UPSTREAM_SPEED_OVER_TRITON = {"recomputed": 0.83, "cached": 0.90}
UPSTREAM_BF16_GAIN, UPSTREAM_FP8_GAINS = 0.0725, (0.004, 0.013)

_INSIDE = "v_readfirstlane in loop"


def prefill_problem(prec: str, shape: Shape = TYPICAL_SHAPE) -> Problem:
    return paged_problem(prec, **shape._asdict(), h=48, h_k=8, d=128)


@STUDY.step(
    "The ISA",
    claim="Recomputing leaves v_readfirstlane and its shift in the loop. Caching takes both out.",
)
def isa() -> Outcome:
    """The kernel of prefill_d128 is built both ways. A site is a v_readfirstlane of the thread's
    id, or a shift of its result."""
    sites = {prec: sites_both_ways(TIER, prec, relayout) for prec, relayout in RELAYOUTS.items()}
    builds = pd.concat(sites, names=["prec"]).groupby(["prec", "warp_id"], sort=False)
    table = pd.DataFrame({name: site_counts(one) for name, one in builds}).T
    table = table.rename_axis(["prec", "warp_id"])
    inside = table[[_INSIDE, "shift in loop"]]
    recomputed, cached = (inside.xs(one, level="warp_id").to_numpy() for one in WARP_IDS)
    totals = table[_INSIDE] + table["v_readfirstlane outside"]
    difference = diff(*(build(TIER, "bf16", warp_id) for warp_id in WARP_IDS))
    overall = {prec: totals[prec].to_dict() for prec in RELAYOUTS}
    overall["upstream's (published)"] = UPSTREAM_SITES
    falls = [" to ".join(str(counts[one]) for one in WARP_IDS) for counts in overall.values()]
    return Outcome(
        evidence=[
            Exhibit("The bf16 kernel", sites["bf16"], "warp_id.code_map"),
            Exhibit("Sites", table),
            Exhibit("All v_readfirstlane sites", labelled(overall, "kernel")),
            Exhibit(
                "The bf16 loop, from recomputed to cached", difference.loops.drop(columns="loop")
            ),
            Exhibit(
                "What recomputing repeats on each trip", difference.old.invariants[["text", "pipe"]]
            ),
        ],
        conclusion=f"The v_readfirstlane sites fall from {falls[0]} in bf16 and from {falls[1]} in "
        f"fp8, where upstream's fell from {falls[2]}. "
        f"With the id cached, {cached.sum()} sites are in a loop.",
        holds=bool(recomputed.all() and not cached.any()),
    )


@STUDY.step(
    "Why the compiler cannot hoist it",
    claim="Convergence alone keeps v_readfirstlane in the loop, once in each basic block. A memory "
    "clobber adds nothing.",
)
def hoisting() -> Outcome:
    """Upstream names two causes: v_readfirstlane is convergent, and each load follows a volatile
    statement that clobbers memory. A loop of four loads is built with and without each, and with
    the loads in one basic block or in four."""
    source, rows = Path(__file__).with_name("hoisting.hip"), []
    for convergent, clobber, branches in itertools.product((True, False), repeat=3):
        defines = {
            "CONVERGENT": int(convergent),
            "CLOBBER": int(clobber),
            "BRANCHES": int(branches),
        }
        built = kernel.compile(source, "gfx950", defines=defines)
        row = {"convergent": convergent, "clobber": clobber, "basic blocks": 4 if branches else 1}
        repeated = built.report().invariants["text"].str.contains("s_lsh").sum()
        rows.append(
            row | {_INSIDE: site_counts(warp_id_sites(built))[_INSIDE], "shifts in loop": repeated}
        )
    table = pd.DataFrame(rows)
    pinned, free = table[table["convergent"]], table[~table["convergent"]]
    kept = pinned.groupby("basic blocks")[_INSIDE].agg(["min", "max"])
    changed = (kept["min"] != kept["max"]).sum()
    return Outcome(
        evidence=[Exhibit("Left in a loop of four loads", table)],
        conclusion=f"The compiler keeps {kept['max'][1]} v_readfirstlane for four loads in one "
        f"block and {kept['max'][4]} for four blocks; the clobber changes {changed or 'none'} of "
        f"these counts. Of the same arithmetic on a kernel argument, "
        f"{free['shifts in loop'].sum()} shifts stay in the loop.",
        holds=bool(
            (pinned[_INSIDE] == pinned["basic blocks"]).all() and not free["shifts in loop"].any()
        ),
    )


@cache
def _pair(prec: str, relayout: str, shape: Shape) -> dict[str, float]:
    problem = prefill_problem(prec, shape)
    costs = {one: unified_cost(problem, warp_id=one, relayout=relayout) for one in WARP_IDS}
    cycles = {one: cost.cycles for one, cost in costs.items()}
    return cycles | {"valid": all(cost.valid for cost in costs.values())}


def _gain(cycles: pd.DataFrame) -> "pd.Series[float]":
    return 1 - cycles["cached"] / cycles["recomputed"]


def _effect(gain: float) -> str:
    return f"saves {gain:.2%}" if gain >= 0 else f"loses {-gain:.2%}"


def _sweep_outcome(
    prec: str, relayouts: dict[str, str], published: dict[str, str], line: float
) -> Outcome:
    """`relayouts` has the words for each. `line` is upstream's gain, to draw beside ours."""
    sweeps = {
        words: pd.DataFrame([_pair(prec, relayout, shape) for shape in SHAPES])
        for words, relayout in relayouts.items()
    }
    percent = (100 * pd.DataFrame({n: _gain(one) for n, one in sweeps.items()})).round(
        2
    ) + 0  # No -0.
    totals = {n: 1 - one["cached"].sum() / one["recomputed"].sum() for n, one in sweeps.items()}
    summary = {
        name: {
            "gain in all": f"{total:.2%}",
            "gain of a shape": extent(percent[name], "{:.2f}%"),
            "shapes that improve": f"{(percent[name] > 0).sum()} of {len(SHAPES)}",
        }
        for name, total in totals.items()
    }
    shapes = ["b={} s={} s_k={}".format(*shape) for shape in SHAPES]
    options = {
        "label": "shape",
        "value": list(relayouts),
        "unit": f"cycles saved (%, modelled); the line is upstream's {line:.2%}",
        "reference": 100 * line,
    }
    table = labelled({**summary, "upstream (published)": published}, "kernel")
    return Outcome(
        evidence=[
            Exhibit(
                f"Caching in {prec}",
                percent.assign(shape=shapes)[["shape", *relayouts]],
                "charts.bars",
                options,
            ),
            Exhibit("Over the shapes", table),
        ],
        conclusion="".join(
            f"In {name}, caching {_effect(totals[name])} of the cycles; a shape gains "
            f"{row['gain of a shape']}, and {row['shapes that improve']} improve. "
            for name, row in summary.items()
        )
        + f"Upstream measured {next(iter(published.values()))}.",
        holds=all(one["valid"].all() for one in sweeps.values())
        and all(abs(total) < RESOLUTION for total in totals.values()),
    )


_NO_GAIN = f"caching changes the total by under {RESOLUTION:.0%}, which the model cannot resolve."


@STUDY.step("Twelve shapes in bf16", claim=f"Upstream's gain does not appear: {_NO_GAIN}")
def bf16() -> Outcome:
    """Causal prefill with 48 query heads on 8 KV heads, d=128 and pages of 64 tokens, on the
    model of an MI355X. Both builds get the same inputs."""
    upstream = {"gain in all": f"{UPSTREAM_BF16_GAIN:.2%}", "shapes that improve": "12 of 12"}
    return _sweep_outcome("bf16", {"bf16": RELAYOUTS["bf16"]}, upstream, UPSTREAM_BF16_GAIN)


@STUDY.step("The same shapes in fp8", claim=f"As upstream found, fp8 gains little: {_NO_GAIN}")
def fp8() -> Outcome:
    """P moves by ds_bpermute, as it does upstream, and then by permlane, which is our default."""
    relayouts = {f"fp8 with {name}": name for name in (RELAYOUTS["fp8bf16"], DEFAULT_FP8_RELAYOUT)}
    upstream = {"gain of a shape": extent(UPSTREAM_FP8_GAINS, "{:.1%}")}
    return _sweep_outcome("fp8bf16", relayouts, upstream, max(UPSTREAM_FP8_GAINS))


@STUDY.step(
    "Long prompts beside Triton",
    claim=f"Caching moves our speed over Triton's by under {RESOLUTION}; upstream's moved by 0.07.",
)
def triton() -> Outcome:
    """The bf16 shapes with 5,000 queries or more, and our Triton paged kernel on the same model.
    Upstream's row is against its own Triton kernel, on hardware."""
    rows, valid = {}, True
    for shape in (shape for shape in SHAPES if shape.s >= LONG_QUERY):
        ours = _pair("bf16", RELAYOUTS["bf16"], shape)
        theirs = triton_cost(prefill_problem("bf16", shape), TRITON_PREFILL_TILING)
        rows[f"s={shape.s} (modelled)"] = {one: theirs.cycles / ours[one] for one in WARP_IDS}
        valid &= theirs.valid
    speeds = pd.DataFrame(rows).T
    moved = (speeds["cached"] - speeds["recomputed"]).abs().max()
    old, new = (extent(speeds[one]) for one in WARP_IDS)
    speeds.loc["upstream (published)"] = pd.Series(UPSTREAM_SPEED_OVER_TRITON)
    table = speeds.round(2).rename_axis("shape").reset_index()
    options = {"label": "shape", "value": WARP_IDS, "unit": "speed over Triton's", "reference": 1}
    return Outcome(
        evidence=[Exhibit("bf16 prefill", table, "charts.bars", options)],
        conclusion=f"Our kernel has {old} times the speed of our Triton kernel with the id "
        f"recomputed, and {new} with it cached."
        if has_triton()
        else NO_TRITON,
        holds=bool(valid and moved < RESOLUTION),
    )


@STUDY.step(
    "Does the repack hide a gain in fp8?",
    claim="No large one: without the repack, the gain is still under half of upstream's in bf16.",
)
def repack() -> Outcome:
    """Upstream explains its small fp8 gain by the ds_bpermute that moves P. If so, a gain should
    appear with the cheaper permlane, and more of it with no relayout at all. That last kernel gives
    wrong answers, and serves only as a clock."""
    relayouts = ["bpermute", "permlane", "none"]
    rows = [{"relayout": name} | _pair("fp8bf16", name, TYPICAL_SHAPE) for name in relayouts]
    table = pd.DataFrame(rows).set_index("relayout")
    gains = _gain(table)
    costs = 100 * (table["cached"] / table["cached"]["none"] - 1)
    shown = table.assign(**{"gain %": 100 * gains, "the relayout costs %": costs}).round(2)
    hidden = gains["none"] - gains["bpermute"]
    direction = "in the direction of" if hidden > 0 else "against"
    return Outcome(
        evidence=[Exhibit("Cycles (modelled)", shown)],
        conclusion=f"The repack costs {costs['bpermute']:.1f}%. Caching "
        f"{_effect(gains['bpermute'])} with it, {_effect(gains['permlane'])} with permlane and "
        f"{_effect(gains['none'])} with no relayout. "
        f"The last is {direction} upstream's explanation, by "
        f"{'more' if abs(hidden) > RESOLUTION else 'less'} than the model can resolve.",
        holds=bool(
            table["valid"].tolist() == [True, True, False] and gains.max() < UPSTREAM_BF16_GAIN / 2
        ),
    )


@STUDY.step(
    "Why our gain is so much smaller",
    claim="The recomputation takes too few of the loop's cycles to hold upstream's gain.",
)
def ceiling() -> Outcome:
    """The model charges each cycle of each wave to one instruction. Those charged to the repeated
    instructions are about the most that removing them can save."""
    run = unified_run(prefill_problem("bf16"), warp_id="recomputed")
    assert run.launch is not None
    profile = run.launch.profile()
    charged = profile.by_instruction()
    repeated = charged[charged["pc"].isin(run.kernel.report().invariants["pc"])]
    table = repeated[["text"]].assign(
        **{"cycles each": (repeated["cycles"] / repeated["count"]).round(1)},
        **{"% of wave cycles": (100 * repeated["cycles"] / profile.wave_cycles).round(2)},
    )
    share = repeated["cycles"].sum() / profile.wave_cycles
    sites = site_counts(warp_id_sites(run.kernel))[_INSIDE]
    price = share / sites
    removed = UPSTREAM_SITES["recomputed"] - UPSTREAM_SITES["cached"]
    return Outcome(
        evidence=[
            Exhibit("The repeated instructions in bf16 (modelled)", table),
            facts(
                "Sites",
                {
                    "% of wave cycles each": round(100 * price, 2),
                    "in our loop": sites,
                    f"needed for upstream's {UPSTREAM_BF16_GAIN:.2%}": round(
                        UPSTREAM_BF16_GAIN / price
                    ),
                    "that upstream removed": removed,
                },
            ),
        ],
        conclusion=f"A site takes {price:.2%} of the wave cycles, and our loop has {sites}. At "
        f"that price, {UPSTREAM_BF16_GAIN:.2%} would take {UPSTREAM_BF16_GAIN / price:.0f} sites "
        f"for each key tile. Upstream removed {removed} from its whole kernel.",
        holds=bool(run.valid and 0 < share < UPSTREAM_BF16_GAIN / 2),
    )
