"""The facts of each GPU architecture. Code elsewhere asks for a trait, never for a name."""

from workbench.support.errors import Unsupported
from workbench.support.spelling import unknown_name
from workbench.targets.cdna import GFX942, GFX950
from workbench.targets.gfx1250 import GFX1250
from workbench.targets.hopper import SM_90
from workbench.targets.residency import Occupancy, occupancy
from workbench.targets.traits import KIB, Feature, Target

__all__ = [
    "DEFAULT_TARGET",
    "KIB",
    "TARGETS",
    "Feature",
    "Occupancy",
    "Target",
    "find_target",
    "occupancy",
    "targets_with",
]

TARGETS = {target.name: target for target in (GFX942, GFX950, GFX1250, SM_90)}
DEFAULT_TARGET = GFX950.name


def find_target(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise Unsupported(unknown_name("target", name, TARGETS))
    return TARGETS[name]


def targets_with(features: Feature) -> tuple[str, ...]:
    """The names of the targets that have all of `features`."""
    return tuple(name for name, target in TARGETS.items() if features in target.features)
