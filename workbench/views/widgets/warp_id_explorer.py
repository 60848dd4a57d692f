"""The two builds of the knob warp_id, for any tier of the unified pipeline."""

from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES, tier_size
from workbench.studies.warp_id.sites import READ, WARP_IDS, sites_both_ways
from workbench.views import markup, style
from workbench.views.warp_id import HEIGHTS, code_map
from workbench.views.widgets.panel import Panel, Picture, choice, readout

_INSTRUCTIONS_SHOWN = 4


class WarpIdExplorer(Panel):
    """Each choice compiles that kernel both ways."""

    purpose = "Warp id sites"

    def __init__(self, tier: str = "prefill_d128") -> None:
        tier_size(tier)  # Names the tiers if this is none.
        self.tier = choice("Tier", TIER_SIZES, tier)
        self.precision = choice("Precision", ["fp8bf16", "bf16", "fp16"])
        self.picture, self.readout = Picture(self._point), readout()
        super().__init__([self.tier, self.precision], [self.picture, self.readout])
        self.watch(self.tier, self.precision)

    def refresh(self) -> None:
        self.table = sites_both_ways(self.tier.value, self.precision.value)
        repeated = self.table.query(f"kind == '{READ}' and in_loop")["warp_id"].tolist()
        counts = ", ".join(f"{repeated.count(one)} {one}" for one in WARP_IDS)
        figure = code_map(self.table)
        style.title(figure.axes[0], f"{READ} in the loop: {counts}")
        self.picture.show(figure)
        self.readout.value = markup.paragraph("Point at a mark to see its instructions.")

    def _point(self, pc: float, row: float) -> None:
        build = int(row > 0.5)
        warp_id = WARP_IDS[build]
        code = self.table[self.table["warp_id"] == warp_id]
        kinds = [kind for kind in HEIGHTS if (code["kind"] == kind).any()]
        kind = min(kinds, key=lambda kind: abs(row - build - HEIGHTS[kind]))
        nearest = (code.loc[code["kind"] == kind, "pc"] - pc).abs().idxmin()
        shown = code.loc[nearest:].head(_INSTRUCTIONS_SHOWN)
        place = "in a loop" if shown["in_loop"].iloc[0] else "outside the loops"
        lead = f"{warp_id}, {shown['pc'].iloc[0]:#x}, {place}:"
        self.readout.value = markup.paragraph("; ".join(shown["text"]), lead)
