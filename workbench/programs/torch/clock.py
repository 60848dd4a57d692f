"""A program prints the times that it reads as its own, so we say once what they are."""

import sys
from functools import cache

from workbench.model.devices import device_for
from workbench.programs.emulation import Emulation, Mark


def milliseconds_between(emulation: Emulation, start: Mark, stop: Mark) -> float:
    _say_modelled(emulation.target.name)
    return 1e3 * emulation.seconds_between(start, stop)


@cache
def _say_modelled(target: str) -> None:
    print(
        f"workbench: times are modelled for the {device_for(target).name}, not measured, and "
        "count only kernels that the program launches itself",
        file=sys.stderr,
    )
