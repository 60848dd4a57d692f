"""Lists what changed between two saved sweeps. Exits 1 on a regression."""

import argparse

from workbench.cli import FAILED
from workbench.store.comparison import compare
from workbench.table_text import number_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", help="a Parquet file from `workbench sweep --store`")
    parser.add_argument("new")
    parser.add_argument(
        "--tolerance", type=float, default=0.02, help="the share by which time may grow (0.02)"
    )


def execute(arguments: argparse.Namespace) -> int:
    changes = compare(arguments.old, arguments.new, arguments.tolerance)
    for command, group in changes.groupby("command", sort=False):
        print(command)
        for verdict, what, *values, _ in group.itertuples(index=False):
            old, new = (number_text(v) if isinstance(v, float) else v for v in values)
            print(f"  {verdict}: {what}: {old} -> {new}")
    regressions = int((changes["verdict"] == "regression").sum())
    print(f"points compared: {changes.attrs['points']}; regressions: {regressions}")
    return FAILED if regressions else 0
