"""The faults of the bring-up. Each step runs the faulty kernel, probes it, and runs the fix."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.fmha.dispatcher import dispatch, explain
from workbench.fmha.problem import Problem
from workbench.fmha.runs import Run
from workbench.probes.comparison import agreement
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.quoting import extent
from workbench.studies.tables import facts
from workbench.studies.tdm.experiments import (
    ALONE,
    DECODE,
    LOADS,
    MODELLED,
    PREFILL,
    STUDY,
    TARGET,
    at_stage,
    clean,
    conflicts,
    cycle_table,
    first_boxes,
    in_place,
    launch_of,
    run,
    tile_bytes,
    timing_bars,
    under_load,
    verdicts,
)

SMALL = "-s=64 -s_k=128"
_FRAGMENT_DWORDS = 8


@STUDY.step(
    "The starting point",
    claim="TDM as it was first merged is slower than both qr and the async baseline. With the "
    "follow-ups it is faster than both. Padding alone takes away its conflicts, and a third or "
    "more of its cycles.",
)
def starting_point() -> Outcome:
    """The baseline has qr_tdm's loops, with asynchronous loads into XOR-swizzled tiles. As
    upstream's did, its decode loop holds K in slices 32 deep. TDM as merged does too, has no
    padding, and drains every copy at each wait. All run at s=1023, d=128."""
    runs = {
        load: {
            "qr": under_load(load, "qr"),
            "async baseline": under_load(load, "qr_async_load", k_tile="slices"),
            "TDM as merged": at_stage(load, "as merged"),
            "the same, padded": at_stage(load, "+ padding"),
            "async, whole K": under_load(load, "qr_async_load"),
            "qr_tdm": under_load(load),
        }
        for load in LOADS
    }
    cycles = cycle_table(runs)
    relative = cycles / cycles.loc["qr"]
    costs = pd.DataFrame({name: _counts(one) for name, one in runs[ALONE].items()}).T
    unit = "modelled cycles / qr's"
    by_load = relative.T
    baseline, rivals = by_load["async baseline"], by_load[["qr", "async baseline"]]
    merged, padded = by_load["TDM as merged"], by_load["the same, padded"]
    over_async = by_load["qr_tdm"] / by_load["async, whole K"]
    lost = costs["conflict cycles"]
    return Outcome(
        evidence=[
            timing_bars("Against qr", relative.round(2).reset_index(), list(LOADS), unit),
            Exhibit("Modelled cycles on MI455X", cycles),
            Exhibit("One decode workgroup (emulated counts)", costs.rename_axis("kernel")),
            facts("qr_tdm's cycles over those of async, whole K", over_async.round(2).to_dict()),
            _published({"its async baseline is slower than its qr by": "21% to 32%"}),
        ],
        conclusion=f"The baseline takes {extent(baseline[[ALONE, DECODE]])} times qr's cycles on "
        f"the decode tile, and {baseline[PREFILL]:.2f} in prefill. Upstream published 21% to 32% "
        "slower, for its own two kernels on unnamed shapes, beside results from a functional "
        "simulator; that figure is not reproduced here. TDM as merged takes "
        f"{extent(merged)} times qr's cycles, with {lost['TDM as merged']:,} conflict cycles in a "
        f"decode workgroup; padded, it has {lost['the same, padded']} and takes {extent(padded)}. "
        f"qr_tdm takes {extent(by_load['qr_tdm'])} times qr's, and {extent(over_async)} times "
        f"those of asynchronous loads in the same loop. {MODELLED}",
        holds=all(clean(*row.values()) for row in runs.values())
        and bool((merged > rivals.max(axis=1)).all())
        and lost["the same, padded"] == 0 < lost["TDM as merged"]
        and bool((padded < 2 / 3 * merged).all())
        and bool((by_load["qr_tdm"] < rivals.min(axis=1)).all()),
    )


@STUDY.step(
    "V under the scattered distribution",
    claim="TDM brings every byte of V and puts nearly all in the wrong row, until each wave's rows "
    "are one strip.",
)
def scattered_v() -> Outcome:
    """Asynchronous loads deal V to the waves two rows at a time, and each lane says where its
    bytes go. TDM takes the same rows as one box, but writes them one after another. V in LDS is
    compared with what the async path leaves there, both row-major and swizzled."""
    faulty = run(SMALL, padding="none", v_distribution="scattered")
    fixed = run(SMALL, padding="none")
    paths = {layout: run(SMALL, "qr_async_load", swizzle=layout) for layout in ("none", "xor")}

    def compare(one: Run, layout: str) -> pd.DataFrame:
        return agreement(tile_bytes(one, "V"), tile_bytes(paths[layout], "V"), "V")

    before, after = compare(faulty, "none"), compare(fixed, "none")
    swizzled = compare(faulty, "xor")
    shares = pd.DataFrame(
        [
            {
                "TDM": name,
                "wave 0's box": first_boxes(one).loc["V", "box"],
                "async path": layout,
                "equal bytes": f"{table['same_byte'].mean():.1%}",
                "right element": f"{in_place(table):.1%}",
                "somewhere in LDS": f"{table['same_element'].mean():.1%}",
            }
            for name, one, layout, table in (
                ("scattered", faulty, "row-major", before),
                ("scattered", faulty, "XOR", swizzled),
                ("tile-major", fixed, "row-major", after),
            )
        ]
    )
    return Outcome(
        before=_picture("scattered", tile_bytes(faulty, "V"), "element row", _row_bytes(fixed)),
        after=_picture("tile-major", tile_bytes(fixed, "V"), "element row", _row_bytes(fixed)),
        evidence=[
            Exhibit("Agreement with the async path", shares),
            verdicts({"scattered": faulty, "tile-major": fixed, "async": paths["none"]}),
            _published({"agreement with its async path": "1.6%"}),
        ],
        conclusion=f"Under the scattered distribution {in_place(before):.1%} of V is where the "
        f"row-major async path has it, and {in_place(swizzled):.1%} where the swizzled one does "
        f"({swizzled['same_byte'].mean():.1%} of bytes are equal, some by chance). Upstream "
        "published 1.6% against its async path, which was swizzled; its probe and inputs are not "
        f"public, so a match may be a coincidence. Tile-major agrees in {in_place(after):.0%}.",
        holds=not faulty.valid
        and in_place(before) < 0.1
        and bool(before["same_element"].all())
        and in_place(after) == 1
        and clean(fixed, *paths.values()),
    )


@STUDY.step(
    "Strides taken from the shape",
    claim="A stride computed from the shape is right for packed rows, and wrong for Q under GQA "
    "with interleaved heads.",
)
def strides_from_shape() -> Outcome:
    """Two query heads share one K and V, stored as [batch, row, head, column]. The kernel takes
    TDM's row stride from the tile's width, and then from the descriptor's unit step. The tables
    are the descriptors that the kernel issued, decoded from their bits."""
    flags = f"{SMALL} -h=2 -h_k=1 -iperm=0"
    faulty, fixed = run(flags, strides="shape"), run(flags)
    packed = run(f"{flags} -iperm=1", strides="shape")
    one_head = run(f"{flags} -h=1", strides="shape")
    found, wanted = first_boxes(faulty), first_boxes(fixed)
    wrong = list(found.index[found["row stride"] != wanted["row stride"]])
    rows = _row_starts({"from the shape": faulty, "from the descriptor": fixed})
    heads = rows.table["from the shape"].str.extract(r"\[(\d+),", expand=False).tolist()
    return Outcome(
        before=Exhibit("from the shape", found),
        after=Exhibit("from the descriptor", wanted),
        evidence=[
            rows,
            verdicts(
                {
                    "shape": faulty,
                    "shape, heads apart": packed,
                    "shape, one head": one_head,
                    "descriptor": fixed,
                }
            ),
            _published({"Q's row stride": 128, "the right one": 256}),
        ],
        conclusion=f"Q's descriptor says {found['row stride']['Q']} where "
        f"{wanted['row stride']['Q']} is right (upstream published 128 and 256), so every "
        f"other row comes from the other head and {faulty.validation.wrong_share:.1%} of the "
        "output is wrong. A test with one head, or with heads apart, cannot see it.",
        holds=wrong == ["Q"]
        and wanted["row stride"]["Q"] == _row_stride(fixed)
        and not faulty.valid
        and heads == ["0", "1", "0", "1"]
        and clean(fixed, packed, one_head),
    )


@STUDY.step(
    "The XOR leaks into the stride",
    claim="A unit step through the swizzled view is longer than a row by one 16-byte piece.",
)
def xor_in_stride() -> Outcome:
    """Strides now come from a unit step, but through the view that the async path used, where one
    row down is also one piece sideways. The fix asks the view before it is swizzled."""
    # The last row gives the faulty boxes room to overshoot; without it the launch faults.
    flags = "-s=65 -s_k=129"
    faulty, fixed = run(flags, strides="swizzled"), run(flags)
    first_rows = 1  # The workgroup that has the first rows starts last.
    found, wanted = first_boxes(faulty, first_rows), first_boxes(fixed, first_rows)
    excess = found["row stride"] - wanted["row stride"]
    return Outcome(
        before=Exhibit("swizzled view", found.assign(excess=excess)),
        after=Exhibit("plain view", wanted),
        evidence=[
            _row_starts({"swizzled view": faulty, "plain view": fixed}, first_rows),
            verdicts({"swizzled view": faulty, "plain view": fixed}),
            _published({"the row stride": 136, "the right one": 128}),
        ],
        conclusion=f"The descriptors say {found['row stride']['Q']} for "
        f"{wanted['row stride']['Q']} (upstream published 136 for 128). Each row of a box "
        f"starts {excess['Q']} elements further off than the last, and "
        f"{faulty.validation.wrong_share:.1%} of the output is wrong.",
        holds=bool((excess * fixed.tensors.q.itemsize == 16).all())
        and wanted["row stride"]["Q"] == _row_stride(fixed)
        and not faulty.valid
        and clean(fixed),
    )


@STUDY.step(
    "Padding on the writer only",
    claim="A reader that does not know of the pads finds only the first row, and reads bytes that "
    "nothing wrote.",
)
def writer_only_padding() -> Outcome:
    """TDM pads K and V, and the readers still take rows to be dense. K in LDS is compared with the
    tile that each reader expects."""
    faulty, fixed = run(SMALL, padding="writer_only"), run(SMALL)
    size, dense, knobs = fixed.tensors.k.itemsize, _row_bytes(fixed), fixed.variant.knobs

    def as_read(one: Run, pad: int) -> pd.DataFrame:
        launch, keys = launch_of(one), np.s_[0, 0, : one.variant.tile.n0]
        wanted = launch.expected_lds(
            "k", keys, 0, lambda row, col: row * (dense + pad) + col * size
        )
        return agreement(launch.lds("k_ready"), wanted)

    pad = int(knobs["k_pad"])
    before, after = as_read(faulty, 0), as_read(fixed, pad)
    findings = launch_of(faulty).findings
    return Outcome(
        before=_picture("K in the dense reader's rows", tile_bytes(faulty, "K"), "element", dense),
        after=_picture("in the padded reader's", tile_bytes(fixed, "K"), "element", dense + pad),
        evidence=[
            facts(
                f"K where the reader looks, with {pad} bytes after each {knobs['k_pad_every']}",
                {"dense reader": f"{in_place(before):.1%}", "padded": f"{in_place(after):.1%}"},
            ),
            verdicts({"writer only": faulty, "writer and reader": fixed}),
        ],
        conclusion=f"With {pad} bytes after each {knobs['k_pad_every']}, the dense reader finds "
        f"{in_place(before):.1%} of K where it looks, and the checker reports reads of bytes that "
        f"were never written. When both sides share one layout it finds {in_place(after):.0%}.",
        holds=in_place(before) == 1 / fixed.variant.tile.n0
        and set(findings["kind"]) == {"lds_uninitialized"}
        and not faulty.valid
        and in_place(after) == 1
        and clean(fixed),
    )


@STUDY.step(
    "The P reorder",
    claim="Leaving out the reorder changes nothing in the decode kernel, and swaps two of P's "
    "fragments in the prefill kernel.",
)
def p_reorder() -> Outcome:
    """QK leaves P's 16 x 32 fragments by block of rows, and PV takes them by slice of keys. The
    registers that hold P are read at the probe point `p`, with the reorder and without."""
    flags = "-s=128 -s_k=128"
    runs = {
        (m0, order): run(flags, m0=m0, p_order=order)
        for m0 in (64, 128)
        for order in ("by_rows", "by_keys")
    }
    decode, prefill = (
        _fragment_table(runs[m0, "by_rows"], runs[m0, "by_keys"]) for m0 in (64, 128)
    )
    same_code = (
        runs[64, "by_rows"].kernel.isa["text"].equals(runs[64, "by_keys"].kernel.isa["text"])
    )
    swapped = prefill.index[prefill["PV expects"] != prefill["finds without the reorder"]]
    faulty = runs.pop((128, "by_rows"))
    return Outcome(
        evidence=[
            Exhibit("Decode, 16 rows a wave: P's fragments in wave 0", decode),
            Exhibit("Prefill, 32 rows a wave", prefill),
            verdicts(
                {
                    "decode, no reorder": runs[64, "by_rows"],
                    "prefill, no reorder": faulty,
                    "prefill": runs[128, "by_keys"],
                }
            ),
        ],
        conclusion=f"The two decode kernels are {'the same' if same_code else 'different'} "
        f"instructions, so no test of that tile can find the fault. In prefill, fragments "
        f"{' and '.join(map(str, swapped))} trade places and {faulty.validation.wrong_share:.1%} "
        "of the output is wrong.",
        holds=same_code and len(swapped) == 2 and not faulty.valid and clean(*runs.values()),
    )


_ROUTES = {
    "-d=128 -s=1023": "qr_tdm",
    "-d=128 -s=2048": "qr_tdm",
    "-d=192 -d_v=128 -prec=bf16": "qr_tdm",
    "-d=256": "qr_tdm",
    "-bias=e": "qr_tdm",
    "-bias=a": "qr_tdm",
    "-mask=t:64,0,4 -init_sink=1": "qr_tdm",
    "-d=32": "qr",
    "-d=64": "qr",
    "-prec=fp8": "qr",
    "-prec=fp8bf16": "qr",
    "-p_drop=0.1": "qr",
}


@STUDY.step(
    "Dispatch, and the sink that was ignored",
    claim="The dispatcher prefers qr_tdm where it serves the whole problem. A kernel that ignores "
    "the sink is wrong, and nothing but the reference says so.",
)
def dispatch_table() -> Outcome:
    """Upstream first sent sinks to a qr_tdm that had none, then sent them to qr, then added them
    to qr_tdm. Its own sink case runs in each of the three ways."""
    table = pd.DataFrame([_route(flags) for flags in _ROUTES])
    flags = "-s=1023 -s_k=257 -mask=2 -init_sink=2"
    ignored, fallback, fixed = run(flags, sink_plan="ignored"), run(flags, "qr"), run(flags, None)
    sinkless = run(f"{flags} -init_sink=0")
    as_if_absent = ignored.output.tobytes() == sinkless.output.tobytes()
    counts = table["pipeline"].value_counts()
    return Outcome(
        evidence=[
            Exhibit("Where gfx1250's problems go", table),
            facts("Problems", counts.to_dict()),
            verdicts({"qr_tdm without sinks": ignored, "qr": fallback, "qr_tdm": fixed}),
        ],
        conclusion=f"{counts['qr_tdm']} of these problems go to qr_tdm and {counts['qr']} to qr. "
        f"The kernel without sinks gets {ignored.validation.wrong_share:.1%} of the output wrong "
        f"with {ignored.finding_count or 'no'} findings: its output "
        f"{'is' if as_if_absent else 'is not'} bit for bit that of the problem with no sink.",
        holds=list(table["pipeline"]) == list(_ROUTES.values())
        and not ignored.valid
        and ignored.finding_count == 0
        and as_if_absent
        and fixed.variant.pipeline == "qr_tdm"
        and clean(fallback, fixed),
    )


def _published(figures: dict[str, object]) -> Exhibit:
    return facts("Upstream published", figures)


def _counts(one: Run) -> dict[str, int]:
    launch = launch_of(one)
    return {
        "instructions": launch.counters["SQ_INSTS"],
        "barriers": len(launch.barriers()),
        "conflict cycles": conflicts(one),
        "LDS bytes": one.kernel.info.lds_bytes,
    }


def _route(flags: str) -> dict[str, Any]:
    problem = Problem.from_flags(f"-s=1023 {flags}")
    variant = dispatch(problem, TARGET)
    reason = explain(problem, TARGET, "qr_tdm")[0].reason
    return {
        "flags": flags,
        "pipeline": variant.pipeline,
        "tile": str(variant.tile),
        "why not qr_tdm": "" if variant.pipeline == "qr_tdm" else reason,
    }


def _picture(caption: str, table: pd.DataFrame, colour: str, row_bytes: int) -> Exhibit:
    return Exhibit(caption, table, "lds.lds_bytes", {"colour": colour, "row_bytes": row_bytes})


def _row_bytes(one: Run) -> int:
    return int(one.problem.d * one.tensors.q.itemsize)


def _row_stride(one: Run) -> int:
    return int(one.tensors.q.strides[2] // one.tensors.q.itemsize)


def _row_starts(named: dict[str, Run], workgroup: int = 0) -> Exhibit:
    def starts(one: Run) -> list[str]:
        written = tile_bytes(one, "Q", workgroup).dropna(subset=["element"])
        return list(written["element"].iloc[:: _row_bytes(one)][:4])

    table = pd.DataFrame({name: starts(one) for name, one in named.items()})
    axes = "head,row,column" if next(iter(named.values())).problem.h > 1 else "row,column"
    caption = f"The element Q[{axes}] that starts each row in LDS"
    return Exhibit(caption, table.rename_axis("LDS row"))


def _fragment_table(faulty: Run, fixed: Run) -> pd.DataFrame:
    """Names each of the faulty kernel's fragments after the right kernel's with the same bits."""

    def fragments(one: Run) -> list[Any]:
        table = launch_of(one).registers("p")
        by_position = table[table["wave"] == 0].groupby(table["position"] // _FRAGMENT_DWORDS)
        return [part["value"].to_numpy() for _, part in by_position]

    tile, wanted = fixed.variant.tile, fragments(fixed)
    rows, keys = tile.mma[0], tile.k1
    names = [
        f"rows {row}-{row + rows - 1}, keys {key}-{key + keys - 1}"
        for key in range(0, tile.n0, keys)
        for row in range(0, tile.m0 // tile.waves, rows)
    ]
    known = list(zip(names, wanted, strict=True))
    found = [
        next((name for name, bits in known if np.array_equal(bits, fragment)), "something else")
        for fragment in fragments(faulty)
    ]
    table = pd.DataFrame({"PV expects": names, "finds without the reorder": found})
    return table.rename_axis("fragment")
