"""Compares an AMD GPU's outputs, LDS bytes and times with the emulator's and the model's.

    workbench selftest
    workbench selftest --only lds --only "output qr d=64"

It writes one JSON file, with versions and no private data; please send it to the workbench's
authors. Exits 0 if every case agrees, 1 if one differs or fails, and 2 if there is no GPU.
"""

import argparse
import json
import math
from collections import Counter
from functools import partial
from typing import Any

from workbench.backends.hip.runtime import Gpu, inventory
from workbench.cli import FAILED
from workbench.cli.outputs import Output, check_outputs
from workbench.experiments.selftest.cases import cases_for
from workbench.experiments.selftest.report import heading, run_cases
from workbench.support.atomic import is_stream, write_atomically
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import TARGETS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", "-o", default="selftest.json", metavar="FILE", help="default: %(default)s"
    )
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="run the cases whose names hold this"
    )
    parser.add_argument(
        "--seconds", type=float, default=300, help="the limit for one case (default: %(default)s)"
    )


def execute(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.seconds < math.inf:
        raise WorkbenchError(f"--seconds must be a positive number, not {arguments.seconds:g}")
    path = arguments.output
    say = partial(print, file=check_outputs(Output("--output", path, "JSON")), flush=True)
    gpu = _gpu()
    known = cases_for(gpu.target, gpu.is_emulated)
    for text in arguments.only or ():
        if not any(text in name for name in known):
            raise WorkbenchError(f"no case's name holds {text!r}; they are: {', '.join(known)}")
    wanted = arguments.only or [""]
    cases = {name: case for name, case in known.items() if any(text in name for text in wanted)}

    report: dict[str, Any] = heading(gpu) | {"planned": len(cases), "cases": []}
    say(f"{len(cases)} cases on {gpu}")
    for result in run_cases(cases, arguments.seconds):
        report["cases"].append(result)
        # After each case, as the next may hang the machine.
        if not is_stream(path) or len(report["cases"]) == len(cases):
            write_atomically(path, f"{json.dumps(report, indent=1)}\n".encode())
        say(f"{result['case']:<32}{result['status']:<14}{result['detail']}")
    tally = Counter(result["status"] for result in report["cases"])
    say(", ".join(f"{status}: {count}" for status, count in tally.items()))
    if gpu.is_emulated:
        say(f"Wrote {path}. This GPU is the emulator, so the file says nothing of hardware.")
    else:
        say(f"Wrote {path}. Please send it to the workbench's authors.")
    return FAILED if tally["differs"] or tally["failed"] else 0


def _gpu() -> Gpu:
    gpus, obstacle = inventory()
    for gpu in gpus:
        if gpu.target in TARGETS:
            return gpu
    reason = obstacle or f"the workbench has no target for {', '.join(map(str, gpus))}"
    raise Unsupported(f"the self-test needs an AMD GPU: {reason}")
