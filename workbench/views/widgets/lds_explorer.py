"""Slide through a workgroup's barriers, and point at a byte to see where it came from."""

from functools import lru_cache
from typing import Any

import pandas as pd

from workbench.api.launch import Launch
from workbench.fmha.runs import Run
from workbench.probes.comparison import agreement
from workbench.probes.places import Workgroup
from workbench.support.errors import WorkbenchError
from workbench.targets import KIB
from workbench.views import markup, style
from workbench.views.lds import COLOURINGS, lds_bytes
from workbench.views.widgets.panel import Panel, Picture, as_launch, choice, readout, slider

_WINDOW = 16 * KIB
_SNAPSHOTS_KEPT = 8


class LdsExplorer(Panel):
    """With `wanted`, another launch, bytes can be coloured by their agreement with its LDS."""

    purpose = "LDS explorer"

    def __init__(
        self,
        launch: Launch | Run,
        wanted: Launch | Run | None = None,
        *,
        workgroup: Workgroup | None = None,
        barrier: int = 0,
        colour: str = "region",
    ) -> None:
        self._launch = as_launch(launch)
        self._wanted = None if wanted is None else as_launch(wanted)
        self._workgroup = self._launch.workgroups[0] if workgroup is None else workgroup
        self._barriers = self._launch.barriers(self._workgroup)
        self._snapshot = lru_cache(_SNAPSHOTS_KEPT)(self._take_snapshot)
        self._agreement = lru_cache(_SNAPSHOTS_KEPT)(self._compare)
        colours = [name for name in COLOURINGS if name != "agreement" or wanted is not None]
        if colour not in colours:
            raise WorkbenchError(f"cannot colour by {colour!r}; choose from {', '.join(colours)}")
        starts = range(0, self._launch.lds_budget["allocated"], _WINDOW)
        windows = [(f"{start // KIB} to {(start + _WINDOW) // KIB} KiB", start) for start in starts]
        self.barrier = slider("Barrier", len(self._barriers), barrier)
        self.colour = choice("Colour by", colours, colour)
        self.window = choice("Show", [("all", -1), *windows])
        self.row_bytes = choice("Bytes a row", [64, 128, 256, 512, 1024], 512)
        self.picture, self.readout = Picture(self._point), readout()
        controls = [self.barrier, self.colour, self.window, self.row_bytes]
        super().__init__(controls, [self.picture, self.readout])
        self.watch(*controls)

    @property
    def table(self) -> pd.DataFrame:
        """The bytes at the chosen barrier."""
        return self._snapshot(self._launch, self.barrier.value)

    def refresh(self) -> None:
        comparing = self.colour.value == "agreement"
        table = self._agreement(self.barrier.value) if comparing else self.table
        if (start := self.window.value) >= 0:
            table = table[table["address"].between(start, start + _WINDOW - 1)]
        figure = lds_bytes(table, self.colour.value, self.row_bytes.value)
        style.title(figure.axes[0], f"LDS by {self.colour.value}, {self._moment()}")
        self.picture.show(figure)
        self.readout.value = markup.paragraph("Point at a byte to see its origin.")

    def _moment(self) -> str:
        if self.barrier.value == len(self._barriers):
            return "at the end of the kernel"
        row = self._barriers.iloc[self.barrier.value]
        place = f"pc {row['pc']:#x}" if pd.isna(row["line"]) else f"line {row['line']}"
        return f"at barrier {self.barrier.value} ({place})"

    def _take_snapshot(self, launch: Launch, barrier: int) -> pd.DataFrame:
        if barrier == len(self._barriers):
            return launch.lds("end", self._workgroup)
        return launch.lds("barrier", self._workgroup, barrier)

    def _compare(self, barrier: int) -> pd.DataFrame:
        found, wanted = (self._snapshot(one, barrier) for one in (self._launch, self._wanted))
        return agreement(found, wanted)

    def _point(self, column: float, height: float) -> None:
        width, table = self.row_bytes.value, self.table
        address = int(height) // width * width + min(int(column), width - 1)
        words = _origin(table.iloc[address]) if address < len(table) else "Beyond the allocation."
        if self.colour.value == "agreement":
            compared = self._agreement(self.barrier.value)
            mismatches = compared.loc[compared["address"] == address, "mismatch"].dropna()
            words += "".join(f" Mismatch: {mismatch}." for mismatch in mismatches)
        self.readout.value = markup.paragraph(words, f"Byte {address:,}:")


def _origin(byte: "pd.Series[Any]") -> str:
    source = byte["region"]
    if pd.notna(byte["element_byte"]):
        source = f"byte {byte['element_byte']} of {byte['element']}"
    words = f"{source}; value {byte['value']:#04x}; bank {byte['bank']}."
    if pd.notna(byte["writer_pc"]):
        known = pd.notna(byte["writer_line"])
        place = f"{byte['writer_file']}:{byte['writer_line']}" if known else hex(byte["writer_pc"])
        words += f" Written by wave {byte['writer_wave']} with {byte['writer_text']} at {place}."
    return words + (" A write is still in flight." if byte["in_flight"] else "")
