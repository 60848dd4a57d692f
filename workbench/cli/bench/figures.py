"""What a benchmark reports."""

import time
from collections.abc import Callable
from typing import NamedTuple

HEADLINE = "-prec=bf16 -d=256 -d_v=256 -b=1 -h=32 -h_k=2 -s=1024 -s_k=1024 -mask=t"
LARGE = "-prec=bf16 -d=256 -d_v=256 -b=8 -h=32 -h_k=2 -s=16384 -s_k=16384 -mask=t"


class Measurement(NamedTuple):
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def goal(self) -> str:
        if self.at_most is not None:
            return f"at most {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
        if self.at_least is not None:
            return (
                f"at least {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
            )
        return ""


class Times(NamedTuple):
    cpu: float
    wall: float


def best_of(repeats: int, action: Callable[[], object]) -> Times:
    """The least of each, since other work on the machine only ever adds time."""
    times = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        action()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return Times(*map(min, zip(*times, strict=True)))
