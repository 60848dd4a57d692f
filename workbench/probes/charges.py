"""Every modelled cycle of a wave, charged to one instruction and one cause."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.model._scheduler import STALL_CAUSES
from workbench.model.compute_unit import TimedWave

# The cycles for which an instruction itself keeps its wave, by its pipe.
ISSUE_CAUSES = {
    "matrix": "matrix issue",
    "valu": "vector issue",
    "trans": "vector issue",
    "lds": "lds issue",
    "vmem": "memory issue",
    "tensor": "memory issue",
    "salu": "scalar issue",
    "branch": "branch",
    "nop": "nop",
}
CAUSES = (*STALL_CAUSES, *dict.fromkeys(ISSUE_CAUSES.values()))


def issue_causes(table: pd.DataFrame) -> NDArray[np.int64]:
    return np.array(
        [CAUSES.index(ISSUE_CAUSES.get(pipe, "scalar issue")) for pipe in table["pipe"]]
    )


def charge(
    wave: TimedWave, issue_cause: NDArray[np.int64], bins: NDArray[Any], count: int
) -> NDArray[np.int64]:
    """Cycles by [bin, cause], where `bins` puts each step of the wave in one of `count`."""
    rows, cells = bins.astype(np.int64) * len(CAUSES), count * len(CAUSES)
    stalled = np.bincount(rows + wave.cause, wave.stall, cells)
    held = np.bincount(rows + issue_cause[wave.instruction], wave.hold, cells)
    return (stalled + held).astype(np.int64).reshape(count, len(CAUSES))


def with_causes(labels: pd.DataFrame, charged: NDArray[np.int64]) -> pd.DataFrame:
    """`labels`, then each row's cycles, its stalls, and a column for each cause that occurs."""
    causes = pd.DataFrame(charged, labels.index, CAUSES).iloc[:, np.flatnonzero(charged.any(0))]
    stalls = charged[:, : len(STALL_CAUSES)].sum(axis=1)
    return pd.concat([labels.assign(cycles=charged.sum(axis=1), stalls=stalls), causes], axis=1)


class Span(NamedTuple):
    """The steps from `first` to the next span's. Only a loop's have a header and an iteration."""

    first: int
    header: int | None = None
    iteration: int | None = None


def loop_spans(path: NDArray[np.uint32], depth: int, offset: int = 0) -> Iterator[Span]:
    """Cuts a wave's path into the iterations of its loops, `depth` levels below the outermost.

    Loops are found in what ran, as block layout also makes backward branches that close none. A
    loop's header is the first instruction that runs again.
    """
    at = 0
    while at < len(path):
        rest = path[at:]
        repeats = np.bincount(rest)[rest] > 1
        entry = int(repeats.argmax())
        if entry or not repeats[entry]:
            yield Span(offset + at)
        if not repeats[entry]:
            return
        starts = np.flatnonzero(rest == rest[entry])
        body = np.bincount(rest[entry : starts[-1]], minlength=int(rest.max()) + 1) > 0
        end = int(np.flatnonzero(body[rest])[-1]) + 1
        for iteration, (first, last) in enumerate(zip(starts, [*starts[1:], end], strict=True)):
            if depth:
                yield from loop_spans(rest[first:last], depth - 1, offset + at + int(first))
            else:
                yield Span(offset + at + int(first), int(rest[entry]), iteration)
        at += end
