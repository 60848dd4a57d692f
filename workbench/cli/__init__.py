"""The `workbench` command.

A subcommand is a line in COMMANDS and a module of that name here, with `configure(parser)` and
`execute(arguments) -> exit status`. A module that sets TAKES_CK_FLAGS finds CK's `-name=value`
words in `arguments.flags`; `arguments.line` has every word. A module's `before_parsing(words)` sees
even a line that will be refused.
"""

import argparse
import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion, unknown_name

COMMANDS = {
    "exec": "run any HIP, Triton or torch program on the emulator, and check every launch",
    "ck": "build Composable Kernel's own example for some flags, and run it as exec does",
    "run": "run one problem, given as CK's flags, and print CK's result line",
    "sweep": "run many shapes, targets, pipelines and knobs into one table",
    "compare": "list the regressions between two saved sweeps",
    "baselines": "model our pipelines beside Triton's attention and AMD's assembly kernel",
    "study": "run a study and check that each step shows what it says",
    "record": "run the benchmark and the studies' experiments on an NVIDIA Hopper GPU",
    "lab": "copy the notebooks out and open them in JupyterLab",
    "bench": "measure the speed and memory of the workbench itself",
    "inspect": "report on the kernels in a file, with no launch",
    "diff": "say what changed between two builds of a kernel",
    "measured": "set rocprofv3's files or CK's result lines beside our counts and model",
    "selftest": "compare an AMD GPU with the emulator and the model, and write a file to send us",
    "doctor": "say which tools were found, and how to get those that are missing",
}
FAILED = 1
COULD_NOT_TELL = 2
_INTERRUPTED = 130
_CK_FLAG = re.compile(r"[-\u2010-\u2014\u2212][A-Za-z_]\w*=")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _execute(words)
        sys.stdout.flush()
        return status
    except WorkbenchError as error:
        print(f"workbench: {error}", file=sys.stderr)
    except MemoryError as error:
        print(f"workbench: out of memory. {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("workbench: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"workbench: {error}", file=sys.stderr)
        _abandon_unwritable_output()
    except Exception:
        # Python's own status for this is 1, which here would say "the kernel is wrong".
        traceback.print_exc()
    return COULD_NOT_TELL


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"workbench: warning: {message}", file=sys.stderr)


def _abandon_unwritable_output() -> None:
    """Or Python would try again as it exits, and change the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _execute(words: list[str]) -> int:
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        _top_parser().error(unknown_name("command", words[0], COMMANDS))
    name = _top_parser().parse_args(words[:1]).command
    command = import_module(f"workbench.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"workbench {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    if hasattr(command, "before_parsing") and {"-h", "--help"}.isdisjoint(words):
        command.before_parsing(words[1:])
    # Taken out first, or argparse would read CK's -h=32 as a call for help.
    takes_flags = getattr(command, "TAKES_CK_FLAGS", False)
    flags = [word for word in words[1:] if takes_flags and _CK_FLAG.match(word)]
    # Python 3.11 forgets a `--` when it parses intermixed arguments.
    parse = parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args
    arguments, left = parse([word for word in words[1:] if word not in flags])
    if left:
        hint = suggestion(left[0].partition("=")[0], re.findall(r"--[\w-]+", parser.format_usage()))
        parser.error(f"unrecognized arguments: {' '.join(left)}{hint}")
    arguments.flags, arguments.line = flags, words[1:]
    return int(command.execute(arguments))


class _Version(argparse.Action):
    def __call__(self, *_: object, **__: object) -> None:
        from importlib.metadata import distributions

        installed = next(iter(distributions(name="fmha-workbench")), None)
        print(f"workbench {installed.version if installed else '(not installed)'}")
        sys.exit(0)


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="workbench",
        description="Compile, run and probe flash-attention kernels, with or without a GPU.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    return parser
