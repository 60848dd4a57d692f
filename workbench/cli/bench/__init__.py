"""Measures the workbench itself, and prints each figure beside its goal.

Ratios are taken within one run, so they carry over between machines better than seconds do.
The exit status does not depend on the goals: a busy machine misses them.
"""

import argparse
import json
from importlib import import_module

from workbench.fmha.problem.flags import integer
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name

# A child's peak memory counts its parent's at the fork, so commands go first, while that is small.
_GROUPS = {
    "command": "commands",
    "large": "commands",
    "memory": "commands",
    "studies": "commands",
    "emulator": "emulation",
    "scaling": "emulation",
    "launches": "launching",
    "stops": "stops",
    "model": "modelling",
    "controls": "controls",
}
_USUAL = ("command", "emulator")


def configure(parser: argparse.ArgumentParser) -> None:
    choices = f"{', '.join(_GROUPS)} or all (default: {' and '.join(_USUAL)})"
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=choices)
    parser.add_argument("--repeat", default=3, help="take the best of this many (default: 3)")
    parser.add_argument("--json", action="store_true", help="print a JSON object on each line")


def execute(arguments: argparse.Namespace) -> int:
    wanted, repeats = arguments.groups or _USUAL, integer("--repeat", arguments.repeat, 1, 1000)
    if unknown := set(wanted) - {*_GROUPS, "all"}:
        raise WorkbenchError(unknown_name("group", unknown.pop(), _GROUPS))
    for group, module in _GROUPS.items():
        if group in wanted or "all" in wanted:
            for one in getattr(import_module(f"{__name__}.{module}"), group)(repeats):
                line = f"{one.what:<68} {one.value:9.3f} {one.unit:<15} {one.goal}".rstrip()
                print(json.dumps(one._asdict()) if arguments.json else line, flush=True)
    return 0
