"""Studies as one HTML file that needs nothing else."""

import os
from collections.abc import Sequence

from workbench.studies.framework import SHOWN, Step, Study
from workbench.support.atomic import write_atomically
from workbench.support.errors import WorkbenchError
from workbench.support.formats import choose_format
from workbench.toolchain.discovery import find_compiler
from workbench.views import markup
from workbench.views.steps import step_html, study_html

_HEAD = (
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>FMHA workbench studies</title>'
    "<style>body{font:15px system-ui,sans-serif;color:#222;max-width:1080px;margin:2em auto;"
    "padding:0 1em}h2{margin-top:2em;border-bottom:1px solid #ccc}a{color:#0072b2}</style>"
    "<h1>FMHA workbench studies</h1>"
)
_ORIGINS = (
    "Every result below comes from a compiled kernel. For AMD GPUs, counts and bytes are exact, "
    "from the emulator, and cycles and times are modelled. Measurements on an NVIDIA GPU and "
    "upstream's figures are labelled."
)


def write_report(studies: Sequence[Study], path: str | os.PathLike[str]) -> None:
    """Of studies that have been run. A step that could not run appears with the reason."""
    choose_format(path, "HTML")
    contents = "".join(
        f'<li><a href="#study-{index}">{markup.text(study.title)}</a>: '
        f"{sum(step.verdict == SHOWN for step in study)} of {len(study.steps)} claims shown</li>"
        for index, study in enumerate(studies)
    )
    parts = [_HEAD, markup.paragraph(_ORIGINS + _compiler()), f"<ul>{contents}</ul>"]
    for index, study in enumerate(studies):
        parts.append(f'<h2 id="study-{index}">{markup.text(study.title)}</h2>')
        parts.append(study_html(study))
        for number, step in enumerate(study, 1):
            parts.append(f"<h3>{number}. {markup.text(step.title)}</h3>{_step(step)}")
    write_atomically(path, "\n".join([*parts, "</html>\n"]).encode())


def _step(step: Step) -> str:
    if step.error:
        return markup.verdict(False, f"{step.verdict}.", str(step.error), step.claim)
    return step_html(step)


def _compiler() -> str:
    try:
        return f" Our AMD kernels were built by {find_compiler().version.partition(' (')[0]}."
    except WorkbenchError:
        return ""
