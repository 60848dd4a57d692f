"""Runs one problem, given as the flags of CK's tile_example_fmha_fwd, and prints CK's result line.

    workbench run -prec=bf16 -b=1 -h=4 -s=512 -d=128 -mask=t -kname=1 --target gfx950

Exits 0 for a valid output, 1 for a wrong output or a finding, and 2 where it could not tell.
"""

import argparse
import json
import math
import sys
import textwrap
from typing import Any

import pandas as pd

from workbench.cli import COULD_NOT_TELL, FAILED
from workbench.cli.options import add_launch_options, launch_options
from workbench.fmha.dispatcher import explain
from workbench.fmha.pipelines.knobs import KNOBS, read_knobs
from workbench.fmha.problem import Problem
from workbench.fmha.problem.flags import assignments, plain_value
from workbench.fmha.problem.result_line import describe
from workbench.fmha.runs import Run, run
from workbench.support.atomic import write_atomically
from workbench.support.errors import Unsupported
from workbench.views.findings import by_source_lines

TAKES_CK_FLAGS = True
_FINDINGS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="-flag=value", help="CK's flags")
    parser.add_argument("--target", default="gfx950")
    parser.add_argument("--pipeline", help="default: the dispatcher's first match")
    parser.add_argument(
        "--knob", action="append", default=[], metavar="NAME=VALUE", help=", ".join(KNOBS)
    )
    parser.add_argument(
        "--schedule", type=plain_value, default="early", help="early, late or a seed"
    )
    add_launch_options(parser)
    parser.add_argument("--explain", action="store_true", help="list the dispatcher's candidates")


def execute(arguments: argparse.Namespace) -> int:
    problem = Problem.from_flags([*arguments.words, *arguments.flags])
    knobs: dict[str, Any] = read_knobs(assignments("--knob", arguments.knob))
    choices = (problem, arguments.target, arguments.pipeline)
    if arguments.explain:
        for candidate in explain(*choices, knobs):
            _note(str(candidate))
    try:
        result = run(*choices, **launch_options(arguments) | knobs, schedule=arguments.schedule)
    except Unsupported as error:
        print(f"{describe(problem)}, not supported yet", flush=True)
        _note(f"workbench: {error}")
        return COULD_NOT_TELL
    print(result.line, flush=True)
    _explain(result)
    if problem.json:
        _write_json(result)
    return 0 if result.valid and not result.finding_count else FAILED


def _note(words: str) -> None:
    print(words, file=sys.stderr)


def _explain(result: Run) -> None:
    """On standard error, so that standard output is CK's line and nothing else."""
    launch, findings = result.launch, result.finding_count
    if launch is not None:
        groups = math.prod(launch.request.grid)
        ran = groups if launch.request.options.sample is None else len(launch.workgroups)
        checks = {None: "hazards not checked", 0: "no finding"}.get(
            findings, f"findings: {findings}"
        )
        _note(f"{launch.backend} ({launch.device}): ran {ran:,} of {groups:,} workgroups; {checks}")
        if result.timing and result.timing.caveat:
            _note(result.timing.caveat)
        if findings:
            _list_findings(by_source_lines(result.findings))
    _note(str(result.validation))


def _list_findings(sites: pd.DataFrame) -> None:
    for site in sites.head(_FINDINGS_SHOWN).itertuples():
        _note(f"{site.kind} ({site.pattern}); instruction pairs on these lines: {site.pairs}")
        _note(textwrap.fill(str(site.advice), 100, initial_indent="  ", subsequent_indent="  "))
    if len(sites) > _FINDINGS_SHOWN:
        _note(f"... and {len(sites) - _FINDINGS_SHOWN} more; wb.run(...).findings has all")


def _write_json(result: Run) -> None:
    figures = {"flags": result.problem.to_flags(), **result.figures()}
    # JSON has no infinity, which is what the error of a NaN output is.
    finite = {name: None if value == math.inf else value for name, value in figures.items()}
    write_atomically(result.problem.jsonfile, f"{json.dumps(finite, indent=2)}\n".encode())
