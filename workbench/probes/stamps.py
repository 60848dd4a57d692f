"""Clock stamps that a kernel built with WB_STAMP_CLOCK writes at its probe points."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.backends.arguments import RAW, Values, explicit_arguments
from workbench.backends.interface import Extent, Request
from workbench.probes.logs import tag_of, with_log
from workbench.support.errors import NotCollected, WorkbenchError
from workbench.toolchain.code_object import CodeObject, KernelInfo
from workbench.toolchain.cubin import UNTYPED

MARKER = re.compile(r"wb\.stamps:(\w+):(\w+):[^:]*")
LOG = "wb_stamps"
TAG_BITS = 16


class _Settings(NamedTuple):
    workgroup: int  # that stamps
    slots: int  # in a wave's log


def _settings(code: CodeObject, kernel: KernelInfo) -> _Settings | None:
    """None if the kernel does not stamp."""
    for name, pc in code.symbols.items():
        if kernel.entry <= pc < kernel.end and (match := MARKER.fullmatch(name)):
            return _Settings(int(match[1], 0), int(match[2], 0))
    return None


def with_stamp_log(code: CodeObject, kernel: KernelInfo, args: Values, block: Extent) -> Values:
    """`args`, followed by an empty log where the kernel stamps."""
    settings = _settings(code, kernel)
    if settings is None:
        return args
    declared = explicit_arguments(kernel)
    if not declared or declared[-1].kind not in ("global_buffer", UNTYPED):
        raise WorkbenchError(f"{kernel.name} stamps the clock, but lacks WB_STAMP_PARAMETER")
    if isinstance(args, RAW) and len(args) > declared[-1].offset:  # A program brings its own.
        return args
    log = np.zeros((-(-math.prod(block) // kernel.wave_size), 1 + settings.slots), np.uint64)
    return with_log(args, LOG, log)


def stamp_table(request: Request, origin: str) -> pd.DataFrame:
    """The columns of `Profile.by_probe`, without causes. A wave's last stamp has no `cycles`."""
    settings = _settings(request.code, request.kernel)
    if settings is None:
        raise NotCollected("this kernel stamps no clock; compile it with WB_STAMP_CLOCK defined")
    if not request.arguments.buffers:
        raise NotCollected("the program gave this kernel a log of its own for the stamps")
    names = {point.name for point in request.code.probe_points}
    table = _decode(request.arguments.buffers[-1].array, names, settings.workgroup)
    table.attrs["origin"] = origin
    return table


def _decode(log: NDArray[np.uint64], names: set[str], workgroup: int) -> pd.DataFrame:
    by_tag: dict[Any, str] = {tag_of(name) % 2**TAG_BITS: name for name in names}
    if len(by_tag) < len(names):
        raise WorkbenchError(f"two of the probe names {sorted(names)} hash alike; rename one")

    waves, slots = np.nonzero(log[:, 1:])
    if not len(waves):
        raise NotCollected(f"workgroup {workgroup} (WB_STAMP_WORKGROUP) reached no probe point")
    if lost := int(log[:, 0].sum()) - len(waves):
        raise NotCollected(f"{lost} stamps were overwritten; define a larger WB_STAMP_SLOTS")
    stamps = log[waves, 1 + slots]
    clocks = (stamps >> TAG_BITS).astype(np.int64)
    table = pd.DataFrame(
        {
            "workgroup": workgroup,
            "wave": waves,
            "probe": [by_tag[tag] for tag in (stamps % 2**TAG_BITS).tolist()],
            "start": clocks - clocks.min(),
        }
    ).sort_values(["wave", "start"], ignore_index=True)
    table.insert(3, "visit", table.groupby(["wave", "probe"]).cumcount())
    table["cycles"] = (table.groupby("wave")["start"].shift(-1) - table["start"]).astype("Int64")
    return table
