"""How a program is to be emulated. Child processes get it through the environment."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from workbench.backends.options import LaunchOptions, whole_number
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import DEFAULT_TARGET, find_target
from workbench.toolchain.names import is_name_of, spellings

VARIABLE = "WORKBENCH_EXEC"
USUAL_CAPTURE_MIB = 1024


@dataclass(frozen=True)
class Settings:
    """docs/programs.md explains each.

    With a `capture_mib` of 0, a capture holds only its table and findings, and no launch is timed
    for it. `owner` marks the launches of one of several test workers that share a capture.
    """

    target: str = DEFAULT_TARGET
    kernels: Sequence[str] = ()
    schedule: str | int = "early"
    cap: int | None = None
    sample: int | None = None
    check: bool = True
    capture: str | None = None
    capture_mib: int = USUAL_CAPTURE_MIB
    owner: str = ""

    def __post_init__(self) -> None:
        if not find_target(self.target).is_emulated:
            raise Unsupported(f"the emulator runs only AMD code, and not {self.target}")
        kernels = [self.kernels] if isinstance(self.kernels, str) else self.kernels
        if not isinstance(kernels, list | tuple) or not all(isinstance(k, str) for k in kernels):
            raise WorkbenchError(f"kernels must be names or patterns, not {self.kernels!r}")
        options = LaunchOptions(check=self.check, schedule=self.schedule)
        vars(self).update(
            kernels=tuple(kernels),
            schedule=options.schedule,
            cap=None if self.cap is None else min(whole_number("cap", self.cap, 1), 2**62),
            sample=None if self.sample is None else whole_number("sample", self.sample, 1),
            capture=self.capture and os.path.abspath(os.path.expanduser(self.capture)),
            capture_mib=whole_number("capture_mib", self.capture_mib, 0),
        )

    def chooses(self, symbol: str) -> bool:
        """Whether the kernel's launches are checked and kept."""
        return not self.kernels or any(
            is_name_of(pattern, symbol) or fnmatchcase(name, pattern)
            for name in spellings(symbol)
            for pattern in self.kernels
        )

    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def from_environment(cls) -> "Settings | None":
        text = os.environ.get(VARIABLE)
        return cls(**json.loads(text)) if text else None
