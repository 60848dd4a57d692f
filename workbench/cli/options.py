"""Options that several subcommands share."""

import argparse
import re
from collections.abc import Callable
from typing import Any

from workbench.backends.options import LaunchOptions
from workbench.fmha.dispatcher import check_pipeline_name
from workbench.model.devices import find_device
from workbench.targets import find_target

_NAME_CHECKS: dict[str, Callable[[str], object]] = {
    "target": find_target,
    "pipeline": check_pipeline_name,
    "device": find_device,
    "backend": lambda name: LaunchOptions(backend=name),
}


def add_launch_options(parser: argparse.ArgumentParser) -> None:
    toggle = argparse.BooleanOptionalAction
    parser.add_argument("--backend", default="auto", help="auto, emulator, hip or cuda")
    parser.add_argument("--check", action=toggle, help="look for races and hazards (default: on)")
    parser.add_argument("--timing", action=toggle, help="model cycles (default: on)")
    parser.add_argument("--device", help="the GPU to model time for, such as MI355X")
    parser.add_argument(
        "--sample",
        type=_sample,
        default="auto",
        metavar="N",
        help="run only N workgroups, or 'all' (default: all, unless emulating would take minutes)",
    )


def launch_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in ("backend", "check", "timing", "device")}
    return options | {"sample": None if arguments.sample == "all" else arguments.sample}


def check_names(**given: Any) -> None:
    """Each is a name, a list or None. Found later, a misspelling would pass as "unsupported"."""
    for kind, check in _NAME_CHECKS.items():
        names = given.get(kind)
        for name in names if isinstance(names, list) else [names]:
            if name is not None:
                check(str(name))


def _sample(text: str) -> int | str:
    if text in ("all", "auto"):
        return text
    if not re.fullmatch(r"0*[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a positive number nor 'all'")
    return int(text)
