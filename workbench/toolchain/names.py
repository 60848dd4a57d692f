"""Kernel names as the source, the linker and a profiler each spell them."""

import re
from collections.abc import Collection
from typing import NamedTuple

import pycxxfilt

from workbench.support.errors import WorkbenchError
from workbench.support.spelling import suggestion

MOST_LISTED = 20
# Profilers name a kernel after its descriptor, whose symbol ends in .kd.
DECORATION = re.compile(r"^void |\(anonymous namespace\)::|( \[clone \.kd\]| ?\(\.kd\)|\.kd)$")


def demangle(symbol: str) -> str:
    try:
        return (pycxxfilt.demangle(symbol) if symbol.startswith("_Z") else None) or symbol
    except ValueError:
        return symbol


class Spellings(NamedTuple):
    symbol: str
    signature: str  # ops::scale<64>(float*)
    instance: str  # ops::scale<64>
    template: str  # ops::scale
    bare: str  # scale


def spellings(symbol: str) -> Spellings:
    signature = demangle(symbol).removeprefix("void ").replace("(anonymous namespace)::", "")
    instance = re.sub(r"\((?:[^()]|\([^()]*\))*\)$", "", signature)
    template = instance.partition("<")[0]
    return Spellings(symbol, signature, instance, template, template.rpartition("::")[2])


def is_name_of(name: str, symbol: str) -> bool:
    wanted = DECORATION.sub("", name).replace(" ", "")
    return any(wanted == spelling.replace(" ", "") for spelling in spellings(symbol))


def choose_kernel(name: str | None, symbols: Collection[str]) -> str:
    if not symbols:
        raise WorkbenchError("the code object holds no kernel; is the function __global__?")
    if isinstance(name, str) and name in symbols:
        return name
    matches = [symbol for symbol in symbols if name is None or is_name_of(str(name), symbol)]
    if len(matches) == 1:
        return matches[0]
    hint = "" if matches else suggestion(name, [spellings(symbol).bare for symbol in symbols])
    cause = "there are several kernels" if matches else f"there is no kernel {name!r}{hint}"
    names = [demangle(symbol).removeprefix("void ") for symbol in matches or symbols]
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    raise WorkbenchError(f"{cause}; name one of: {', '.join(names[:MOST_LISTED])}{more}")
