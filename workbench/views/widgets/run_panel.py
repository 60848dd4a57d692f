"""Pick a pipeline and a shape, and see the run."""

import ipywidgets

from workbench.fmha.dispatcher import PIPELINES
from workbench.fmha.problem import Problem
from workbench.fmha.runs import run
from workbench.targets import TARGETS
from workbench.views import charts, markup
from workbench.views.display import run_html
from workbench.views.widgets.panel import Panel, Picture, choice, entry


class RunPanel(Panel):
    """Reruns on every change. `run` holds the result, for the cells below."""

    purpose = "Run panel"

    def __init__(self, flags: str = "-b=1 -h=2") -> None:
        amd = [name for name, target in TARGETS.items() if target.vendor == "amd"]
        self.target = choice("Target", amd, "gfx950")
        self.pipeline = choice("Pipeline", ["first match", *PIPELINES])
        self.shape = {
            "prec": choice("Type", ["bf16", "fp16"]),
            "d": choice("Head size", [32, 64, 128, 192, 256], 128),
            "s": choice("Length", [1, 16, 100, 256, 512, 1024], 256),
            "mask": choice(
                "Mask", [("none", "0"), ("causal", "t"), ("window of 64", "t:63,0")], "t"
            ),
        }
        self.flags = entry("More flags", flags, "40em")
        self.summary, self.picture = ipywidgets.HTML(), Picture()
        self.isa = ipywidgets.HTML(layout={"max_height": "16em", "overflow": "auto"}).add_class(
            "wb-isa"
        )
        controls = [self.target, self.pipeline, *self.shape.values()]
        super().__init__([controls, [self.flags]], [self.summary, self.picture, self.isa])
        self.watch(*controls, self.flags)

    def refresh(self) -> None:
        chosen = " ".join(f"-{name}={control.value}" for name, control in self.shape.items())
        problem = Problem.from_flags(f"-kname=1 {chosen} {self.flags.value}")
        pipeline = self.pipeline.value if self.pipeline.index else None
        self.run = run(problem, self.target.value, pipeline, sample="auto")
        self.summary.value = run_html(self.run)
        checked = self.run.validation.checked
        self.picture.show(charts.error_map(self.run.validation.error_map()) if checked else None)
        isa = self.run.kernel.isa.astype(object).fillna("")
        self.isa.value = markup.code(
            "\n".join(
                f"{pc:6x}  {text:<72} {file.rpartition('/')[2]}:{line}".rstrip(" :")
                for pc, text, file, line in isa[["pc", "text", "file", "line"]].to_numpy()
            )
        )
