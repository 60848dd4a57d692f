"""One step for each LDS plan: its map, its bytes, its findings and its output."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import pandas as pd

from workbench.probes.comparison import Layout, agreement
from workbench.studies.d256.experiments import STUDY, checked_run
from workbench.studies.framework import Exhibit, Outcome
from workbench.studies.tables import facts, labelled
from workbench.targets import KIB

_ITERATION = 1  # The second of four key tiles, so that a tile has been before it and one follows.
_BARRIERS_DRAWN = 8
_SWIZZLE_GROUPS, _V_PERIOD = {"K": 8, "V": 32}, 4  # The elements that move together.
_WHEN = {
    ("K", "k_ready"): "K, before QK",
    ("K", "scores"): "K, after QK",
    ("V", "v_ready"): "V, before PV",
    ("V", "p"): "V, after PV",
}


class Examination:
    """What the probes say about one plan."""

    def __init__(self, plan: str) -> None:
        self.plan, self.run = plan, checked_run(plan)
        assert self.run.launch is not None
        self.launch = self.run.launch
        self.budget = self.launch.lds_budget
        self.kinds = set(self.launch.findings["kind"])
        self.wrong = self.run.validation.wrong_share

    def compared(self, tensor: str, at: str) -> pd.DataFrame:
        """LDS against the tile, laid out as the kernel's reads expect it."""
        tile, policy = self.run.variant.tile, self.run.variant.policy
        period = int(policy["kKReadPeriod"]) if tensor == "K" else _V_PERIOD
        keys = slice(_ITERATION * tile.n0, (_ITERATION + 1) * tile.n0)
        layout = _swizzled(tile.d, _SWIZZLE_GROUPS[tensor], period, self.run.tensors.k.itemsize)
        wanted = self.launch.expected_lds(
            tensor, (0, 0, keys), int(policy[f"k{tensor}Offset"]), layout
        )
        return agreement(self.launch.lds(at, 0, _ITERATION), wanted)

    @cached_property
    def bytes(self) -> pd.DataFrame:
        rows = {}
        for place, name in _WHEN.items():
            table = self.compared(*place)
            rows[name] = {
                "in place %": 100 * table["mismatch"].isna().mean(),
                "anywhere in LDS %": 100 * table["same_element"].mean(),
                "first mismatch": next(iter(table["mismatch"].dropna()), ""),
            }
        return labelled(rows, "tile")

    @property
    def in_place(self) -> "pd.Series[float]":
        return self.bytes["in place %"]

    @property
    def is_right(self) -> bool:
        return bool(self.run.valid and not self.kinds and (self.in_place == 100).all())

    @property
    def findings(self) -> pd.DataFrame:
        """One row for each kind of finding between two mnemonics."""
        found = self.launch.findings
        sides = {
            side: [t.split()[0] for t in found[f"{side}_text"]] for side in ("first", "second")
        }
        groups = found.assign(**sides).groupby(["kind", "first", "second"])
        return groups.size().reset_index(name="instruction pairs")

    @property
    def room(self) -> int:
        """The workgroups for which a CU has the LDS."""
        return int(self.budget["limit"] // self.budget["allocated"])

    def summary(self) -> Exhibit:
        figures = {
            "KiB requested": self.budget["requested"] / KIB,
            "KiB allocated": self.budget["allocated"] / KIB,
            "LDS for workgroups": self.room,
            "registers": self.run.kernel.info.vgprs,
            "resident workgroups": self.budget["workgroups_per_cu"],
            "findings": len(self.launch.findings),
            "wrong outputs %": 100 * self.wrong,
        }
        return facts("The plan on one CU", figures)

    def map(self) -> Exhibit:
        sizes = {name: self.budget[name] for name in ("requested", "limit")}
        options = sizes | {"barriers": _BARRIERS_DRAWN}
        return Exhibit(f"lds_plan={self.plan}", self.launch.lds_map(), "lds.lds_map", options)

    def outcome(self, conclusion: str, holds: bool, picture: Sequence[str] = ()) -> Outcome:
        """`picture` is a tensor and a probe point, at which to draw the bytes."""
        evidence = [
            self.summary(),
            Exhibit("Bytes that are where the reads expect them", self.bytes),
        ]
        if picture:
            tensor, at = picture
            evidence.append(Exhibit(_WHEN[tensor, at], self.compared(tensor, at), "lds.lds_bytes"))
        evidence += [
            Exhibit("Findings", self.findings),
            Exhibit("The output", self.run.validation.error_map(), "charts.error_map"),
        ]
        outcome = Outcome(evidence=evidence, conclusion=conclusion, holds=bool(holds))
        if self.plan == "fixed":
            return replace(outcome, evidence=[self.map(), *evidence])
        return replace(outcome, before=_examine("fixed").map(), after=self.map())


_examine = cache(Examination)


def _swizzled(columns: int, group: int, period: int, size: int) -> Layout:
    return lambda row, column: size * (row * columns + (column ^ row % period * group))


@STUDY.step("The merged layout", claim="With V behind Q, in 96 KiB, the kernel is right.")
def fixed() -> Outcome:
    """Q passes through LDS into registers, K then takes its place, and V lies behind both. Each
    plan runs one causal head of 256 rows, with signed inputs. In the second iteration, LDS is
    compared with the K and V tiles before and after the matrix ops that read them."""
    seen = _examine("fixed")
    return seen.outcome(
        f"The plan takes {seen.budget['requested'] / KIB:g} KiB. "
        f"{seen.in_place.min():g}% of K's and V's bytes are in place, there are "
        f"{len(seen.launch.findings)} findings, and {seen.wrong:.0%} of the outputs are wrong.",
        seen.is_right and seen.budget["requested"] == 96 * KIB,
    )


@STUDY.step(
    "The old size formula",
    claim="Under the old formula V lies outside the allocation, and nearly every output is wrong.",
)
def undersized() -> Outcome:
    """The same layout in max(Q, K slice + V) bytes. Writes beyond the allocation vanish, and
    reads there give 0."""
    seen = _examine("undersized")
    v = seen.launch.lds_map().query("region == 'V'").iloc[0]
    spare = seen.budget["allocated"] - seen.budget["requested"]
    outside, saved = v["bytes_outside"] == v["bytes"], seen.in_place["V, before PV"]
    return seen.outcome(
        f"{'All' if outside else 'Not all'} of V lies beyond the "
        f"{seen.budget['requested'] / KIB:g} KiB requested. The allocation is rounded up to "
        f"{seen.budget['allocated'] / KIB:g} KiB, which saves {saved:.1f}% of V. "
        f"{seen.wrong:.1%} of the outputs are wrong.",
        outside
        and saved == 100 * spare / v["bytes"]
        and "lds_out_of_bounds" in seen.kinds
        and seen.wrong > 0.9,
    )


@STUDY.step(
    "Whole K, old V offset",
    claim="K and V each arrive whole, and each is overwritten while it is being read.",
)
def overlapping() -> Outcome:
    """K grows from a slice of 4 KiB to the whole tile, and V still starts behind the slice."""
    seen = _examine("overlapping")
    before, after = (seen.in_place.filter(like=word) for word in ("before", "after"))
    return seen.outcome(
        f"{before.min():g}% of each tile is in place when its reads begin. When they end, "
        f"{after['K, after QK']:g}% of K and {after['V, after PV']:g}% of V are left: dumping "
        f"each tile as it arrives would show nothing. {seen.wrong:.1%} of the outputs are wrong.",
        before.min() == 100 > after.max() and "lds_race" in seen.kinds and not seen.run.valid,
        picture=("K", "scores"),
    )


@STUDY.step(
    "Two swizzle periods",
    claim="All of K is in LDS but most of it is misplaced, which no finding can show.",
)
def swizzle_mismatch() -> Outcome:
    """K is written with the XOR period of a whole row, 32, and read with that of a slice, 4."""
    seen = _examine("swizzle_mismatch")
    k = seen.bytes.loc["K, before QK"].to_dict()
    return seen.outcome(
        f"{k['anywhere in LDS %']:g}% of K is in LDS and {k['in place %']:g}% is in place: "
        f"{k['first mismatch']}. Every access is ordered and in bounds, so there are "
        f"{len(seen.launch.findings)} findings. {seen.wrong:.1%} of the outputs are wrong.",
        k["anywhere in LDS %"] == 100 > 2 * k["in place %"] and not (seen.kinds or seen.run.valid),
        picture=("K", "k_ready"),
    )


@STUDY.step(
    "V behind K",
    claim="The old formula's 64 KiB are enough, but saving LDS adds no resident workgroup.",
)
def compact() -> Outcome:
    """Q is in registers before K or V arrives, so both of them can use its bytes."""
    seen, merged = _examine("compact"), _examine("fixed")
    same = seen.run.output.tobytes() == merged.run.output.tobytes()
    resident = seen.budget["workgroups_per_cu"]
    return seen.outcome(
        f"In {seen.budget['requested'] / KIB:g} KiB there are {len(seen.launch.findings)} "
        f"findings, and the output {'equals' if same else 'differs from'} the merged layout's, "
        f"bit for bit. A CU has the LDS for {seen.room} "
        f"such workgroups, and with {seen.run.kernel.info.vgprs} registers a lane it holds "
        f"{resident}.",
        seen.is_right
        and same
        and seen.budget["requested"] == _examine("undersized").budget["requested"]
        and resident == merged.budget["workgroups_per_cu"]
        and seen.budget["limited_by"] == "vgprs",
    )
