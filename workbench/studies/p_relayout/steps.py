"""The steps of the study p-relayout."""

from functools import cache

import networkx as nx
import pandas as pd

from workbench.experiments.baselines.tiling import Tiling
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.studies.framework import Exhibit, Outcome, Study
from workbench.studies.p_relayout.lanes import dword_moves, track_p
from workbench.studies.p_relayout.variants import (
    PRECISION,
    relayouts_of,
    right_relayouts_of,
    variant_of,
)
from workbench.studies.paged_runs import (
    NO_TRITON,
    RESOLUTION,
    Cost,
    has_triton,
    paged_problem,
    triton_cost,
    unified_cost,
)
from workbench.studies.quoting import extent
from workbench.studies.tables import bars, facts, labelled

STUDY = Study(
    "p-relayout",
    "Moving fp8 P between lanes: LDS against bpermute",
    "In fp8, QK leaves P in other lanes than PV reads it from. Which moves are right, and which "
    "is the cheapest in each tier of the unified pipeline?",
)

M16, M32, M128 = "decode_d128_m16", "decode_d128_m32", "decode_d128_m128"
# From the message of Composable Kernel's commit 9d7cc3ee9e.
UPSTREAM_LDS_COST = {
    "upstream, as stated": 1.5,
    "upstream, 0.39x over 0.16x of Triton": 0.39 / 0.16,
}
UPSTREAM_M16_MS = {128: (0.109, 0.043), 64: (0.077, 0.039)}  # d: CK, Triton
TRITON_DECODE_TILING = Tiling(rows=16, keys=64, warps=2, stages=2, waves_per_simd=2)
_MEMORY = ("l2", "mall", "hbm")


@STUDY.step(
    "Which lane holds what",
    claim="On 32x32x16, QK leaves half of P's bytes out of place, and one swap with the lane 32 "
    "away puts all of them right.",
)
def lanes() -> Outcome:
    """The kernel of decode_d128_m32 runs on inputs that make each weight spell out its own row and
    key. It is stopped before and after the relayout, and P is read from its registers."""
    before, after = (track_p(M32, "bpermute", stage) for stage in ("before", "after"))
    moved = before.merge(after, on=["row", "key"]).query("lane_x != lane_y")
    distances = sorted(set(moved["lane_x"] ^ moved["lane_y"]))
    return Outcome(
        before=Exhibit("as QK leaves P", before, "relayout.lane_bytes"),
        after=Exhibit("relayout=bpermute", after, "relayout.lane_bytes"),
        evidence=[
            facts(
                "P's bytes",
                {
                    "in all": len(after),
                    "in place before": before["right"].sum(),
                    "in place after": after["right"].sum(),
                    "moved": len(moved),
                    "from lane l to l ^": " or ".join(map(str, distances)),
                },
            )
        ],
        conclusion=f"Of {len(after):,} bytes, {before['right'].sum():,} are in place before the "
        f"swap and {after['right'].sum():,} after it. The {len(moved)} that move go from lane l to "
        f"lane l ^ {' or '.join(map(str, distances))}.",
        holds=bool(before["right"].mean() == 0.5 and after["right"].all() and distances == [32]),
    )


@STUDY.step(
    "Why one swap cannot serve 16x16x32",
    claim="On 16x16x32 some lanes need two dwords from other lanes, and a ds_bpermute brings one.",
)
def one_swap() -> Outcome:
    """From the same registers: where each dword of one query row lies, and where the matrix op
    needs it. Then the paired swap is forced on decode_d128_m16."""
    wide, narrow = dword_moves(M32), dword_moves(M16)
    forced = track_p(M16, "bpermute")
    arrivals = [m.query("group != to_group")["to_group"].value_counts() for m in (wide, narrow)]
    short = sorted(arrivals[1].index[arrivals[1] > 1])
    summary = {
        op: {
            "lengths of the cycles": _cycle_lengths(moves),
            "lane groups that need two dwords": " and ".join(map(str, sorted(n.index[n > 1]))),
            "in place after the swap %": 100 * track_p(tier, "bpermute")["right"].mean(),
        }
        for op, tier, moves, n in zip(
            ("32x32x16", "16x16x32"), (M32, M16), (wide, narrow), arrivals, strict=True
        )
    }
    return Outcome(
        evidence=[
            Exhibit("32x32x16", wide, "relayout.dword_moves"),
            Exhibit("16x16x32", narrow, "relayout.dword_moves"),
            Exhibit("The paired swap, forced on 16x16x32", forced, "relayout.lane_bytes"),
            Exhibit("The moves", labelled(summary, "matrix op")),
        ],
        conclusion=f"Dwords move in cycles of length {_cycle_lengths(wide)} on 32x32x16, and of "
        f"lengths {_cycle_lengths(narrow)} on 16x16x32. There, lane groups "
        f"{' and '.join(map(str, short))} must replace both of their dwords, so no single exchange "
        f"will do. The forced swap leaves {forced['right'].mean():.0%} of the bytes in place.",
        holds=bool(arrivals[0].max() == 1 and short and not forced["right"].all()),
    )


def _cycle_lengths(moves: pd.DataFrame) -> str:
    places = moves[["group", "dword", "to_group", "to_dword"]].to_numpy().tolist()
    graph = nx.DiGraph(((a, b), (c, d)) for a, b, c, d in places)
    lengths = sorted(len(cycle) for cycle in nx.simple_cycles(graph) if len(cycle) > 1)
    return " and ".join(map(str, lengths))


@STUDY.step(
    "Every relayout in every tier",
    claim="Only no move at all, and the paired swap on m16, are wrong. All others put every byte "
    "in place and give the same output bits, with no finding.",
)
def agreement() -> Outcome:
    """Each kernel's registers are read as before; in a prefill tier, those of four waves. It then
    runs a ragged, causal batch on shuffled pages, with the race checker on, and is validated."""
    table = pd.DataFrame([row for tier in TIER_SIZES for row in _agreement_rows(tier)])
    right, wrong = table[table["expected"]], table[~table["expected"]]
    shares = table.pivot(index="tier", columns="relayout", values="in place")
    shares = 100 * shares.loc[list(TIER_SIZES), relayouts_of(M16)]
    colours = {"unit": "bytes in place (%)", "limits": (0, 100), "annotate": True}
    verdicts = table.groupby("relayout", sort=False).agg(
        tiers=("tier", "size"),
        valid=("valid", "sum"),
        same_bits_as_lds=("same bits", "sum"),
        findings=("findings", "sum"),
    )
    flawless = (right["in place"] == 1) & right["valid"] & right["same bits"]
    exposed = (wrong["in place"] < 1) & ~wrong["valid"]
    return Outcome(
        evidence=[
            Exhibit("P's bytes after the relayout", shares, "charts.heatmap", colours),
            Exhibit("Outputs", verdicts),
            facts(
                "Kernels",
                {
                    "should be right": len(right),
                    "flawless": flawless.sum(),
                    "should be wrong": len(wrong),
                    "exposed": exposed.sum(),
                },
            ),
        ],
        conclusion=f"{flawless.sum()} of the {len(right)} kernels that should be right have every "
        f"byte in place, are valid, and match the LDS path bit for bit. {exposed.sum()} of the "
        f"other {len(wrong)} are invalid, with at most {wrong['in place'].max():.0%} of the bytes "
        f"in place. There are {table['findings'].sum()} findings: a wrong layout is no hazard.",
        holds=bool(flawless.all() and exposed.all() and not table["findings"].any()),
    )


def _agreement_rows(tier: str) -> list[dict[str, object]]:
    d, m0 = TIER_SIZES[tier]
    lengths = {"mode": 1, "b": 2, "s": (m0 // 2, 1), "s_k": (m0 // 2 + 100, 37)}
    problem = paged_problem(PRECISION, h=2, h_k=1, d=d, **lengths)
    tensors = make_tensors(problem)
    runs = {
        name: run_variant(
            problem, variant_of(tier, name), tensors.with_fresh_outputs(), check=True, timing=False
        )
        for name in relayouts_of(tier)
    }
    return [
        {
            "tier": tier,
            "relayout": name,
            "expected": name in right_relayouts_of(tier),
            "in place": track_p(tier, name)["right"].mean(),
            "valid": run.valid,
            "same bits": run.output.tobytes() == runs["lds"].output.tobytes(),
            "findings": run.finding_count,
        }
        for name, run in runs.items()
    ]


def _timed_problem(tier: str, b: int = 32) -> Problem:
    """With b=32, one full workgroup for each compute unit, so that little hides the relayout."""
    d, m0 = TIER_SIZES[tier]
    return paged_problem(PRECISION, b=b, h=64, h_k=8, s=m0 // 8, s_k=512, d=d)


@cache
def _costs() -> pd.DataFrame:
    """In the m16 tiers, the row called bpermute is bpermute2."""
    rows = [
        {"tier": tier, "relayout": name, "kind": name.removesuffix("2")}
        | unified_cost(_timed_problem(tier), relayout=name)._asdict()
        for tier in TIER_SIZES
        for name in right_relayouts_of(tier)
    ]
    return pd.DataFrame(rows)


def _by_tier(column: str) -> pd.DataFrame:
    table = _costs().pivot(index="tier", columns="kind", values=column)
    return table.loc[list(TIER_SIZES), right_relayouts_of(M32)].rename_axis(columns=None)


@STUDY.step(
    "Cycles and barrier stalls",
    claim="Upstream's round trip through LDS is never faster than the swap, and its barriers add "
    "the most stalls where a workgroup has the most waves.",
)
def cycles() -> Outcome:
    """Each tier runs 256 full workgroups on 512 keys, on the model of an MI355X. lds_wave is the
    same round trip without its two barriers. In the m16 tiers, bpermute stands for bpermute2."""
    spent, stalled = _by_tier("cycles"), 100 * _by_tier("barrier_share")
    extra = 100 * (spent.div(spent["permlane"], axis=0) - 1).drop(columns="permlane")
    cost, added = spent["lds"] / spent["bpermute"], stalled["lds"] - stalled["lds_wave"]
    worst = str(added.idxmax())
    extra, stalls = (table.round(1).reset_index() for table in (extra, stalled[extra.columns]))
    return Outcome(
        evidence=[
            Exhibit(
                "Cycles (modelled)",
                spent.astype(int).assign(**{"lds over bpermute": cost.round(2)}),
            ),
            bars("The cost over permlane", extra, "extra cycles (%, modelled)"),
            bars("Barrier stalls", stalls, "of wave cycles (%, modelled)"),
        ],
        conclusion=f"LDS takes from {cost.min():.2f} times the swap's cycles ({cost.idxmin()}) to "
        f"{cost.max():.2f} times ({cost.idxmax()}). Its barriers add most in {worst}, where they "
        f"raise the stalls from {stalled['lds_wave'][worst]:.0f}% of wave cycles to "
        f"{stalled['lds'][worst]:.0f}%.",
        holds=bool(
            _costs()["valid"].all()
            and cost.min() >= 1 - RESOLUTION
            and TIER_SIZES[worst][1] == max(m0 for _, m0 in TIER_SIZES.values())
        ),
    )


@STUDY.step(
    "Upstream's cost on decode_m128",
    claim="LDS is slower than the swap on decode_m128, as upstream found, but by less than either "
    "of its figures. Most of the cost goes with the barriers.",
)
def upstream_cost() -> Outcome:
    """Upstream gives the cost of LDS as about 1.5 times, and in the same sentence a fall from 0.39
    to 0.16 of Triton's speed, which is 2.4 times. It names no shape, so ours is modelled with one
    workgroup on each compute unit and with four."""
    spent = _by_tier("cycles").loc[M128]
    full = [unified_cost(_timed_problem(M128, b=128), relayout=r) for r in ("lds", "bpermute")]
    alone, shared = spent["lds"] / spent["bpermute"], full[0].cycles / full[1].cycles
    ratios = {"ours, 256 workgroups (modelled)": alone, "ours, 1,024 workgroups (modelled)": shared}
    ratios |= {f"{name} (published)": ratio for name, ratio in UPSTREAM_LDS_COST.items()}
    table = pd.Series(ratios).round(2).rename_axis("source").reset_index(name="lds over bpermute")
    tiles = _timed_problem(M128).max_s_k / variant_of(M128, None).tile.n0
    added = spent["lds"] - spent["bpermute"]
    barriers = (spent["lds"] - spent["lds_wave"]) / added
    needed = (min(UPSTREAM_LDS_COST.values()) - 1) * spent["bpermute"]
    return Outcome(
        evidence=[
            bars(f"The cost of LDS in {M128}", table, reference=1),
            facts(
                "With 256 workgroups (modelled)",
                {
                    "cycles that lds adds to a key tile": round(added / tiles),
                    "% of them that lds_wave saves": round(100 * barriers),
                    "cycles that upstream's figure needs": round(needed / tiles),
                },
            ),
        ],
        conclusion=f"Ours costs {alone:.2f} and {shared:.2f} times. With 256 workgroups the round "
        f"trip adds {added / tiles:.0f} cycles to each key tile, and {barriers:.0%} of them go "
        f"when its barriers go, which upstream blames too. The smaller published figure needs "
        f"{needed / tiles:,.0f} cycles a tile.",
        holds=bool(
            all(cost.valid for cost in full)
            and barriers > 0.5
            and 1 + RESOLUTION < max(alone, shared) < min(UPSTREAM_LDS_COST.values())
        ),
    )


@STUDY.step(
    "The commit's two m16 shapes",
    claim="At b=128 with one query and 8 heads, the choice of relayout changes the time by under "
    "10%, and memory is the busiest resource.",
)
def m16_shapes() -> Outcome:
    """The commit gives no KV length, so published and modelled times compare only loosely. We take
    1,024 keys, which at d=128 is about the most that an MI355X can read in Triton's published
    time. Our Triton kernel runs on the same model as ours."""
    columns, busiest, valid = {}, {}, True
    for d, published in UPSTREAM_M16_MS.items():
        problem = paged_problem(PRECISION, b=128, h=8, s=1, s_k=1024, d=d)
        costs = {r: unified_cost(problem, relayout=r) for r in ("permlane", "bpermute2", "lds")}
        costs["our Triton kernel"] = triton_cost(problem, TRITON_DECODE_TILING)
        valid &= all(cost.valid for cost in costs.values())
        times = {f"{name} (modelled)": cost.ms for name, cost in costs.items()}
        times["upstream's LDS path (published)"], times["upstream's Triton (published)"] = published
        columns[f"d={d}"], busiest[f"d={d}"] = times, _busiest(costs["lds"])
    table = pd.DataFrame(columns).rename_axis("kernel")
    ours, (_, _, lds, triton, their_lds, their_triton) = table[:3], table.to_numpy()
    spread = 100 * (ours.max() / ours.min() - 1)
    summary = labelled(busiest, "shape").assign(
        **{"relayouts differ by %": spread.round(1)},
        **{"our lds, speed over Triton's": (triton / lds).round(2)},
        **{"upstream's": (their_triton / their_lds).round(2)},
    )
    speeds = (
        f"At d=128 and d=64 our LDS path has {_both(triton / lds)} times the speed of our Triton "
        f"kernel; upstream's had {_both(their_triton / their_lds)} times that of its own."
    )
    return Outcome(
        evidence=[
            bars("Time", table.round(3).reset_index(), "ms"),
            Exhibit("What bounds our LDS path (modelled), and the ratios", summary),
        ],
        conclusion=f"The relayouts differ by at most {spread.max():.1f}%, and the busiest resource "
        f"is {' or '.join(summary['busiest'].unique())}, at {extent(summary['busy %'], '{}%')}. "
        + (speeds if has_triton() else NO_TRITON),
        holds=bool(valid and spread.max() < 10 and summary["busiest"].isin(_MEMORY).all()),
    )


def _busiest(cost: Cost) -> dict[str, object]:
    assert cost.roofs is not None
    top = cost.roofs.sort_values("utilization").iloc[-1]
    work = f"{top['work']:,.0f} {top['unit']}"
    return {"busiest": top["resource"], "its work": work, "busy %": round(100 * top["utilization"])}


def _both(ratios: list[float]) -> str:
    return " and ".join(f"{ratio:.2f}" for ratio in ratios)


@STUDY.step(
    "The best relayout for each tier",
    claim=f"In every tier the dispatcher's default is the fastest, to within {RESOLUTION:.0%}.",
)
def defaults() -> Outcome:
    """The right relayouts are ranked by their cycles above. The model cannot order two that are
    within a percent or two of each other."""
    rows = []
    for tier, costs in _costs().groupby("tier", sort=False):
        ranked = costs.set_index("relayout")["cycles"].sort_values(kind="stable")
        over_best = 100 * (ranked / ranked.min() - 1)
        default = str(variant_of(str(tier), None).knobs["relayout"])
        rows.append(
            {"tier": tier, "fastest": ranked.index[0], "default": default}
            | {"default behind by %": over_best.get(default, float("inf"))}
            | {"second": ranked.index[1], "second behind by %": over_best.iloc[1]}
        )
    table = pd.DataFrame(rows)
    wins = table["fastest"].value_counts()
    behind = table["default behind by %"].max()
    close = (table["second behind by %"] <= 100 * RESOLUTION).sum()
    return Outcome(
        evidence=[
            Exhibit("By modelled cycles", table.round(1)),
            facts(
                "Tiers",
                {f"{name} is fastest": n for name, n in wins.items()}
                | {"too close to order": close},
            ),
        ],
        conclusion="The fastest is "
        + " and ".join(f"{name} in {count}" for name, count in wins.items())
        + f" of the {len(table)} tiers, but in {close} its lead is too small for the model to "
        f"resolve. No default is more than {behind:.1f}% behind.",
        holds=bool(behind <= 100 * RESOLUTION),
    )
