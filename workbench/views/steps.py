"""A study's step as figures and HTML."""

from collections.abc import Iterator
from importlib import import_module

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.studies.framework import Exhibit, Outcome, Step
from workbench.views import markup, style

_PAIR_WIDTH = 10.5


def figures(outcome: Outcome) -> list[Figure]:
    return [part for part in _parts(outcome) if isinstance(part, Figure)]


def step_html(step: Step) -> str:
    """Self-contained: the figures are embedded."""
    parts = (
        part if isinstance(part, str) else markup.image(style.png(part), repr(part).strip("<>"))
        for part in _parts(step.outcome)
    )
    introduction = markup.paragraph(step.experiment) + markup.paragraph(step.claim, "Claim.")
    return introduction + "".join(parts) + _conclusion(step.outcome)


def display_step(step: Step) -> None:
    """As separate outputs, since nbval must compare the words and cannot compare the pictures."""
    from IPython.display import display

    for part in _parts(step.outcome):
        if isinstance(part, str):
            display({"text/html": part}, raw=True)
        else:
            display(part)
    words = f"{step.outcome.verdict}. {step.outcome.conclusion}"
    display({"text/html": _conclusion(step.outcome), "text/plain": words}, raw=True)


def _conclusion(outcome: Outcome) -> str:
    return markup.verdict(outcome.holds, f"{outcome.verdict}.", outcome.conclusion)


def _parts(outcome: Outcome) -> Iterator[str | Figure]:
    drawn = {heading: one for heading, one in outcome.pair.items() if one.figure}
    if len(drawn) == 2:
        _, both = style.subplots(columns=2, width=_PAIR_WIDTH)
        yield [_draw(*side, ax) for side, ax in zip(drawn.items(), both, strict=True)][-1]
    else:
        yield from (_draw(heading, exhibit) for heading, exhibit in drawn.items())
    tables = [markup.table(one.table, name) for name, one in outcome.pair.items() if not one.figure]
    if tables:
        yield markup.side_by_side(tables)
    for exhibit in outcome.evidence:
        if exhibit.figure:
            yield _draw(exhibit.caption, exhibit)
        else:
            yield markup.table(exhibit.table, exhibit.caption)


def _draw(heading: str, exhibit: Exhibit, ax: Axes | None = None) -> Figure:
    module, _, function = str(exhibit.figure).rpartition(".")
    draw = getattr(import_module(f"workbench.views.{module}"), function)
    figure: Figure = draw(exhibit.table, ax=ax, **exhibit.options)
    style.title(ax or figure.axes[0], heading)
    return figure
