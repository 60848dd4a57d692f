"""Runs a sweep in the background and plots it as it fills in."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from threading import Lock, Thread
from typing import Any

import ipywidgets
import pandas as pd

from workbench.experiments.store.columns import tidy
from workbench.experiments.store.results import save_results
from workbench.experiments.sweeps.points import expand
from workbench.experiments.sweeps.runner import Sweep
from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.dispatcher import PIPELINES
from workbench.fmha.pipelines.ck.variant import is_ck, offered
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.problem.flags import axis_values
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.targets import DEFAULT_TARGET, TARGETS
from workbench.views import markup
from workbench.views.display import sweep_html
from workbench.views.sweeps import MEASURES, sweep_plot
from workbench.views.widgets.panel import Panel, Picture, button, choice, entry

_FLAG_AXES = ("s", "s_k", "b", "h", "h_k", "d", "prec", "mask", "bias")
_NO_AXIS = "nothing"
_REDRAW_SECONDS = 0.4


class SweepPanel(Panel):
    """`table` holds the rows so far. `problem` may also be the path of a file of shapes.

    With no pipeline ticked, the dispatcher chooses.
    """

    purpose = "Sweep panel"

    def __init__(
        self,
        problem: str = "-prec=bf16 -b=1 -h=2 -d=128 -mask=t",
        axis: str = "s",
        values: str = "128,256,512",
        pipelines: Sequence[str] = (),
        executor: Any = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        axes = list(dict.fromkeys([_NO_AXIS, *_FLAG_AXES, *KNOBS, "schedule", axis]))
        self.problem = entry("Problem", problem, "60em")
        self.axis, self.values = choice("Across", axes, axis), entry("Values", values, "18em")
        self.second = choice("And", axes)
        self.second_values = entry("Its values", "", "18em")
        names = dict.fromkeys([*PIPELINES, *offered(), *filter(is_ck, pipelines)])
        self.pipelines = _ticks("pipeline", names, pipelines)
        self.targets = _ticks("target", TARGETS, [DEFAULT_TARGET])
        self.measure = choice("Plot", [(label, name) for name, label in MEASURES.items()])
        self.run = button("Run", lambda: self.attempt(self._start), button_style="primary")
        self.cancel = button("Cancel", self._cancel, disabled=True)
        self.progress = ipywidgets.IntProgress(0, 0, 1, layout={"width": "12em"})
        self.status = ipywidgets.HTML().add_class("wb-status")
        self.path = entry("File", "sweep.csv", "16em")
        self.export = button(
            "Export", lambda: self.attempt(self._export, "Not exported."), disabled=True
        )
        self.picture, self.rows = Picture(), ipywidgets.HTML()
        self._executor, self._store = executor, store
        self._job: Sweep | None = None
        self._thread: Thread | None = None
        self._across = axis
        self._report("Press Run")
        self._drawing = Lock()
        lines = [
            [self.problem],
            [self.axis, self.values, self.second, self.second_values],
            [ipywidgets.Label("Pipelines"), *self.pipelines],
            [ipywidgets.Label("Targets"), *self.targets],
            [self.run, self.cancel, self.progress, self.status],
            [self.measure, self.path, self.export],
        ]
        super().__init__(lines, [self.picture, self.rows])
        self.watch(self.measure)

    @property
    def table(self) -> pd.DataFrame:
        return self._job.table() if self._job else tidy([])

    def wait(self) -> pd.DataFrame:
        """Blocks until the sweep has ended."""
        if self._thread:
            self._thread.join()
        return self.table

    def refresh(self) -> None:
        with self._drawing:
            table = self.table
            self.export.disabled = table.empty
            across = self._across if self._across in table else None
            self.picture.show(
                None if table.empty else sweep_plot(table, across, self.measure.value)
            )
            self.rows.value = "" if table.empty else sweep_html(table)

    def _start(self) -> None:
        if self._thread and self._thread.is_alive():
            return
        if self.second.value == self.axis.value != _NO_AXIS:
            raise WorkbenchError(f"both axes are {self.axis.value}")
        axes: dict[str, Any] = {
            "target": _ticked(self.targets),
            "pipeline": _ticked(self.pipelines) or None,
        }
        for axis, values in ((self.axis, self.values), (self.second, self.second_values)):
            if axis.value != _NO_AXIS:
                axes[axis.value] = axis_values(values.value)
        points = expand(as_problems(self.problem.value), {"sample": "auto", **axes})
        self._job = job = Sweep(points, self._executor, store=self._store)
        self._across, self.progress.value, self.progress.max = self.axis.value, 0, len(points)
        self.run.disabled, self.cancel.disabled = True, False
        self._report("Running")
        self.refresh()
        self._thread = Thread(target=self.attempt, args=[lambda: self._follow(job)], daemon=True)
        self._thread.start()

    def _follow(self, job: Sweep) -> None:
        due, ending = 0.0, "Stopped"
        try:
            with closing(job.rows()) as rows:
                for _ in rows:
                    self.progress.value += 1
                    self._report("Running")
                    if time.monotonic() >= due:
                        self.refresh()
                        due = time.monotonic() + _REDRAW_SECONDS
            self.refresh()
            ending = "Done" if self.progress.value == len(job.points) else "Cancelled"
        finally:
            self.run.disabled, self.cancel.disabled = False, True
            self._report(ending)

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _export(self) -> None:
        if os.path.exists(os.path.expanduser(self.path.value)):
            raise WorkbenchError(f"{self.path.value} exists; choose another name")
        table = self.table
        save_results(table, self.path.value)
        self.status.value = markup.text(f"Wrote {len(table)} rows to {self.path.value}")

    def _report(self, state: str) -> None:
        counted = f": {self.progress.value} of {self.progress.max} points" if self._job else ""
        self.status.value = state + counted


def _ticks(kind: str, names: Iterable[str], chosen: Sequence[str]) -> list[Any]:
    if unknown := set(chosen) - set(names):
        raise WorkbenchError(unknown_name(kind, unknown.pop(), names))
    look = {"indent": False, "layout": {"width": "max-content"}}
    return [ipywidgets.Checkbox(name in chosen, description=name, **look) for name in names]


def _ticked(boxes: list[Any]) -> list[str]:
    return [box.description for box in boxes if box.value]
