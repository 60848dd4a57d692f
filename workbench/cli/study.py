"""Runs a study, or all of them, and prints each step's evidence and conclusion.

Exits 0 when every step shows what it claims, else 1 if one does not, else 2: one could not run.
"""

import argparse
from contextlib import redirect_stdout

from workbench.cli import COULD_NOT_TELL, FAILED
from workbench.cli.outputs import Output, check_outputs
from workbench.studies import STUDIES, study
from workbench.studies.framework import SHOWN, Step, Study
from workbench.support.errors import WorkbenchError

DEFAULT_REPORT = "workbench-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    names = ", ".join([*STUDIES, "all"])
    parser.add_argument("name", nargs="?", help=f"{names}; leave it out to list the steps")
    parser.add_argument("--step", action="append", default=[], help="run only this step")
    parser.add_argument(
        "--report",
        metavar="FILE",
        help=f"write a self-contained HTML report (for all: {DEFAULT_REPORT}); - prints it",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.name is None:
        if arguments.step or arguments.report is not None:
            raise WorkbenchError(f"name a study: {', '.join(STUDIES)} or all")
        print("\n\n".join(repr(study(name)) for name in STUDIES))
        return 0
    everything = arguments.name == "all"
    studies = [study(name) for name in (STUDIES if everything else [arguments.name])]
    if arguments.step:
        studies = [_only(one, arguments.step) for one in studies]
    report = DEFAULT_REPORT if everything and arguments.report is None else arguments.report
    reader = check_outputs(Output("--report", report, "HTML"))
    with redirect_stdout(reader):
        for one in studies:
            print(f"{one.title}\n{'=' * len(one.title)}\n{one.question}\n")
            for number, step in enumerate(one, 1):
                _print_step(number, step)
    if report is not None:
        from workbench.views.report import write_report

        write_report(studies, report)
        print(f"Wrote {report}", file=reader)
    failed = {f"{one.name}/{s.name}": s for one in studies for s in one if s.verdict != SHOWN}
    for name, step in failed.items():
        print(f"{step.verdict}: {name}", file=reader)
    if not failed:
        print("Every step shows what it claims.", file=reader)
        return 0
    return COULD_NOT_TELL if all(step.error for step in failed.values()) else FAILED


def _only(whole: Study, names: list[str]) -> Study:
    return Study(whole.name, whole.title, whole.question, [whole[name] for name in names])


def _print_step(number: int, step: Step) -> None:
    heading = f"{number}. {step.title}"
    print(f"{heading}\n{'-' * len(heading)}", flush=True)
    try:
        print(f"{step.text()}\n", flush=True)
    except WorkbenchError as error:
        print(f"{step.verdict}. {error}\n", flush=True)
