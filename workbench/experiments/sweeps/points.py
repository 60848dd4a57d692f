"""The points of a sweep: every combination of its axes."""

from __future__ import annotations

import contextlib
import itertools
import math
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.backends.options import LaunchOptions
from workbench.backends.selection import default_target, is_emulated
from workbench.experiments.store.columns import RESULT_COLUMNS, SHAPE_COLUMNS
from workbench.fmha.dispatcher import usual_target
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.problem import FLAG_NAMES, REPORTING, Problem, flags
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion

MOST_POINTS = 100_000
# The options of `run`, with their defaults.
OPTIONS = {name: value for name, value in vars(LaunchOptions()).items() if name not in FLAG_NAMES}
OPTIONS["device"] = None


@dataclass(frozen=True)
class Point:
    """`changes` are the flags that are axes: they may not make a valid problem together."""

    base: Problem
    changes: Mapping[str, Any]
    target: str
    pipeline: str | OwnPipeline | None
    knobs: Mapping[str, Any]
    options: Mapping[str, Any]

    def problem(self) -> Problem:
        return self.base.replace(**self.changes) if self.changes else self.base

    def on_usual_target(self) -> Point:
        with contextlib.suppress(WorkbenchError):  # The point's row will say what is wrong.
            choices = (self.pipeline, self.knobs, self.options.get("device"))
            return replace(self, target=usual_target(self.problem(), *choices))
        return self

    def launch_options(self) -> LaunchOptions:
        """Raises only here, so that a wrong option is one point's error and not the sweep's."""
        return LaunchOptions(**{n: v for n, v in self.options.items() if n != "device"})

    @property
    def needs_gpu(self) -> bool:
        with contextlib.suppress(WorkbenchError):
            return not is_emulated(self.target, self.launch_options())
        return False

    def columns(self) -> dict[str, Any]:
        """What was asked. `command` identifies the point, and repeats it from a shell."""
        try:
            problem, refused = self.problem(), {}
        except WorkbenchError:
            problem, refused = self.base, {n: flags.written(v) for n, v in self.changes.items()}
        names = dict.fromkeys([*SHAPE_COLUMNS, *problem.changed(), *self.changes])
        values = {n: getattr(problem, n) for n in names if n not in (*REPORTING, "squant")}
        values |= {"s": problem.max_s_q, "s_k": problem.max_s_k}
        values |= {name: self.changes[name] for name in refused}
        # Of the flags that change no tensor, -v alone changes a result: the rows that are checked.
        checked = [] if problem.v else ["-v=0"]
        extra = [f"-{name}={value}" for name, value in refused.items()]
        return {
            "problem": " ".join([problem.to_flags(reporting=False), *checked, *extra]),
            **{n: v if isinstance(v, int | float) else flags.written(v) for n, v in values.items()},
            "target": self.target,
            "pipeline": self.pipeline and str(self.pipeline),
            **self.knobs,
            **{n: v for n, v in self.options.items() if n not in RESULT_COLUMNS and v != "auto"},
            "seed": problem.seed,
            "command": f"workbench run {problem.to_flags()} {shlex.join(extra + self._words())}",
        }

    def _words(self) -> list[str]:
        words = [f"--target={self.target}"]
        words += [f"--pipeline={self.pipeline}"] if self.pipeline is not None else []
        words += [f"--knob={name}={value}" for name, value in sorted(self.knobs.items())]
        for name, value in sorted(self.options.items()):
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            elif value not in (OPTIONS[name], "auto"):
                words.append(f"--{name}={value}")
        return words


def expand(problems: list[Problem], axes: Mapping[str, Any]) -> list[Point]:
    """`axes` holds target, pipeline, and any of the options, knobs and flags."""
    values = {name: _values(name, axis) for name, axis in axes.items()}
    own = {id(one): one for one in values.get("pipeline", ()) if isinstance(one, OwnPipeline)}
    knob_names = [
        *KNOBS,
        *(name for one in own.values() for name in one.knobs if name not in KNOBS),
    ]
    for name in RESULT_COLUMNS.keys() & knob_names:
        raise WorkbenchError(f"the knob {name} has the name of a result's column; rename it")
    known = ["target", "pipeline", *OPTIONS, *knob_names, *FLAG_NAMES]
    for name in axes.keys() - known:
        raise WorkbenchError(
            f"{name!r} is not a knob ({', '.join(knob_names)}), an option ({', '.join(OPTIONS)}) "
            f"or one of CK's flags{suggestion(name, known)}"
        )
    if "seed" in values:
        values["seed"] = [flags.drawn_seed(seed) for seed in values["seed"]]
    if len({one.name for one in own.values()}) < len(own):
        raise WorkbenchError("two of the pipelines have one name; give each its own name=")
    count = len(problems) * math.prod(map(len, values.values()))
    if count > MOST_POINTS:
        raise WorkbenchError(f"the sweep has {count:,} points; the limit is {MOST_POINTS:,}")
    points = []
    for problem, *combination in itertools.product(problems, *values.values()):
        chosen = {n: v for n, v in zip(values, combination, strict=True) if v is not None}
        changes, knobs, options = (
            {name: value for name, value in chosen.items() if name in names}
            for names in (FLAG_NAMES, knob_names, OPTIONS)
        )
        target, pipeline = str(chosen.get("target", default_target())), chosen.get("pipeline")
        point = Point(problem, changes, target, pipeline, knobs, options)
        points.append(point if "target" in chosen else point.on_usual_target())
    return points


def _values(name: str, axis: Any) -> list[Any]:
    if isinstance(axis, str) or not isinstance(axis, Iterable):
        axis = [axis]
    listed = list(itertools.islice(axis, MOST_POINTS + 1))
    if not listed:
        raise WorkbenchError(f"the axis {name} has no value")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]
