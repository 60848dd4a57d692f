"""Lists what changed between two saved sweeps. Exits 1 on a regression."""

import argparse
import math

from workbench.cli import FAILED
from workbench.experiments.store.comparison import compare
from workbench.support.table_text import cell_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", help="a file from `workbench sweep --store` or `--csv`")
    parser.add_argument("new")
    parser.add_argument(
        "--tolerance", type=float, default=0.02, help="the share by which time may grow (0.02)"
    )


def execute(arguments: argparse.Namespace) -> int:
    changes = compare(arguments.old, arguments.new, arguments.tolerance)
    for command, group in changes.groupby("command", sort=False):
        print(command)
        for row in group.to_dict("records"):
            old, new = (cell_text(row[side]) or "none" for side in ("old", "new"))
            share = "" if math.isnan(row["ratio"]) else f" ({row['ratio'] - 1:+.1%})"
            print(f"  {row['verdict']}: {row['what']}: {old} -> {new}{share}")
    for caveat in changes.attrs["caveats"]:
        print(f"caution: {caveat}")
    regressions = int((changes["verdict"] == "regression").sum())
    print(f"points compared: {changes.attrs['points']}; regressions: {regressions}")
    return FAILED if regressions else 0
