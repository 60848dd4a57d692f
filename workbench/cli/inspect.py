"""Prints the static report of each kernel in a file, as Markdown. Nothing is launched.

FILE is a code object, an offload bundle, a HIP program or library, assembly or HIP source.
"""

import argparse

from workbench.api.static import markdown
from workbench.api.static.report import for_reading
from workbench.cli.kernel_files import add_file_options, read_kernels


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--isa", action="store_true", help="also list every instruction")
    add_file_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    for kernel in read_kernels(arguments.file, arguments):
        report = kernel.report(arguments.block, arguments.lds)
        print(report.to_markdown(whole=arguments.all))
        if arguments.isa:
            listing = for_reading(report.instructions.drop(columns="mnemonic"))
            print(f"### Instructions\n\n{markdown.table(listing)}\n")
    return 0
