"""Runs a program with an emulated AMD GPU in place of a real one, and checks every launch.

  workbench exec -- python test_attention.py
  workbench exec --target gfx942 --capture launches -- ./bin/tile_example_fmha_fwd -b=1 -s=256

The program's output passes through, and the findings follow on standard error. The exit status is
the program's own, unless that is 0: then it is 1 after a finding or a fault, and 2 if a launch did
not run whole.
"""

import argparse
import sys
from dataclasses import replace

from workbench.cli import COULD_NOT_TELL, FAILED
from workbench.cli.outputs import folder
from workbench.programs.capture import Capture
from workbench.programs.review import Review, review
from workbench.programs.running import run_program
from workbench.programs.settings import USUAL_CAPTURE_MIB, Settings
from workbench.support.errors import WorkbenchError
from workbench.targets import DEFAULT_TARGET

MOST_REPORTS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="-- PROGRAM [ARGUMENT...]")
    parser.usage = "%(prog)s [OPTION...] -- PROGRAM [ARGUMENT...]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", default=DEFAULT_TARGET, help="the GPU to emulate (default: %(default)s)")
    add("--capture", metavar="FOLDER", help="keep every launch there, for wb.open_capture")
    add(
        "--capture-mib",
        type=int,
        default=USUAL_CAPTURE_MIB,
        metavar="N",
        help="the most memory that the capture keeps (default: %(default)s)",
    )
    add(
        "--kernel",
        action="append",
        default=[],
        metavar="NAME",
        help="check and keep only these, such as 'attn_*'; the others still run",
    )
    add("--schedule", default="early", help="early, late or a seed (default: %(default)s)")
    add("--cap", type=_count, metavar="N", help="stop a launch after N wave-instructions, as 5e7")
    add("--sample", type=int, metavar="N", help="run only N workgroups of each launch")
    add("--no-check", action="store_true", help="only run: the exit status is the program's own")


def execute(arguments: argparse.Namespace) -> int:
    command = arguments.program[arguments.program[:1] == ["--"] :]
    if not command:
        raise WorkbenchError("name the program to run: workbench exec -- PROGRAM [ARGUMENT...]")
    return run_and_report(command, settings_of(arguments))


def settings_of(arguments: argparse.Namespace) -> Settings:
    schedule = arguments.schedule
    return Settings(
        target=arguments.target,
        kernels=arguments.kernel,
        schedule=int(schedule) if schedule.isdecimal() else schedule,
        cap=arguments.cap,
        sample=arguments.sample,
        check=not arguments.no_check,
        capture=str(folder(arguments.capture)) if arguments.capture else None,
        capture_mib=arguments.capture_mib if arguments.capture else 0,
    )


def run_and_report(command: list[str], settings: Settings) -> int:
    capture = Capture.create(settings.capture)
    try:
        status = run_program(command, replace(settings, capture=str(capture.file.path.parent)))
    except WorkbenchError:
        capture.file.path.unlink()  # It is empty, and would stand in the way of the next attempt.
        raise
    found = review(capture.file)
    _print(found, settings, capture)
    if status or not settings.check:
        return status
    is_unchecked = found.statuses and not found.checked
    return FAILED if found.failures else COULD_NOT_TELL if found.doubts or is_unchecked else 0


def _print(found: Review, settings: Settings, capture: Capture) -> None:
    reports = [*found.failures, *found.doubts]
    lines = list(map(str, reports[:MOST_REPORTS]))
    if len(reports) > MOST_REPORTS:
        lines.append(f"and {len(reports) - MOST_REPORTS:,} more, which --capture keeps")
    if settings.kernels and found.statuses and not found.checked:
        names = sorted({entry.row["kernel"] for entry in capture.file.entries()})
        lines.append(f"the kernels launched were {', '.join(names[:MOST_REPORTS])}")
    lines.append(f"emulated {settings.target}: {found.summary}")
    if settings.capture:
        lines.append(f"wb.open_capture({settings.capture!r}) opens the launches")
    print(*(f"workbench: {line}" for line in lines), sep="\n", file=sys.stderr)


def _count(text: str) -> int:
    try:
        return int(float(text))
    except (OverflowError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 5e7") from None
