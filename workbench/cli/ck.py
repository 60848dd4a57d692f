"""Builds Composable Kernel's tile_example_fmha_fwd, and runs it as `workbench exec` would.

  workbench ck -prec=bf16 -d=128 -b=1 -h=2 -s=256 -mask=t
  workbench ck -prec=bf16 -d=64 -s=256 --target gfx942 --source ~/composable_kernel

Only the instance that the flags need is built, and builds are cached by content. What is missing
is downloaded first. -warmup and -repeat default to 0 and 1, as every emulated launch is alike.
The exit status is that of `workbench exec`.
"""

import argparse
import os
import subprocess
from functools import partial

from workbench.cli import exec as exec_command
from workbench.fmha.pipelines.ck.checkout import checkout, root_of
from workbench.fmha.pipelines.ck.compiler import Builder
from workbench.fmha.pipelines.ck.downloads import SOURCE, download, for_compiler
from workbench.fmha.pipelines.ck.example import build_example
from workbench.fmha.problem.flags import split_flags
from workbench.programs.capture import Capture
from workbench.programs.hip.library import library_path
from workbench.programs.running import program_environment
from workbench.programs.settings import Settings
from workbench.support.errors import WorkbenchError
from workbench.targets import find_target
from workbench.toolchain.discovery import find_compiler

TAKES_CK_FLAGS = True
_ONCE = {"warmup": "0", "repeat": "1"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pasted", nargs="*", help=argparse.SUPPRESS)  # The program's name, or a quoted line.
    add("--source", metavar="CHECKOUT", help="CK's source (default: the amd-aiter wheel's)")
    add("--compiler", metavar="CLANG", help="such as /opt/rocm/llvm/bin/clang++ (default: ours)")
    add("--download", action="store_true", help="only download what is missing")
    add("--build-only", action="store_true", help="print the program's path, and do not run it")
    exec_command.add_options(parser)
    parser.usage = "%(prog)s [CK_FLAG...] [OPTION...]"


def execute(arguments: argparse.Namespace) -> int:
    theirs = {*arguments.pasted, *arguments.flags}
    given = split_flags([word for word in arguments.line if word in theirs])
    if not (given or arguments.download):
        raise WorkbenchError("give CK's flags, such as -prec=bf16 -d=128 -b=1 -h=2 -s=256 -mask=t")
    # Whatever can be refused is, before minutes of work.
    settings, target = exec_command.settings_of(arguments), find_target(arguments.target)
    source = None if arguments.source is None else root_of(arguments.source)
    tools = find_compiler(arguments.compiler)
    download([SOURCE] * (source is None) + list(for_compiler(tools)))
    if arguments.download:
        return 0
    words = [f"-{name}={value}" for name, value in (_ONCE | given).items()]
    builder = Builder(checkout(source), target, tools)
    program = build_example(builder, words, library_path(), partial(_run_quietly, target.name))
    if arguments.build_only:
        print(program)
        return 0
    return exec_command.run_and_report([str(program), *words], settings)


def _run_quietly(target: str, command: list[str]) -> "subprocess.CompletedProcess[str]":
    capture = Capture.create(None)
    settings = Settings(target, check=False, capture=str(capture.file.path.parent), capture_mib=0)
    environment = os.environ | program_environment(settings)
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
