"""Loads the build of the core that suits this CPU."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from workbench.support.errors import WorkbenchError

SIMD_LEVELS = ("avx512", "avx2", "plain")


class Slot(NamedTuple):
    """One operand of a definition; core/program.hpp explains the fields."""

    output: bool
    position: int
    type: str
    dwords: int
    given: str
    msb_field: int


class Definition(NamedTuple):
    slots: tuple[Slot, ...]
    pipe: str
    queue: str
    access: str
    flow: str
    syntax: str
    lane_bytes: int
    pieces: int
    transposes: bool
    matrix: tuple[int, int, int, int]
    matrix_blocks: int
    saturates: bool
    keeps_half: bool
    writes_exec: bool


@cache
def available_levels() -> tuple[str, ...]:
    """The SIMD levels that were built and that this CPU can run, best first."""
    built = [level for level in SIMD_LEVELS if find_spec(f"{__package__}._core_{level}")]
    if not built:
        raise WorkbenchError("the emulator's core is not built; run `pip install .` in the source")
    return tuple(level for level in _module(built[-1]).host_levels() if level in built)


def simd_level() -> str:
    level = os.environ.get("WORKBENCH_SIMD") or available_levels()[0]
    if level not in available_levels():
        choices = ", ".join(available_levels())
        raise WorkbenchError(f"WORKBENCH_SIMD is {level!r}, but the levels here are {choices}")
    return level


def core() -> Any:
    return _module(simd_level())


def _module(level: str) -> Any:
    return import_module(f"{__package__}._core_{level}")


@cache
def definitions(target: str) -> dict[str, Definition]:
    """The instructions that the core has for a target, by mnemonic."""
    return {
        name: Definition(**fields | {"slots": tuple(Slot(*slot) for slot in fields["slots"])})
        for name, fields in core().definitions(target).items()
    }
