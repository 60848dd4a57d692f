"""Runs shapes by targets, pipelines and knobs, and prints a row for each point.

    workbench sweep shapes.csv --pipeline qr,qr_async --store results.parquet
    workbench sweep -b=1 -h=2 -mask=t --axis s=256,512,1024 --axis prec=fp16,bf16

CK's flags given beside files apply to every shape in them. Exits 1 if a point is invalid or has
a finding, else 2 if one ended in an error or none could run, else 0.
"""

import argparse
import sys
from contextlib import nullcontext
from typing import Any, TextIO

import pandas as pd

from workbench.cli import COULD_NOT_TELL, FAILED
from workbench.cli.options import add_launch_options, check_names, launch_options
from workbench.cli.outputs import Output, check_outputs
from workbench.experiments.store.columns import brief, caveats, tally
from workbench.experiments.store.exports import csv_text, json_text
from workbench.experiments.sweeps.runner import sweep
from workbench.experiments.sweeps.shapes import as_problems
from workbench.experiments.sweeps.workers import dask_client
from workbench.fmha.problem.flags import assignments, axis_values, split_flags
from workbench.support.atomic import STANDARD_OUTPUT, write_atomically
from workbench.support.errors import WorkbenchError
from workbench.support.table_text import table_text

TAKES_CK_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", help="CSV files of shapes, or files of CK command lines"
    )
    for name in ("target", "pipeline", "schedule"):
        parser.add_argument(f"--{name}", action="append", metavar="A,B,...")
    parser.add_argument(
        "--axis",
        "--knob",
        action="append",
        default=[],
        metavar="NAME=A,B,...",
        help="a knob or a flag; double-quote a value with commas: 'mask=t,\"t:64,0\"'",
    )
    add_launch_options(parser)
    parser.add_argument("--store", "-o", metavar="FILE", help="save to Parquet, and resume from it")
    parser.add_argument("--csv", metavar="FILE", help="also write the table as CSV; - prints it")
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON array")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="local processes (default: one a core)")
    where.add_argument("--dask", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def execute(arguments: argparse.Namespace) -> int:
    axes = _axes(arguments)
    check_names(**axes)
    reader = check_outputs(
        Output("--csv", arguments.csv, "CSV"),
        Output("--json", STANDARD_OUTPUT if arguments.json else None, "JSON"),
        inputs=arguments.files,
        store=arguments.store,
    )
    flags = split_flags(arguments.flags)
    if not (arguments.files or flags):
        raise WorkbenchError("give a file of shapes, or CK's flags such as -b=1 -s=512")
    problems = as_problems(arguments.files or flags)
    if arguments.files:
        axes = flags | axes
    with dask_client(arguments.dask) if arguments.dask else nullcontext() as executor:
        table = sweep(
            problems, executor=executor, workers=arguments.workers, store=arguments.store, **axes
        )
    try:
        _print(table, reader)
        if arguments.json:
            print(json_text(table), end="")
    finally:
        if arguments.csv is not None:
            write_atomically(arguments.csv, csv_text(table).encode())
    statuses = set(table["status"])
    if "invalid" in statuses or table["findings"].sum():
        return FAILED
    return COULD_NOT_TELL if "error" in statuses or "valid" not in statuses else 0


def _axes(arguments: argparse.Namespace) -> dict[str, Any]:
    texts = assignments("--axis", arguments.axis)
    for name in ("target", "pipeline", "schedule"):
        if values := getattr(arguments, name):
            texts[name] = ",".join(values)
    if taken := texts.keys() & {"executor", "workers", "store", "progress", "problems"}:
        raise WorkbenchError(f"{taken.pop()} cannot be an axis")
    return launch_options(arguments) | {name: axis_values(text) for name, text in texts.items()}


def _print(table: pd.DataFrame, reader: TextIO) -> None:
    shown = brief(table).drop(columns="reason", errors="ignore")
    print(table_text(shown.rename(index=str), len(table)), file=reader)
    for index, reason in table["reason"].items():
        if reason:
            print(f"row {index}: {reason}", file=reader)
    for caveat in caveats(table):
        print(f"caution: {caveat}", file=sys.stderr)
    print(f"{len(table)} points: {tally(table)}; {table.attrs['reused']} reused", file=sys.stderr)
