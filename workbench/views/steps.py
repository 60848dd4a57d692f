"""A study's step as figures and HTML."""

from collections.abc import Iterator
from importlib import import_module

import pandas as pd
from matplotlib.artist import getp
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from workbench.studies.framework import Exhibit, Outcome, Step, Study
from workbench.support.displays import displays
from workbench.views import markup, style

_PAIR_WIDTH = 10.5


@displays("figures")
def figures(outcome: Outcome) -> list[Figure]:
    return [part for part in _parts(outcome) if isinstance(part, Figure)]


def step_html(step: Step) -> str:
    """Self-contained: the figures are embedded."""
    parts = (
        part if isinstance(part, str) else markup.image(style.png(part), repr(part).strip("<>"))
        for part in _parts(step.outcome)
    )
    return markup.paragraph(step.experiment) + "".join(parts) + _conclusion(step)


@displays("study")
def study_html(study: Study) -> str:
    """The question, and each claim with its verdict so far."""
    rows = [(step.name, step.claim, step.verdict) for step in study]
    claims = markup.table(pd.DataFrame(rows, columns=["step", "claim", "verdict"]))
    return markup.paragraph(study.question, "Question.") + claims


@displays("step")
def display_step(step: Step) -> None:
    """As separate outputs, since nbval must compare the words and cannot compare the pictures."""
    from IPython.display import display

    for part in _parts(step.outcome):
        if isinstance(part, str):
            display({"text/html": part}, raw=True)
        else:
            display(part)
    words = f"{step.outcome.verdict}. {step.conclusion}"
    display({"text/html": _conclusion(step), "text/plain": words}, raw=True)


def _conclusion(step: Step) -> str:
    outcome = step.outcome
    return markup.verdict(outcome.holds, f"{outcome.verdict}.", step.conclusion, step.claim)


def _parts(outcome: Outcome) -> Iterator[str | Figure]:
    drawn = {heading: one for heading, one in outcome.pair.items() if one.figure}
    if len(drawn) == 2:
        yield _side_by_side(drawn)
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


def _side_by_side(sides: dict[str, Exhibit]) -> Figure:
    figure, both = style.subplots(columns=2, width=_PAIR_WIDTH)
    for (heading, exhibit), ax in zip(sides.items(), both, strict=True):
        _draw(heading, exhibit, ax)
    before, after = sides.values()
    if before.figure == after.figure:
        _share_scales(*both)
        if _legend_entries(both[0]) == _legend_entries(both[1]) and (one := both[0].get_legend()):
            one.remove()
    return figure


def _share_scales(left: Axes, right: Axes) -> None:
    """Each on a scale of its own, a bar that has halved would look as long as before."""
    for one, other in zip(left.images, right.images, strict=False):
        if one.colorbar and other.colorbar:
            ends = [*one.get_clim(), *other.get_clim()]
            one.set_clim(min(ends), max(ends))
            other.set_clim(min(ends), max(ends))
    if left.images or right.images:
        return
    for name, axes in {
        "xlim": (left.xaxis, right.xaxis),
        "ylim": (left.yaxis, right.yaxis),
    }.items():
        if axes[0].get_label_text() == axes[1].get_label_text() != "":
            ends = sorted(end for axis in axes for end in axis.get_view_interval())
            span = (ends[-1], ends[0]) if axes[0].get_inverted() else (ends[0], ends[-1])
            left.set(**{name: span})
            right.set(**{name: span})


def _legend_entries(ax: Axes) -> list[tuple[str, str]]:
    if (legend := ax.get_legend()) is None:
        return []
    handles = filter(None, legend.legend_handles)
    colours = (getp(one, "facecolor" if isinstance(one, Patch) else "color") for one in handles)
    return [(t.get_text(), str(c)) for t, c in zip(legend.get_texts(), colours, strict=True)]


def _draw(heading: str, exhibit: Exhibit, ax: Axes | None = None) -> Figure:
    module, _, function = str(exhibit.figure).rpartition(".")
    draw = getattr(import_module(f"workbench.views.{module}"), function)
    figure: Figure = draw(exhibit.table, ax=ax, **exhibit.options)
    ax = ax or figure.axes[0]
    # A figure's own title is a result, such as the share of wrong outputs.
    style.title(ax, "\n".join(filter(None, [heading, ax.get_title("left")])))
    return figure
