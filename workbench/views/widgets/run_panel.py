"""Pick a pipeline and a shape, and see the run."""

from typing import Any

import ipywidgets

from workbench.fmha.dispatcher import PIPELINES
from workbench.fmha.pipelines.ck.variant import offered
from workbench.fmha.pipelines.knobs import read_knobs
from workbench.fmha.problem import Problem
from workbench.fmha.problem.flags import assignments
from workbench.fmha.runs import Run, run
from workbench.targets import DEFAULT_TARGET, TARGETS
from workbench.views import charts
from workbench.views.display import run_html
from workbench.views.listing import LISTING_CSS, listing_html
from workbench.views.widgets.panel import PANE, Panel, Picture, choice, entry, stylesheet


class RunPanel(Panel):
    """Reruns on every change. `run` holds the result, for the cells below."""

    purpose = "Run panel"

    def __init__(self, flags: str = "-b=1 -h=2") -> None:
        emulated = [name for name, target in TARGETS.items() if target.is_emulated]
        self.target = choice("Target", emulated, DEFAULT_TARGET)
        self.pipeline = choice("Pipeline", ["first match", *PIPELINES, *offered()])
        self.shape = {
            "prec": choice("Type", ["bf16", "fp16", "fp8bf16"]),
            "d": choice("Head size", [32, 64, 128, 192, 256], 128),
            "s": choice("Length", [1, 16, 100, 256, 512, 1024], 256),
            "mask": choice(
                "Mask", [("none", "0"), ("causal", "t"), ("window of 64", "t:63,0")], "t"
            ),
        }
        self.flags = entry("More flags", flags, "30em")
        self.knobs = entry("Knobs", "", "30em")
        self.knobs.placeholder = "such as n0=32 buffers=1"
        self.summary, self.picture = ipywidgets.HTML(), Picture()
        self.isa = ipywidgets.HTML(layout=PANE | {"height": "16em"}).add_class("wb-isa")
        controls = [self.target, self.pipeline, *self.shape.values()]
        super().__init__(
            [controls, [self.flags, self.knobs]],
            [self.summary, self.picture, self.isa, stylesheet(LISTING_CSS)],
        )
        self.watch(*controls, self.flags, self.knobs)

    def refresh(self) -> None:
        chosen = " ".join(f"-{name}={control.value}" for name, control in self.shape.items())
        problem = Problem.from_flags(f"-kname=1 {chosen} {self.flags.value}")
        pipeline = self.pipeline.value if self.pipeline.index else None
        knobs: dict[str, Any] = read_knobs(assignments("Knobs", self.knobs.value.split()))
        self.run = run(problem, self.target.value, pipeline, sample="auto", **knobs)
        self.summary.value = run_html(self.run)
        checked = self.run.validation.checked
        self.picture.show(charts.error_map(self.run.validation.error_map()) if checked else None)
        self.isa.value = _isa_html(self.run)


def _isa_html(result: Run) -> str:
    launch = result.launch
    table = launch.instructions if launch and launch.has_totals else result.kernel.isa
    lines = table["file"].str.rpartition("/")[2] + ":" + table["line"].astype("string")
    text = table["text"].str.ljust(64) + " " + lines.fillna("")
    shown = table.assign(where=table["pc"].map(hex), text=text)
    return listing_html(shown, "stalls", ("pc", f"instructions ({len(table):,})"))
