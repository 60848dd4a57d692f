"""Pick a source line, and see its instructions."""

from typing import TYPE_CHECKING, Any

import ipywidgets
import pandas as pd

from workbench.views import markup
from workbench.views.listing import COSTS, cost_chart, source_lines
from workbench.views.widgets.panel import Panel, Picture, as_launch, choice

if TYPE_CHECKING:
    from workbench.fmha.runs import Run
    from workbench.launch import Launch

_HEADINGS = {"count": "executed", "lds_conflicts": "conflicts", "stalls": "stalls"}
_ROWS = 16
_MOST_INSTRUCTIONS = 1000
_CSS = "<style>.wb-code select,.wb-code td{font:12px monospace!important;white-space:pre}</style>"


class SourceIsa(Panel):
    """Source lines on the left, the chosen line's instructions on the right, and their costs."""

    purpose = "Source beside ISA"

    def __init__(self, launch: "Launch | Run") -> None:
        launch = as_launch(launch)
        self._instructions, self._lines = launch.instructions, source_lines(launch)
        self._costs = [name for name in COSTS if name in self._lines]
        self.cost = choice("Chart", [(COSTS[name], name) for name in self._costs], self._costs[-1])
        heading = "".join(f"{_HEADINGS[name]:>10}" for name in self._costs) + "  line"
        self.line = ipywidgets.Select(
            options=[(self._entry(row), index) for index, row in self._lines.iterrows()],
            value=self._lines[self._costs[-1]].idxmax(),
            rows=_ROWS,
            layout={"width": "auto"},
        )
        self.isa = ipywidgets.HTML(layout={"width": "44%", "height": "24em", "overflow": "auto"})
        self.isa.add_class("wb-isa")
        self.picture, self._charted = Picture(), None
        title = ipywidgets.HTML(f"{_CSS}<table><tr><td> {heading}</td></tr></table>")
        left = ipywidgets.VBox([title, self.line], layout={"width": "56%"})
        both = ipywidgets.HBox([left, self.isa]).add_class("wb-code")
        super().__init__([self.cost], [self.picture, both])
        self.watch(self.cost, self.line)

    def refresh(self) -> None:
        if self._charted != self.cost.value:
            self.picture.show(cost_chart(self._lines, self.cost.value, top=8))
            self._charted = self.cost.value
        line, table = self._lines.loc[self.line.value], self._instructions
        if pd.isna(line["line"]):
            own = table[table["line"].isna()]
        else:
            own = table[(table["file"] == line["file"]) & (table["line"] == line["line"])]
        shown = own[self._costs].rename(columns=_HEADINGS)
        shown = shown.assign(pc=own["pc"].map(hex), instruction=own["text"])
        caption = f"{line['place']}, instructions: {len(own)}"
        self.isa.value = markup.table(shown, caption, rows=_MOST_INSTRUCTIONS)

    def _entry(self, row: "pd.Series[Any]") -> str:
        several_files = self._lines["file"].nunique() > 1
        where = row["place"] if several_files or pd.isna(row["line"]) else f"{row['line']:>4}"
        numbers = "".join(f"{row[name]:>10,}" for name in self._costs)
        return f"{numbers}  {where}  {row['source']}".replace(" ", "\xa0")
