"""Writes the instances that a filter lets through, and a dispatcher for them."""

import argparse
from fnmatch import fnmatch
from pathlib import Path

from codegen.ops.fmha_fwd import BRANCH, DISPATCHER, INSTANCE, INSTANCES

parser = argparse.ArgumentParser()
for option in ("--targets", "--api", "--filter", "--receipt", "--output_dir"):
    parser.add_argument(option)
given = parser.parse_args()
branches = ""
for name, (rows, condition) in INSTANCES.items():
    if fnmatch(name, given.filter):
        Path(given.output_dir, f"{name}_{given.targets}.cpp").write_text(INSTANCE % (rows, rows))
        branches += BRANCH % (condition, rows)
Path(given.output_dir, "fmha_fwd_api.cpp").write_text(DISPATCHER % branches)
