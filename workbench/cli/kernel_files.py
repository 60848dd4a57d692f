"""The options of the commands that read a kernel from a file."""

import argparse

from workbench.api.kernel import Kernel, load_all
from workbench.fmha.problem.flags import assignments
from workbench.support.errors import WorkbenchError
from workbench.toolchain.names import choose_kernel


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="the kernel, where a file has several")
    parser.add_argument(
        "--target", help="for source (default: the AMD GPU's, or gfx950), or within a bundle"
    )
    parser.add_argument(
        "--block", type=int, help="lanes in a workgroup (default: the most allowed)"
    )
    parser.add_argument("--lds", type=int, default=0, help="bytes of dynamic LDS")
    parser.add_argument("--all", action="store_true", help="do not cut long tables short")
    source = parser.add_argument_group("for HIP source and assembly")
    source.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]")
    source.add_argument("-I", dest="include", action="append", default=[], metavar="FOLDER")
    source.add_argument("--flags", dest="more", default="", help="as in --flags='-O2 -ffast-math'")
    source.add_argument("--compiler", help="the clang to use")


def read_kernels(path: str, arguments: argparse.Namespace) -> list[Kernel]:
    """Those that --name and --target choose."""
    words = (word if "=" in word else f"{word}=1" for word in arguments.defines)
    options = {name: getattr(arguments, name) for name in ("include", "compiler")}
    options |= {"defines": assignments("-D", words), "flags": arguments.more}
    try:
        kernels = load_all(path, arguments.target, pad_hazards=False, **options)
        names = dict.fromkeys(kernel.name for kernel in kernels)
        if arguments.name is None and names:
            return kernels
        chosen = choose_kernel(arguments.name, names)
    except WorkbenchError as error:
        raise type(error)(error if path in str(error) else f"{path}: {error}") from None
    return [kernel for kernel in kernels if kernel.name == chosen]
