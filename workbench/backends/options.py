"""How a kernel is to be launched, as one validated value."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from workbench.support.errors import WorkbenchError
from workbench.support.spelling import unknown_name

BACKENDS = ("auto", "emulator", "hip", "cuda")
Sample = int | Sequence[Sequence[int]] | Literal["auto"] | None


@dataclass(frozen=True)
class LaunchOptions:
    """docs/api.md explains each. Whoever knows the work replaces `sample="auto"` by a count."""

    backend: str = "auto"
    check: bool | None = None
    timing: bool | None = None
    sample: Sample = None
    schedule: str | int = "early"
    warmup: int = 0
    repeat: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.backend, str) or self.backend not in BACKENDS:
            raise WorkbenchError(unknown_name("backend", self.backend, BACKENDS))
        for name, value in (("check", self.check), ("timing", self.timing)):
            if value is not None and not isinstance(value, bool):
                raise WorkbenchError(f"{name} must be True, False or None, not {value!r}")
        vars(self).update(
            sample=_as_sample(self.sample),
            schedule=_as_schedule(self.schedule),
            warmup=whole_number("warmup", self.warmup, 0),
            repeat=whole_number("repeat", self.repeat, 1),
        )

    @property
    def needing_emulator(self) -> list[str]:
        """The options that no GPU can serve, as the user wrote them."""
        asked = {
            "check=True": self.check,
            "timing=True": self.timing,
            f"sample={self.sample}": self.sample not in (None, "auto"),
            f"schedule={self.schedule!r}": self.schedule != "early",
        }
        return [option for option, is_asked in asked.items() if is_asked]


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise WorkbenchError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def _as_sample(value: object) -> object:
    """How many workgroups to run, or the (x, y, z) of each."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if not isinstance(value, (list, tuple)) or not value:
        return whole_number("sample", value, 1)
    places = set()
    for place in value:
        if not isinstance(place, (list, tuple)) or len(place) != 3:
            raise WorkbenchError(f"sample lists workgroups as (x, y, z), not {place!r}")
        places.add(tuple(whole_number("a sampled workgroup's index", n, 0) for n in place))
    return tuple(sorted(places))


def _as_schedule(value: object) -> str | int:
    if isinstance(value, str) and value in ("early", "late"):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63:
        return int(value)
    raise WorkbenchError(f"schedule must be 'early', 'late' or a seed from 0 up, not {value!r}")
