"""Sets measurements from a GPU beside our counts and our model.

    workbench measured ck.log --device MI355X
    workbench measured counter_collection.csv kernel_trace.csv -prec=bf16 -s=1024 --device MI355X

A log of CK's result lines names its own problems. With rocprofv3's files, give the flags of the
problem that was profiled.
"""

import argparse

from workbench.api.static import markdown
from workbench.cli.options import check_names
from workbench.experiments.measurements.comparison import compare_measured
from workbench.experiments.store.exports import csv_text
from workbench.fmha.runs import run
from workbench.model.devices import find_device

TAKES_CK_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--device", required=True, help="the GPU that was measured, such as MI355X")
    parser.add_argument("--pipeline", help="default: the one that was measured, if we have it")
    parser.add_argument("--kernel", help="part of the profiled kernel's name, if it is not ours")
    parser.add_argument("--csv", action="store_true", help="print CSV instead of Markdown")


def execute(arguments: argparse.Namespace) -> int:
    check_names(pipeline=arguments.pipeline)
    target, ours, pipeline = find_device(arguments.device).target.name, None, arguments.pipeline
    if arguments.flags:
        flags = " ".join(arguments.flags)
        ours, pipeline = run(flags, target, pipeline, backend="emulator", check=False), None
    table = compare_measured(
        arguments.files, ours, device=arguments.device, kernel=arguments.kernel, pipeline=pipeline
    )
    print(csv_text(table).rstrip() if arguments.csv else markdown.table(table))
    return 0
