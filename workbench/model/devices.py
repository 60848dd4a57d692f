"""The devices that can be modelled, and their constants."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from workbench.support.errors import Unsupported
from workbench.support.spelling import unknown_name
from workbench.targets import TARGETS, Target, find_target

_TABLES = tomllib.loads((files("workbench.targets") / "constants.toml").read_text(encoding="utf-8"))
DEVICES = {device: name for name, target in TARGETS.items() for device in target.devices}
CAVEATS: dict[str, str] = _TABLES["caveats"]


@dataclass(frozen=True)
class Device:
    name: str
    target: Target
    values: Mapping[str, float]

    def __getitem__(self, constant: str) -> float:
        return self.values[constant]

    def get(self, constant: str, default: float = 0) -> float:
        return self.values.get(constant, default)

    @property
    def compute_units(self) -> int:
        return int(self["compute_units"])

    @property
    def caveat(self) -> str | None:
        return CAVEATS.get(self.name)

    def clock_mhz(self, matrix_load: float) -> float:
        """The sustained clock when `matrix_load` of all matrix cycles are busy with bf16.

        At the power cap, the clock's period grows in step with the load.
        """
        onset, peak = self["throttle_onset"], self["peak_mhz"]
        throttle = max(0.0, (matrix_load - onset) / (1 - onset))
        return 1 / ((1 - throttle) / peak + throttle / self["loaded_mhz"])


def _inherited(name: str) -> dict[str, tuple[float, str]]:
    own = dict(_TABLES[name])
    return (_inherited(own.pop("like")) if "like" in own else {}) | own


def find_device(name: str) -> Device:
    if not isinstance(name, str) or name.upper() not in DEVICES:
        raise Unsupported(unknown_name("device", name, DEVICES))
    name = name.upper()
    values = {constant: value for constant, (value, _source) in _inherited(name).items()}
    return Device(name, find_target(DEVICES[name]), values)


def device_for(target: str | Target, name: str | None = None) -> Device:
    """The named device, which must run `target`'s code, or else that target's usual one."""
    target = target if isinstance(target, str) else target.name
    able = [device for device, runs in DEVICES.items() if runs == target]
    if not able:
        raise Unsupported(f"there is no cycle model for {target}")
    device = find_device(able[0] if name is None else name)
    if device.name not in able:
        raise Unsupported(f"{device.name} does not run {target} code; use {' or '.join(able)}")
    return device
