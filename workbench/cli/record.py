"""Runs experiments on an NVIDIA Hopper GPU or on CK's own code, and saves each as NAME.parquet.

    workbench record attention
    workbench record all --into data/hopper
    workbench record ck --into data/ck

`all` stands for those on Hopper, of which `attention` needs PyTorch. `ck` stands for those on CK,
which need `workbench ck --download` and build for some minutes. With --show, prints the runs that
ship with the workbench: that needs neither, and says if the kernels have changed since.
"""

import argparse
from pathlib import Path

import pandas as pd

from workbench.cli.outputs import Output, check_outputs, folder
from workbench.studies.ck import recordings as ck_recordings
from workbench.studies.hopper import benchmark, recordings
from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.support.table_text import number_text

_GROUPS = {"all": recordings, "ck": ck_recordings}
_KEEPERS = {name: keeper for keeper in _GROUPS.values() for name in keeper.EXPERIMENTS}
_PROVENANCE = ["device", "driver", "wheel", "compiler", "date"]
_NOT_PRINTED = [*_PROVENANCE, "origin", "command", "kernel", "kernel_hash", "source_hash"]


def configure(parser: argparse.ArgumentParser) -> None:
    names = [*_KEEPERS, *_GROUPS]
    parser.add_argument("names", nargs="+", metavar="NAME", help=", ".join(names))
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--into", type=folder, default=Path(), metavar="FOLDER", help="default: .")
    either.add_argument("--show", action="store_true", help="print the shipped run instead")


def execute(arguments: argparse.Namespace) -> int:
    if unknown := set(arguments.names) - {*_KEEPERS, *_GROUPS}:
        raise WorkbenchError(unknown_name("experiment", unknown.pop(), _KEEPERS))
    names = [
        name
        for word in arguments.names
        for name in (_GROUPS[word].EXPERIMENTS if word in _GROUPS else [word])
    ]
    paths = {name: arguments.into / f"{name}.parquet" for name in names}
    if not arguments.show:
        check_outputs(*(Output(f"record {name}", path, "Parquet") for name, path in paths.items()))
    for name, path in paths.items():
        keeper = _KEEPERS[name]
        table = keeper.recorded(name) if arguments.show else keeper.measure(name)
        print(f"{name}: {', '.join(table.filter(_PROVENANCE).iloc[0])}")
        for part in _digest(name, table):
            print(part.to_string(index=False, float_format=number_text), end="\n\n", flush=True)
        if doubt := keeper.doubt(name, table):
            print(f"caution: {doubt}\n")
        if not arguments.show:
            recordings.save(table, path)
            print(f"Wrote {path}\n")
    return 0


def _digest(name: str, table: pd.DataFrame) -> list[pd.DataFrame]:
    if name == "phases":
        return [
            table.pivot_table("cycles", ["d", "consumers", "n0"], "probe", "median").reset_index()
        ]
    shown = table.drop(columns=_NOT_PRINTED, errors="ignore")
    return [shown, benchmark.speedups(table).reset_index()] if name == "attention" else [shown]
