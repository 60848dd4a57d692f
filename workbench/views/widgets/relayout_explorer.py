"""P's bytes in the lanes, before and after a relayout."""

from functools import partial
from typing import Any

from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.studies.p_relayout.lanes import STAGES, track_p
from workbench.studies.p_relayout.variants import relayouts_of, variant_of
from workbench.views import markup, style
from workbench.views.relayout import lane_bytes
from workbench.views.widgets.panel import Panel, Picture, choice, readout


class RelayoutExplorer(Panel):
    """Each choice compiles that fp8 kernel of the unified pipeline and reads its registers."""

    purpose = "P by lane"

    def __init__(self, tier: str = "decode_d128_m16", relayout: str = "permlane") -> None:
        variant_of(tier, relayout)  # Names what is wrong with either.
        self.tier = choice("Tier", TIER_SIZES, tier)
        self.relayout = choice("Relayout", relayouts_of(tier), relayout)
        self.wave = choice("Wave", [0])
        self.pictures = {stage: Picture(partial(self._point, stage)) for stage in STAGES}
        self.readout = readout()
        controls = [self.tier, self.relayout, self.wave]
        super().__init__(controls, [*self.pictures.values(), self.readout])
        self.watch(*controls)

    def refresh(self) -> None:
        tier = self.tier.value
        with self.unwatched():
            _offer(self.relayout, relayouts_of(tier), variant_of(tier, None).knobs["relayout"])
            relayout = self.relayout.value
            _offer(self.wave, track_p(tier, relayout)["wave"].unique().tolist(), 0)
        wave = self.wave.value
        self.tables = {s: track_p(tier, relayout, s).query(f"wave == {wave}") for s in STAGES}
        for stage, table in self.tables.items():
            figure = lane_bytes(table, wave)
            share = table["right"].mean()
            style.title(
                figure.axes[0], f"{stage.title()} relayout={relayout}: {share:.0%} in place"
            )
            self.pictures[stage].show(figure)
        self.readout.value = markup.paragraph("Point at a byte to follow it.")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where only one still picture shows, it is the one that the relayout made."""
        return super()._repr_mimebundle_(**options) | {"image/png": self.pictures["after"].png}

    def _point(self, stage: str, lane: float, byte: float) -> None:
        table = self.tables[stage]
        cell = table.iloc[((table["lane"] - lane).abs() + (table["byte"] - byte).abs()).argmin()]
        row, key, places = cell["row"], cell["key"], []
        for name, other in self.tables.items():
            found = other[(other["row"] == row) & (other["key"] == key)]
            places += [f"{name}, lane {one.lane} byte {one.byte}" for one in found.itertuples()]
        needed = f"P[{cell['needed_row']}, {cell['needed_key']}]"
        verdict = "PV needs it there" if cell["right"] else f"PV needs {needed} there"
        lead = f"Lane {cell['lane']}, {cell['register']}, byte {cell['byte']}:"
        words = f"P[{row}, {key}]; {verdict}. Its places: {'; '.join(places)}."
        self.readout.value = markup.paragraph(words, lead)


def _offer(control: Any, options: list[Any], otherwise: Any) -> None:
    """Keeps the choice where it is still on offer."""
    kept = control.value if control.value in options else otherwise
    control.options, control.value = options, kept
