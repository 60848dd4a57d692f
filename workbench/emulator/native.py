"""Loads the build of the core that suits this CPU."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from workbench.support.errors import WorkbenchError
from workbench.targets import find_target

# Best first, with what each needs of the CPU, by NumPy's names.
SIMD_LEVELS = {"avx512": ("AVX512_SKX",), "avx2": ("AVX2", "FMA3"), "plain": ()}
REBUILD = "Build it on this machine: in the source, run `make clean doctor` or `pip install .`"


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
    # A core cannot be asked this, since merely loading it runs its level's instructions.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    usable = tuple(level for level in built if all(map(features.get, SIMD_LEVELS[level])))
    if not usable:
        raise WorkbenchError(
            f"the emulator's core was built for another CPU: for {' and '.join(built)}, which "
            f"this one lacks. {REBUILD}"
        )
    return usable


def simd_level() -> str:
    level = os.environ.get("WORKBENCH_SIMD") or available_levels()[0]
    if level not in available_levels():
        choices = ", ".join(available_levels())
        raise WorkbenchError(f"WORKBENCH_SIMD is {level!r}, but the levels here are {choices}")
    return level


def core() -> Any:
    try:
        return import_module(f"{__package__}._core_{simd_level()}")
    except ImportError as error:  # As where it needs a newer C++ library.
        raise WorkbenchError(f"the emulator's core does not load: {error}. {REBUILD}") from None


@cache
def definitions(target: str) -> dict[str, Definition]:
    """The instructions that the core has for a target, by mnemonic."""
    return {
        name: Definition(**fields | {"slots": tuple(Slot(*slot) for slot in fields["slots"])})
        for name, fields in core().definitions(find_target(target).features).items()
    }
