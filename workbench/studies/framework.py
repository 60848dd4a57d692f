"""What a study is made of. docs/notebooks.md shows how to write one."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from workbench.studies.quoting import unsupported_figures
from workbench.support.displays import show
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.support.table_text import table_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = "Shown"
NOT_IN_EXHIBITS = "No exhibit shows"
_SMALL_TABLE = (12, 8)


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table, and the way to draw it.

    `figure` names a function in workbench.views, such as "charts.bars", which is called with the
    table, `ax=` and `options`. It is a name because a study must run without matplotlib.
    """

    caption: str
    table: pd.DataFrame
    figure: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def readable(self) -> bool:
        """Whether to print the table: the large ones behind figures are not for reading."""
        rows, columns = self.table.shape
        return self.figure is None or (rows <= _SMALL_TABLE[0] and columns <= _SMALL_TABLE[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """`conclusion` and `holds` are both computed from the exhibits."""

    conclusion: str
    holds: bool
    before: Exhibit | None = None
    after: Exhibit | None = None
    evidence: Sequence[Exhibit] = ()

    @property
    def pair(self) -> dict[str, Exhibit]:
        sides = {"Before": self.before, "After": self.after}
        return {f"{side}: {one.caption}": one for side, one in sides.items() if one is not None}

    @property
    def exhibits(self) -> dict[str, Exhibit]:
        """Every exhibit under its heading."""
        return self.pair | {exhibit.caption: exhibit for exhibit in self.evidence}

    @property
    def verdict(self) -> str:
        return SHOWN if self.holds else "NOT SHOWN"


@dataclass(eq=False, repr=False)
class Step:
    title: str
    claim: str
    compute: Callable[[], Outcome]
    _outcome: Outcome | None = field(default=None, init=False)
    error: WorkbenchError | None = field(default=None, init=False)  # Of the last attempt.

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def experiment(self) -> str:
        return " ".join((inspect.getdoc(self.compute) or "").split())

    @property
    def outcome(self) -> Outcome:
        """Runs the step, unless it has already run to its end."""
        if self._outcome is None:
            try:
                self._outcome, self.error = self.compute(), None
            except WorkbenchError as error:
                self.error = error
                raise
        return self._outcome

    @property
    def verdict(self) -> str:
        """As things stand: asking runs nothing."""
        if self._outcome is not None:
            return self._outcome.verdict
        return "COULD NOT RUN" if self.error else "Not run yet"

    @property
    def conclusion(self) -> str:
        """The outcome's, and then any figure in it that the reader is not shown."""
        outcome = self.outcome
        tables = [one.table for one in outcome.exhibits.values() if one.readable]
        shown = [self.experiment, *outcome.exhibits, *(f"{table_text(t)} {len(t)}" for t in tables)]
        if missing := unsupported_figures(outcome.conclusion, "\n".join(shown)):
            return f"{outcome.conclusion} ({NOT_IN_EXHIBITS} {' or '.join(missing)}.)"
        return outcome.conclusion

    def figures(self) -> list[Figure]:
        """Before and after side by side, then each drawn piece of evidence."""
        return list(show("figures", self.outcome))

    def text(self) -> str:
        outcome = self.outcome
        parts = [_wrap(self.experiment), _wrap(f"Claim: {self.claim}")]
        for heading, exhibit in outcome.exhibits.items():
            if exhibit.readable:
                parts.append(f"{heading}\n{textwrap.indent(table_text(exhibit.table), '  ')}")
        parts.append(_wrap(f"{outcome.verdict}. {self.conclusion}"))
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<step {self.name}: {self.title}>"

    def _ipython_display_(self) -> None:
        show("step", self)


@dataclass(eq=False, repr=False)
class Study:
    name: str
    title: str
    question: str
    steps: list[Step] = field(default_factory=list)

    def step(self, title: str, claim: str) -> Callable[[Callable[[], Outcome]], Step]:
        """Adds the decorated function as the next step. Its docstring describes the experiment."""

        def add(compute: Callable[[], Outcome]) -> Step:
            self.steps.append(Step(title, claim, compute))
            return self.steps[-1]

        return add

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __getitem__(self, name: str) -> Step:
        for step in self.steps:
            if step.name == name:
                return step
        known = [step.name for step in self.steps]
        raise WorkbenchError(f"{self.name}: {unknown_name('step', name, known)}")

    @property
    def holds(self) -> bool:
        return bool(self.steps) and all(step.outcome.holds for step in self.steps)

    def conclusions(self) -> pd.DataFrame:
        """Runs every step: its claim, whether it holds, and what it found."""
        rows = [(s.name, s.claim, bool(s.outcome.holds), s.conclusion) for s in self.steps]
        return pd.DataFrame(rows, columns=["step", "claim", "holds", "conclusion"])

    def stepper(self) -> Any:
        """A widget that walks through the steps."""
        return show("stepper", self)

    def __repr__(self) -> str:
        steps = [f"  {step.name}: {step.title}" for step in self.steps]
        return "\n".join([f"{self.name}: {self.title}", _wrap(self.question), *steps])

    def _repr_html_(self) -> str:
        return str(show("study", self))


def _wrap(text: str) -> str:
    return textwrap.fill(text, 100)
