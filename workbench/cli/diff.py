"""Prints what changed between two builds of a kernel, as Markdown. Nothing is launched.

Each file is anything that `workbench inspect` reads. The numbers of registers are ignored.
"""

import argparse

from workbench.api.kernel import only_kernel
from workbench.api.static.difference import Difference, Side
from workbench.cli import FAILED
from workbench.cli.kernel_files import add_file_options, read_kernels


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument("--exit-code", action="store_true", help="exit 1 if instructions differ")
    add_file_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    kernels = (
        only_kernel(read_kernels(path, arguments)) for path in (arguments.old, arguments.new)
    )
    difference = Difference(*(Side(k.report(arguments.block, arguments.lds), {}) for k in kernels))
    print(difference.to_markdown(whole=arguments.all), end="")
    return FAILED if arguments.exit_code and not difference.identical else 0
