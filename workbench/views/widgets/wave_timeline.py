"""Scroll through the waves' modelled timeline."""

from typing import Any

import pandas as pd

from workbench.api.launch import Launch
from workbench.fmha.runs import Run
from workbench.views import markup
from workbench.views.findings import by_source_lines
from workbench.views.timeline import Access, race_ends, stretch_at, wave_timeline
from workbench.views.widgets.panel import Panel, Picture, as_launch, choice, readout, slider

_SPANS = (200, 500, 2000, 5000, 20000)


class WaveTimeline(Panel):
    """Choosing a finding moves to it, and draws an arrow between its two accesses."""

    purpose = "Wave timeline"

    def __init__(self, launch: Launch | Run, device: str | None = None) -> None:
        launch = as_launch(launch)
        self._profile = launch.profile(device)
        waves = self._profile.by_wave().assign(end=lambda wave: wave["start"] + wave["cycles"])
        self._lives = waves.groupby("workgroup").agg({"start": "min", "end": "max"})
        self._tables: dict[Any, pd.DataFrame] = {}
        checked = launch.recording.findings is not None
        self._sites = by_source_lines(launch.findings) if checked else pd.DataFrame()
        none = "none" if len(self._sites) else "there is none" if checked else "not checked"
        races = [(_title(site), index) for index, site in self._sites.iterrows()]
        self.workgroup = choice("Replayed workgroup", self._lives.index.tolist())
        self.span = choice("Show", [("all", 0), *((f"{n:,} cycles", n) for n in _SPANS)])
        self.position = slider("Around (%)", 100, 50)
        self.finding = choice("Finding", [(none, -1), *races])
        self.picture, self.readout = Picture(self._point), readout()
        self._centre: float | None = None
        controls = [self.workgroup, self.span, self.position, self.finding]
        super().__init__(controls, [self.picture, self.readout])
        self.finding.observe(lambda _: self.attempt(self._go_to_finding), "value")
        self.watch(self.workgroup, self.span, self.position)
        self.finding.index = min(1, len(races))

    def refresh(self) -> None:
        first, last = map(int, self._lives.loc[self.workgroup.value])
        span = min(self.span.value or last - first, last - first)
        centre = first + (last - first) * self.position.value / 100
        if self._centre is not None:
            centre = self._centre
        start = int(min(max(first, centre - span / 2), last - span))
        self.position.disabled = not self.span.value
        self.picture.show(wave_timeline(self._table, start, start + span, race=self._race))
        advice = self._sites.loc[self.finding.value, "advice"] if self._race else None
        self.readout.value = markup.paragraph(
            str(advice or "Point at a wave to see its instruction.")
        )

    @property
    def _table(self) -> pd.DataFrame:
        workgroup = self.workgroup.value
        if workgroup not in self._tables:
            table = self._profile.timeline(*map(int, self._lives.loc[workgroup]))
            self._tables = {workgroup: table[table["workgroup"] == workgroup]}
        return self._tables[workgroup]

    @property
    def _race(self) -> tuple[Access, Access] | None:
        if self.finding.value < 0:
            return None
        site = self._sites.loc[self.finding.value]
        return Access(site.first_wave, site.first_pc), Access(site.second_wave, site.second_pc)

    def _go_to_finding(self) -> None:
        if self._race and (ends := race_ends(self._table, *self._race)):
            (one, _), (other, _) = ends
            first, last = map(int, self._lives.loc[self.workgroup.value])
            self._centre = (one + other) / 2
            with self.unwatched():
                self.span.value = next((n for n in _SPANS[1:] if n > 1.5 * abs(one - other)), 0)
                self.position.value = round(100 * (self._centre - first) / (last - first))
        try:
            self.refresh()
        finally:
            self._centre = None

    def _point(self, cycle: float, wave: float) -> None:
        row = stretch_at(self._table, round(wave), cycle)
        if row is not None:
            place = "" if pd.isna(row["line"]) else f" at {row['file']}:{row['line']}"
            lead = f"Wave {row['wave']}, cycle {row['start']:,} and the next {row['cycles'] - 1:,}:"
            self.readout.value = markup.paragraph(f"{row['cause']}; {row['text']}{place}", lead)


def _title(site: "pd.Series[Any]") -> str:
    if pd.isna(site["first_line"]) or pd.isna(site["second_line"]):
        return f"{site['kind']}, {site['first_pc']:#x} and {site['second_pc']:#x}"
    return (
        f"{site['kind']} ({site['pattern']}), lines {site['first_line']} and {site['second_line']}"
    )
