"""Walks through a study."""

import ipywidgets

from workbench.studies.framework import Step, Study
from workbench.support.displays import displays
from workbench.views import markup
from workbench.views.steps import step_html
from workbench.views.widgets.panel import Panel, button, choice


@displays("stepper")
class Stepper(Panel):
    """One step at a time: before beside after, the evidence, and the conclusion drawn from it."""

    purpose = "Stepper through the study"

    def __init__(self, study: Study) -> None:
        self.step = choice("Step", [(f"{n}. {s.title}", s) for n, s in enumerate(study, 1)])
        self.back = button("Back", lambda: self._move(-1))
        self.next = button("Next", lambda: self._move(1))
        self.page = ipywidgets.HTML()
        self._pages: dict[Step, str] = {}
        super().__init__([self.back, self.next, self.step], [self.page])
        self.watch(self.step)

    def refresh(self) -> None:
        step = self.step.value
        self.back.disabled = self.step.index == 0
        self.next.disabled = self.step.index == len(self.step.options) - 1
        if step not in self._pages:
            self.page.value = markup.paragraph(step.experiment, "Running.")
            self._pages[step] = step_html(step)
        self.page.value = self._pages[step]

    def _move(self, by: int) -> None:
        self.step.index = max(0, min(self.step.index + by, len(self.step.options) - 1))
