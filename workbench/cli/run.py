"""Runs one problem, given as the flags of CK's tile_example_fmha_fwd, and prints CK's result line.

    workbench run -prec=bf16 -b=1 -h=4 -s=512 -d=128 -mask=t -kname=1 --target gfx950

Exits 0 for a valid output, 1 for a wrong output or a finding, and 2 where it could not tell.
"""

import argparse
import math
import sys
import textwrap
from contextlib import suppress
from typing import Any, TextIO

import pandas as pd

from workbench.cli import FAILED
from workbench.cli.options import add_launch_options, check_names, launch_options
from workbench.cli.outputs import Output, check_outputs
from workbench.experiments.store.exports import json_text
from workbench.fmha.dispatcher import explain, usual_target
from workbench.fmha.pipelines.knobs import KNOBS, read_knobs
from workbench.fmha.problem import Problem
from workbench.fmha.problem.flags import assignments, plain_value, split_flags
from workbench.fmha.problem.result_line import describe
from workbench.fmha.runs import Run, run
from workbench.support.atomic import STANDARD_OUTPUT, is_stream, write_atomically
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.views.findings import by_source_lines

TAKES_CK_FLAGS = True
_FINDINGS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="-flag=value", help="CK's flags")
    parser.add_argument("--target", help="default: the AMD GPU's, or gfx950")
    parser.add_argument("--pipeline", help="default: the dispatcher's first match")
    parser.add_argument(
        "--knob", action="append", default=[], metavar="NAME=VALUE", help=", ".join(KNOBS)
    )
    parser.add_argument(
        "--schedule", type=plain_value, default="early", help="early, late or a seed"
    )
    add_launch_options(parser)
    parser.add_argument("--explain", action="store_true", help="list the dispatcher's candidates")
    parser.add_argument("--json", action="store_true", help="print the result as a JSON object")


def before_parsing(words: list[str]) -> None:
    """Takes the last verdict out of -jsonfile, however this run is then refused or killed."""
    if (file := _jsonfile(words)) is not None and not is_stream(file):
        check_outputs(Output("-jsonfile", file, "JSON"))
        write_atomically(file, json_text({"status": "unfinished"}).encode())


def execute(arguments: argparse.Namespace) -> int:
    # In their order, or a stray word after the flags would pass as the name of CK's program.
    words = [word for word in arguments.line if word in arguments.words + arguments.flags]
    outputs = (
        Output("-jsonfile", _jsonfile(words), "JSON"),
        Output("--json", STANDARD_OUTPUT if arguments.json else None, "JSON"),
    )
    reader = check_outputs(*outputs)
    record: dict[str, Any] = {"status": "unfinished"}
    try:
        problem = Problem.from_flags(words)
        record = {"flags": problem.to_flags(), **record}
        result = _run(problem, arguments, reader)
        record |= result.figures()
        print(result.line, file=reader, flush=True)
    except WorkbenchError as error:
        status = "unsupported" if isinstance(error, Unsupported) else "error"
        record |= {"status": status, "reason": str(error)}
        raise
    finally:
        for output in outputs:
            if output.path is not None:
                write_atomically(output.path, json_text(record).encode())
    _explain(result)
    return 0 if result.valid and not result.finding_count else FAILED


def _jsonfile(words: list[str]) -> str | None:
    """Read word by word, since a mistake in another flag must not hide it."""
    flags: dict[str, str] = {}
    for word in words:
        with suppress(WorkbenchError):
            flags |= split_flags([word])
    is_off = flags.get("json", "0").lower() in ("0", "false")
    return None if is_off else flags.get("jsonfile", Problem().jsonfile)


def _run(problem: Problem, arguments: argparse.Namespace, reader: TextIO) -> Run:
    check_names(**vars(arguments))
    knobs: dict[str, Any] = read_knobs(assignments("--knob", arguments.knob))
    target = arguments.target or usual_target(problem, arguments.pipeline, knobs, arguments.device)
    choices = (problem, target, arguments.pipeline)
    if "jsonfile" in problem.changed() and not problem.json:
        _note(f"workbench: warning: {problem.jsonfile} is written only with -json=1")
    if arguments.explain:
        for candidate in explain(*choices, knobs):
            _note(str(candidate))
    try:
        return run(*choices, **launch_options(arguments) | knobs, schedule=arguments.schedule)
    except Unsupported:
        print(f"{describe(problem)}, not supported yet", file=reader, flush=True)
        raise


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
