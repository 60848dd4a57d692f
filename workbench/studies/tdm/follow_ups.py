"""What the pull request left open, and what each part gains."""

from typing import Any

import pandas as pd

from workbench.fmha.pipelines.tdm_padding import K_PADDING, V_PADDING
from workbench.fmha.runs import Run
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.quoting import extent
from workbench.studies.tables import facts
from workbench.studies.tdm.experiments import (
    ALONE,
    DECODE,
    LOADS,
    MODELLED,
    PREFILL,
    STAGES,
    STUDY,
    TILE_ROWS,
    at_stage,
    clean,
    conflicts,
    cycle_table,
    launch_of,
    run,
    timing_bars,
    under_load,
    verdicts,
)
from workbench.studies.tdm.pad_search import BANKS, best_padding, search_padding

_LARGEST_PAD_DRAWN = 128


@STUDY.step(
    "Follow-up: padding, by search",
    claim="The pads that qr_tdm uses are the cheapest that leave no bank conflict, and they save "
    "cycles.",
)
def padding() -> Outcome:
    """A small kernel copies one tile with each padding that TDM can write, that keeps reads aligned
    and that fits, and then reads it as qr_tdm does. Of equal costs, the fewest pads win. The
    winners then go into the kernel as it was merged."""
    shipped = {("k", n): pad for n, pad in K_PADDING.items()}
    shipped |= {("v", n): pad for n, pad in V_PADDING.items()}
    searches = {tile: search_padding(*tile) for tile in shipped}
    winners = {tile: best_padding(table) for tile, table in searches.items()}
    summary = pd.DataFrame([_winner(*tile, table) for tile, table in searches.items()])

    pairs = {load: (at_stage(load, "as merged"), at_stage(load, "+ padding")) for load in LOADS}
    gains = _gains(pairs, "no pads", "padded")
    gains[["conflicts before", "after"]] = [list(map(conflicts, pair)) for pair in pairs.values()]
    gains["more LDS"] = [f"{_lds_bytes(b) / _lds_bytes(a) - 1:.1%}" for a, b in pairs.values()]
    plain, padded = pairs[PREFILL]
    banks = ("lds.lane_banks", {"banks": BANKS})
    return Outcome(
        before=Exhibit("a read of K in prefill, no pads", _first_k_read(plain), *banks),
        after=Exhibit("padded", _first_k_read(padded), *banks),
        evidence=[
            *(_conflict_map(tensor, searches[tensor, 128]) for tensor in "kv"),
            Exhibit("The best padding of each tile of 64 keys (emulated counts)", summary),
            Exhibit("Modelled cycles, and one workgroup's emulated conflicts", gains),
            facts(
                "Upstream published in pull request 11470, for d=128",
                {"K": "16 B per 256 B", "V": "32 B per 256 B"},
            ),
        ],
        conclusion=f"At d=128 the search gives K {winners['k', 128]} and V {winners['v', 128]}; "
        "upstream's later pull request 11470, tuned on hardware, has 16 and 32 per 256. A prefill "
        f"workgroup's conflict cycles fall from {conflicts(plain):,} to {conflicts(padded)}, and "
        f"the kernel is {extent(gains['speed-up'])} times as fast. {MODELLED}",
        holds=winners == shipped
        and all(table["reads_back"].all() for table in searches.values())
        and all(clean(*pair) and conflicts(pair[1]) == 0 for pair in pairs.values())
        and bool((gains["speed-up"] > 1).all()),
    )


@STUDY.step(
    "Follow-up: head sizes 192 and 256",
    claim="qr_tdm serves them with no spill or conflict, in fewer cycles than qr.",
)
def wide_heads() -> Outcome:
    """Upstream left these to qr. Both run with 64 heads at s=1023: qr on its 64-row tile, and
    qr_tdm on each of its two. A wave reaches up to 1024 registers through s_set_vgpr_msb."""
    heads = {"d=192/128": "-d=192 -d_v=128", "d=256": "-d=256"}
    pairs = {
        f"{name}, {TILE_ROWS[load]} rows": (
            under_load(DECODE, "qr", flags),
            under_load(load, "qr_tdm", flags),
        )
        for name, flags in heads.items()
        for load in (DECODE, PREFILL)
    }
    gains = _gains(pairs, "qr", "qr_tdm")
    costs = pd.DataFrame([{"case": name} | _resources(one) for name, (_, one) in pairs.items()])
    return Outcome(
        evidence=[
            timing_bars("qr_tdm against qr", gains, ["qr", "qr_tdm"]),
            Exhibit("What qr_tdm takes", costs.assign(**{"speed-up": gains["speed-up"]})),
        ],
        conclusion=f"qr_tdm is {extent(gains['speed-up'])} times as fast as qr, with up to "
        f"{costs['VGPRs'].max()} VGPRs and {costs['LDS bytes'].max():,} bytes of LDS. {MODELLED}",
        holds=all(clean(*pair) for pair in pairs.values())
        and not costs[["scratch bytes", "conflict cycles"]].any(axis=None)
        and bool((gains["speed-up"] > 1).all()),
    )


@STUDY.step(
    "Follow-up: sliding windows, with sinks",
    claim="The prefetch must jump from the sinks to the window ahead of QK. Then the tiles between "
    "are never loaded, and a window costs less than the causal mask.",
)
def sliding_window() -> Outcome:
    """Each of 2048 rows sees 4 sink keys and the 256 keys before it. The faulty kernel jumps when
    QK does, although K runs two tiles ahead and V one (upstream's pull request 10616 fixed that).
    The tables list the key at which each copy of the last 128 rows starts."""
    window, causal = "-s=2048 -mask=t:256,0,4", "-s=2048 -mask=t"
    faulty, fixed = run(window, sink_plan="late_jump"), run(window)
    runs = {
        heading: {
            "qr, window": run(f"{window} {heads}", "qr", sample=1),
            "qr_tdm, causal": run(f"{causal} {heads}", sample=1),
            "qr_tdm, window": run(f"{window} {heads}", sample=1),
            "qr_tdm, window, 64 rows": run(f"{window} {heads}", m0=64, sample=1),
        }
        for heading, heads in {"1 head": "-h=1", "32 heads": "-h=32 -h_k=4"}.items()
    }
    before, after = _fetched_keys(faulty), _fetched_keys(fixed)
    stale = ((before != after) & (before < after["K"][1])).sum()  # Tile 1 starts the window.
    causal_tiles = len(_fetched_keys(runs["1 head"]["qr_tdm, causal"]))
    cycles = cycle_table(runs)
    by_load = cycles.T
    of_causal = by_load["qr_tdm, window"] / by_load["qr_tdm, causal"]
    of_qr = cycles / by_load["qr, window"]
    ours, small = (of_qr.T[name] for name in ("qr_tdm, window", "qr_tdm, window, 64 rows"))
    tiles = {f"{name}, before the window": count for name, count in stale.items()}
    tiles |= {"with the early jump": len(after), "under a causal mask": causal_tiles}
    return Outcome(
        before=Exhibit("late jump", before),
        after=Exhibit("early jump", after),
        evidence=[
            verdicts({"late jump": faulty, "early jump": fixed}),
            facts("Tiles that the last rows load", tiles),
            Exhibit("Modelled cycles", cycles),
            Exhibit("Over qr's", of_qr.round(2)),
            facts("qr_tdm's window over its causal mask", of_causal.round(2).to_dict()),
        ],
        conclusion=f"With the late jump {stale['K']} tiles of K and {stale['V']} of V come from "
        f"before the window, and {faulty.validation.wrong_share:.1%} of the output is wrong. With "
        f"the early one the last rows load {len(after)} tiles where a causal mask needs "
        f"{causal_tiles}, in {extent(of_causal)} of its cycles. It takes {ours['32 heads']:.2f} "
        f"of qr's cycles with 32 heads, and {ours['1 head']:.2f} with one; on a tile of 64 rows, "
        f"as qr has, it takes {small['1 head']:.2f} with one. {MODELLED}",
        holds=not faulty.valid
        and stale.to_dict() == {"K": 2, "V": 1}
        and clean(fixed, *(one for row in runs.values() for one in row.values()))
        and len(after) < causal_tiles
        and runs["1 head"]["qr, window"].variant.tile.m0 == 64
        and bool((of_causal < 1).all()),
    )


@STUDY.step(
    "Follow-up: waits that leave the prefetch in flight",
    claim="Counted waits give the same bits with no finding, and spend less time waiting for TDM.",
)
def counted_waits() -> Outcome:
    """Upstream waits for tensorcnt 0 each time, which also drains the copy that was just issued.
    A wave's boxes land in order, so a wait can leave the later ones in flight."""
    pairs = {load: (at_stage(load, "+ whole K"), under_load(load)) for load in LOADS}
    gains = _gains(pairs, "drain", "counted")
    stalls = pd.DataFrame(
        [(load, *map(_tensor_wait_share, pair)) for load, pair in pairs.items()],
        columns=["case", "drain", "counted"],
    )
    same_bits = all(a.output.tobytes() == b.output.tobytes() for a, b in pairs.values())
    speed_up = gains.set_index("case")["speed-up"]
    return Outcome(
        evidence=[
            timing_bars(
                "Waiting for TDM", stalls, ["drain", "counted"], "% of modelled wave cycles"
            ),
            Exhibit("Modelled cycles", gains),
        ],
        conclusion=f"The decode kernel is {speed_up[ALONE]:.2f} times as fast with one head, and "
        f"{speed_up[DECODE]:.2f} on a full device. Prefill is {speed_up[PREFILL]:.2f} times as "
        f"fast. Drained, the waves wait for TDM in {extent(stalls['drain'], '{}%')} of their "
        f"cycles; counted, in {extent(stalls['counted'], '{}%')}. {MODELLED}",
        holds=same_bits
        and all(clean(*pair) for pair in pairs.values())
        and bool((stalls["counted"] < stalls["drain"]).all())
        and speed_up[ALONE] > 1,
    )


@STUDY.step(
    "From the merged kernel to qr_tdm",
    claim="No change alters a bit of the output or costs cycles. On a full device, padding gains "
    "the most.",
)
def all_together() -> Outcome:
    """The changes are made one after another. One of them is not on upstream's list: the decode
    loop holds K whole, as the prefill loop always did."""
    runs = {load: {stage: at_stage(load, stage) for stage in STAGES} for load in LOADS}
    cycles = cycle_table(runs)
    gains = (cycles.shift() / cycles).iloc[1:]
    each = ", ".join(f"{stage[2:]} {extent(gains.T[stage])}" for stage in list(STAGES)[1:])
    return Outcome(
        evidence=[
            timing_bars("Each stage", cycles.reset_index(), list(LOADS)),
            Exhibit("Speed-up over the stage before", gains.round(2)),
            facts("Speed-up of all together", gains.prod().round(2).to_dict()),
        ],
        conclusion=f"The speed-ups are: {each}. Together they make the kernel "
        f"{extent(gains.prod())} times as fast. {MODELLED}",
        holds=all(clean(*row.values()) for row in runs.values())
        and all(len({one.output.tobytes() for one in row.values()}) == 1 for row in runs.values())
        and bool((gains >= 1).all(axis=None))
        and all(gains[load].idxmax() == "+ padding" for load in (DECODE, PREFILL)),
    )


def _gains(pairs: dict[str, tuple[Run, Run]], before: str, after: str) -> pd.DataFrame:
    rows = [(name, *(launch_of(one).cycles for one in pair)) for name, pair in pairs.items()]
    table = pd.DataFrame(rows, columns=["case", before, after])
    return table.assign(**{"speed-up": (table[before] / table[after]).round(2)})


def _lds_bytes(one: Run) -> int:
    return one.kernel.info.lds_bytes


def _resources(one: Run) -> dict[str, int]:
    return {
        "VGPRs": one.kernel.info.vgprs,
        "scratch bytes": one.kernel.info.scratch_bytes,
        "LDS bytes": _lds_bytes(one),
        "conflict cycles": conflicts(one),
    }


def _winner(tensor: str, columns: int, search: pd.DataFrame) -> dict[str, Any]:
    first, plain = search.iloc[0], search[search["amount"] == 0].iloc[0]
    return {
        "tile": f"{tensor.upper()}, {columns} wide",
        "pads tried": len(search) - 1,
        "best": str(best_padding(search)),
        "conflicts without": plain["conflict_cycles"],
        "with": first["conflict_cycles"],
        "LDS bytes without": plain["lds_bytes"],
        "more": f"{first['lds_bytes'] / plain['lds_bytes'] - 1:.1%}",
    }


def _conflict_map(tensor: str, search: pd.DataFrame) -> Exhibit:
    drawn = search[search["amount"].between(1, _LARGEST_PAD_DRAWN)]
    table = drawn.pivot_table("conflict_cycles", index="every", columns="amount")
    table = table.rename_axis(index="bytes between pads", columns="bytes of each pad")
    options = {"unit": "conflict cycles to read the tile", "annotate": True}
    return Exhibit(f"{tensor.upper()} at d=128: the smaller pads", table, "charts.heatmap", options)


def _first_k_read(one: Run) -> pd.DataFrame:
    """Q is read with the same mnemonic, but only once."""
    launch = launch_of(one)
    reads = launch.instructions[launch.instructions["text"].str.startswith("ds_load_b128")]
    return launch.banks(int(reads["pc"].iloc[reads["count"].argmax()]), launch.workgroups[0])


def _fetched_keys(one: Run) -> pd.DataFrame:
    """Where wave 0's boxes start, in the workgroup that has the last rows."""
    launch = launch_of(one)
    boxes = launch.descriptors(launch.workgroups[0]).query("wave == 0")
    boxes = boxes[[rows > 0 for _, rows in boxes["tensor"]]]  # Prefetches past the end have none.
    keys = boxes["element"].str.extract(r"(\d+),\d+\]", expand=False).astype(int)
    table = pd.DataFrame({name: keys[boxes["region"] == name].to_numpy() for name in "KV"})
    return table.rename_axis("tile")


def _tensor_wait_share(one: Run) -> float:
    shares = launch_of(one).profile().by_cause().set_index("cause")["share"]
    return round(100 * float(shares.get("tensor wait", 0)), 1)
