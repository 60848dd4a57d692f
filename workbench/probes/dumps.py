"""The log into which a kernel built with WB_DUMP_LDS copies its LDS (kernels/probe_dump.hpp)."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.backends.arguments import Values
from workbench.backends.interface import Extent
from workbench.backends.validation import whole_number
from workbench.emulator.sampling import position_of
from workbench.probes.logs import tag_of, with_log
from workbench.probes.places import Workgroup, index_in_grid
from workbench.support.errors import NotCollected, WorkbenchError
from workbench.targets import Target
from workbench.toolchain.code_object import CodeObject, KernelInfo

_HEADER_WORDS = 9
_MOST_THREADS = 1024


class DumpLog:
    """A request for one dump. The kernel answers in `words`."""

    def __init__(
        self, at: str, workgroup: Workgroup, iteration: int, grid: Extent, block: Extent, size: int
    ) -> None:
        if not isinstance(at, str):
            raise WorkbenchError(f"a kernel dumps LDS at a WB_PROBE: give its name, not {at!r}")
        self.at, self.size, self.threads = at, size, math.prod(block)
        self.position = position_of(index_in_grid(grid, workgroup), grid)
        self.iteration = min(whole_number("iteration", iteration, 0), 2**32 - 1)
        dwords = -(-size // 4)
        self.words = np.zeros(_HEADER_WORDS + 2 * _MOST_THREADS + dwords, np.uint32)
        self.words[:_HEADER_WORDS] = tag_of(at), self.iteration, dwords, *self.position, *block

    def after(self, args: Values) -> Values:
        return with_log(args, "wb_dump", self.words)

    def table(self, target: Target) -> pd.DataFrame:
        """The columns of `Launch.lds` that a GPU can know."""
        visits, met, dwords = np.split(
            self.words[_HEADER_WORDS:], [_MOST_THREADS, 2 * _MOST_THREADS]
        )
        self._check(visits[: self.threads], met[: self.threads])
        addresses = np.arange(self.size)
        values = dwords.view(np.uint8)[: self.size]
        banks = addresses // 4 % target.lds_banks
        return pd.DataFrame({"address": addresses, "value": values, "bank": banks})

    def _check(self, visits: NDArray[Any], met: NDArray[Any]) -> None:
        if visits.max() <= self.iteration:
            raise NotCollected(
                f'workgroup {self.position} comes to WB_PROBE("{self.at}") {visits.max()} times, '
                f"so there is no iteration {self.iteration} (the first is 0)"
            )
        if not met.all():
            raise NotCollected(
                f"the lanes of workgroup {self.position} do not all come to {self.at!r} between "
                "the same two barriers, which a dump needs; `launch.lds` on the emulator does not"
            )


def check_can_dump(code: CodeObject, kernel: KernelInfo) -> None:
    """A cubin keeps no labels, but its launch refuses the log as one argument too many."""
    if not code.target.is_emulated:
        return
    labels = [pc for name, pc in code.symbols.items() if name.startswith("wb.dump:")]
    if not any(kernel.entry <= pc < kernel.end for pc in labels):
        raise NotCollected(
            f"{kernel.name} dumps no LDS: give it a WB_PROBE, end its parameters with "
            'WB_DUMP_PARAMETER, and compile it with defines={"WB_DUMP_LDS": 1}'
        )
