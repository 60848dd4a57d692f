"""Models our pipelines, Triton's attention and AMD's assembly kernel on one problem.

    workbench baselines -prec=bf16 -b=1 -h=32 -h_k=8 -s=4096 -d=128

Exits 1 if any kernel's output is wrong.
"""

import argparse

from workbench.cli import COULD_NOT_TELL, FAILED
from workbench.cli.options import check_names
from workbench.experiments.baselines import amd_attention
from workbench.experiments.baselines.comparison import compare_kernels
from workbench.fmha.problem import Problem
from workbench.support.table_text import number_text
from workbench.targets import DEFAULT_TARGET

TAKES_CK_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", default=DEFAULT_TARGET)
    parser.add_argument("--device", help="the GPU to model time for, such as MI355X")
    parser.add_argument("--pipeline", action="append", help="default: all of the target's")
    parser.add_argument(
        "--download", action="store_true", help="fetch AMD's kernels first (40 MB, with pip)"
    )


def execute(arguments: argparse.Namespace) -> int:
    check_names(target=arguments.target, pipeline=arguments.pipeline, device=arguments.device)
    problem = Problem.from_flags(arguments.flags)
    if arguments.download:
        amd_attention.download()
        print(f"AMD's kernels are in {amd_attention.folder()}")
        if not arguments.flags:
            return 0
    table = compare_kernels(problem, arguments.target, arguments.pipeline, device=arguments.device)
    ran = table["status"] != "unsupported"
    if ran.any():
        print(f"Modelled for {table.attrs['device']}:")
        print(table[ran].drop(columns="note").to_string(index=False, float_format=number_text))
        for note in filter(None, table.loc[ran, "note"].unique()):
            print(f"caution: {note}")
    for kernel, note in table.loc[~ran, ["kernel", "note"]].drop_duplicates().to_numpy():
        print(f"{kernel} left out: {note}")
    return FAILED if (table["status"] == "invalid").any() else 0 if ran.any() else COULD_NOT_TELL
