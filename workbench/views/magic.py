"""The `%%hip` cell magic."""

import argparse
import shlex
import sys
from typing import Any, NoReturn

from IPython.core.error import UsageError

from workbench.api.kernel import Kernel, build_kernels
from workbench.support.errors import WorkbenchError
from workbench.toolchain.files import normalize_text
from workbench.toolchain.names import choose_kernel, spellings
from workbench.toolchain.stages import Source


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WorkbenchError(f"%%hip: {message}")


def register(shell: Any) -> None:
    def hip(line: str, cell: str) -> None:
        """%%hip [VARIABLE] [--target T] [--name KERNEL] [--compiler PATH] [-DA=1 -Idir ...]

        Compiles the cell, HIP or assembly. Each kernel becomes a variable of its own name; or one
        kernel becomes VARIABLE. Other options go to the compiler.
        """
        try:
            kernels = compile_cell(line, cell)
        except WorkbenchError as error:
            raise UsageError(str(error)) from None  # the compiler's words, with no traceback
        shell.push(kernels)
        print(next(iter(kernels.values())).log, end="", file=sys.stderr)
        for variable, kernel in kernels.items():
            print(f"{variable} = {kernel!r}")

    shell.register_magic_function(hip, "cell")


def compile_cell(line: str, cell: str) -> dict[str, Kernel]:
    """The variables that the cell defines."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise WorkbenchError(f"%%hip: {error}") from None
    variable = words.pop(0) if words and not words[0].startswith("-") else None
    if variable is not None and not variable.isidentifier():
        raise WorkbenchError(f"%%hip: {variable!r} cannot be a variable's name")
    parser = _Parser(add_help=False, allow_abbrev=False)
    for option in ("--target", "--name", "--compiler"):
        parser.add_argument(option)
    options, flags = parser.parse_known_args(words)

    # The magic is the cell's first line, and line numbers should be those that the editor shows.
    source = Source("\n" + normalize_text(cell))
    built = build_kernels(source, options.target, flags=flags, compiler=options.compiler)
    kernels = {kernel.name: kernel for kernel in built}
    variables = {spellings(symbol).bare: kernel for symbol, kernel in kernels.items()}
    if variable or options.name or not 0 < len(kernels) == len(variables):
        symbol = choose_kernel(options.name, kernels)
        return {variable or spellings(symbol).bare: kernels[symbol]}
    return variables
