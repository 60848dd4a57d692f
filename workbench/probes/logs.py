"""What clock stamps and LDS dumps share: a log that the kernel takes as its last argument."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from workbench.backends.arguments import Values


def with_log(args: Values, name: str, log: NDArray[Any]) -> Values:
    if isinstance(args, Mapping):
        return {**args, name: log}
    return [*args, log] if isinstance(args, (list, tuple)) else [args, log]


def tag_of(probe: str) -> int:
    """The 32-bit FNV-1a hash by which a kernel knows a probe point."""
    hashed = 2166136261
    for byte in probe.encode():
        hashed = (hashed ^ byte) * 16777619 % 2**32
    return hashed
