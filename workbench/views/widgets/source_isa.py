"""Click a source line, and see its instructions."""

from typing import Any

import anywidget
import ipywidgets
import pandas as pd
import traitlets

from workbench.api.launch import Launch
from workbench.fmha.runs import Run
from workbench.views import markup
from workbench.views.listing import COSTS, LISTING_CSS, cost_chart, listing_html, source_lines
from workbench.views.widgets.panel import PANE, Panel, Picture, as_launch, choice, stylesheet

_MOST_INSTRUCTIONS = 1000
_NO_FILE = "(no source line)"
_SCRIPT = """
export default { render({ model, el }) {
  const mark = () => {
    el.querySelector(".chosen")?.classList.remove("chosen");
    const row = el.querySelector(`tr[data-row="${model.get("value")}"]`);
    row?.classList.add("chosen");
    return row;
  };
  const centre = () => {
    const top = mark()?.getBoundingClientRect().top - el.getBoundingClientRect().top;
    if (top < 0 || top > el.clientHeight - 20) el.scrollTop += top - el.clientHeight / 2;
  };
  const show = () => { el.innerHTML = model.get("html"); centre(); };
  el.addEventListener("click", (event) => {
    const row = event.target.closest("tr[data-row]");
    if (row) { model.set("value", Number(row.dataset.row)); model.save_changes(); }
  });
  model.on("change:html", show);
  model.on("change:value", centre);
  show();
  new ResizeObserver(centre).observe(el);
} };
"""


class _ClickableListing(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = _SCRIPT
    html = traitlets.Unicode().tag(sync=True)
    value = traitlets.Int().tag(sync=True)


class SourceIsa(Panel):
    """The costliest lines; below them the source, and the instructions of the chosen line."""

    purpose = "Source beside ISA"

    def __init__(self, launch: Launch | Run) -> None:
        launch = as_launch(launch)
        self._code = launch.request.code
        self._instructions = launch.instructions.fillna({"file": _NO_FILE, "line": 0})
        self._lines = source_lines(launch).fillna({"file": _NO_FILE, "line": 0})
        costs = [name for name in COSTS if name in self._lines]
        by_file = self._lines.groupby("file")[costs[-1]].sum().sort_values(ascending=False)
        self.cost = choice("Cost", [(COSTS[name], name) for name in costs], costs[-1])
        self.file = choice("File", [(file.rpartition("/")[2], file) for file in by_file.index])
        self.order = choice("Instructions", ["in program order", "costliest first"])
        self.line = _ClickableListing(layout=PANE | {"width": "56%"}).add_class("wb-source")
        self.isa = ipywidgets.HTML(layout=PANE | {"width": "44%"}).add_class("wb-isa")
        self.picture = Picture()
        self._shown: dict[str, Any] = {}
        panes = ipywidgets.HBox([self.line, self.isa, stylesheet(LISTING_CSS)])
        super().__init__([self.cost, self.file, self.order], [self.picture, panes])
        self.watch(self.cost, self.file, self.order, self.line)

    def refresh(self) -> None:
        cost, file = self.cost.value, self.file.value
        if self._shown.get("cost") != cost:
            self.picture.show(cost_chart(self._lines, cost, top=6))
        if self._shown != {"cost": cost, "file": file}:
            self._show_source(cost, file)
        self._shown = {"cost": cost, "file": file}
        table = self._instructions
        own = table[(table["file"] == file) & (table["line"] == self.line.value)]
        if self.order.index:
            own = own.sort_values(cost, ascending=False, kind="stable")
        shown = own.head(_MOST_INSTRUCTIONS)
        heading = f"instructions of line {self.line.value}" if file != _NO_FILE else "instructions"
        shown = shown.assign(where=shown["pc"].map(hex))
        self.isa.value = listing_html(shown, cost, ("pc", f"{heading} ({len(own):,})"))
        if len(own) > len(shown):
            self.isa.value += markup.paragraph(f"... and {len(own) - len(shown):,} more")

    def _show_source(self, cost: str, file: str) -> None:
        own = self._lines[self._lines["file"] == file].set_index("line")
        source = pd.Series(dict(enumerate(self._code.source_file(file), 1)), dtype=object)
        table = own.reindex(own.index.union(source.index.tolist()))
        table = table.assign(where=table.index, text=source.reindex(table.index).fillna(""))
        heading = file.rpartition("/")[2]
        with self.unwatched(), self.line.hold_sync():
            self.line.html = listing_html(table, cost, ("line", heading), clickable=True)
            self.line.value = int(own.nlargest(1, cost).index[0])
