from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

QUEUES: tuple[str, ...]
STALL_CAUSES: tuple[str, ...]

class Program:
    def __init__(self, costs: list[dict[str, Any]], /) -> None: ...

def replay(
    machine: dict[str, float],
    program: Program,
    miss_share: NDArray[Any],
    waves: Sequence[tuple[NDArray[Any], ...]],
    waves_per_group: int,
    resident: int,
    /,
) -> dict[str, Any]: ...
