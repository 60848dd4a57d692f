"""One LDS instruction, lane by bank."""

from typing import Any

import pandas as pd

from workbench.api.launch import Launch
from workbench.fmha.runs import Run
from workbench.probes.places import Workgroup, workgroup_index
from workbench.support.errors import WorkbenchError
from workbench.views import markup
from workbench.views.lds import lane_banks, lane_order
from workbench.views.widgets.panel import Panel, Picture, as_launch, choice, readout, slider


class BankExplorer(Panel):
    """The workgroup's LDS instructions, those with the most conflict cycles first."""

    purpose = "Lane by bank"

    def __init__(self, launch: Launch | Run, workgroup: Workgroup | None = None) -> None:
        self._launch = launch = as_launch(launch)
        self._workgroup = launch.workgroups[0] if workgroup is None else workgroup
        recording = launch.recording
        traces = recording.trace(workgroup_index(recording, self._workgroup))
        steps = [pd.Series(trace.steps["instruction"]).value_counts() for trace in traces]
        self._visits = pd.concat(steps, axis=1, ignore_index=True).fillna(0).astype(int)
        facts = recording.program.table
        by_lane = (facts["pipe"] == "lds") & (facts["access"] != "none")
        self._accesses = launch.instructions[by_lane].filter(self._visits.index.tolist(), axis=0)
        if self._accesses.empty:
            raise WorkbenchError("this workgroup runs no instruction that accesses LDS by lane")
        self._accesses = self._accesses.sort_index()
        if "lds_conflicts" in self._accesses:
            self._accesses = self._accesses.sort_values(
                "lds_conflicts", ascending=False, kind="stable"
            )
        options = [(_title(row), index) for index, row in self._accesses.iterrows()]
        self.instruction = choice("Instruction", options)
        self.wave, self.iteration = choice("Wave", [0]), slider("Execution", 0)
        self.picture, self.readout = Picture(self._point), readout()
        controls = [self.instruction, self.wave, self.iteration]
        super().__init__(controls, [self.picture, self.readout])
        self.watch(*controls)

    def refresh(self) -> None:
        visits = self._visits.loc[self.instruction.value]
        waves = tuple(visits.index[visits > 0].tolist())
        with self.unwatched():
            if self.wave.options != waves:
                self.wave.options, self.wave.value = waves, waves[0]
            self.iteration.max = int(visits[self.wave.value]) - 1
        pc = self._accesses["pc"][self.instruction.value]
        self.table = self._launch.banks(pc, self._workgroup, self.iteration.value, self.wave.value)
        decoded = self._launch.recording.program.decoded[self.instruction.value]
        self.picture.show(lane_banks(self.table, decoded.fields["banks"]))
        self.readout.value = markup.paragraph("Point at a row to see its lane's address.")

    def _point(self, _: float, row: float) -> None:
        order = lane_order(self.table)
        phase, lane = order.iloc[min(round(row), len(order) - 1)]
        own = self.table[(self.table["phase"] == phase) & (self.table["lane"] == lane)]
        others = self.table[
            (self.table["phase"] == phase) & ~self.table["address"].isin(own["address"])
        ]
        rivals = others.loc[others["bank"].isin(own["bank"]), "lane"].unique()
        clash = (
            f"conflicts with lanes {', '.join(map(str, rivals))}" if len(rivals) else "no conflict"
        )
        words = (
            f"address {own['address'].min():,}; banks {', '.join(map(str, own['bank']))}; {clash}."
        )
        self.readout.value = markup.paragraph(words, f"Lane {lane}, phase {phase}:")


def _title(row: "pd.Series[Any]") -> str:
    place = "" if pd.isna(row["line"]) else f", line {row['line']}"
    cost = f" ({row['lds_conflicts']:,} conflict cycles)" if "lds_conflicts" in row else ""
    return f"{row['pc']:#x}{place}: {row['text']}{cost}"
