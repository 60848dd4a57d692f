"""Runs a dispatch, keeps what it collected, and replays single workgroups on demand."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.emulator import console, records
from workbench.emulator.address_space import AddressSpace, Region
from workbench.emulator.dispatch import Dispatch
from workbench.emulator.native import core
from workbench.emulator.operands import register_name
from workbench.emulator.sampling import choose_workgroups, position_of
from workbench.support.errors import KernelFault, NotCollected, Unsupported, WorkbenchError

MOST_WORKGROUPS = 1 << 26


def thread_count() -> int:
    text = os.environ.get("WORKBENCH_THREADS", "")
    if not text:
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise WorkbenchError(f"WORKBENCH_THREADS is {text!r}; give a number from 1 to 1024")
    return int(text)


class OverCap(Unsupported):
    """The launch was stopped at the cap on emulated work, and its outputs are incomplete."""


class KeptMemory(AddressSpace):
    """What a launch reached, as it was before.

    With `has_uncopied`, some arrays are the user's own, which may have changed since. With
    `has_late_copy`, the launch may have written to one before it was copied.
    """

    has_uncopied = has_late_copy = False

    @property
    def is_frozen(self) -> bool:
        return not (self.has_uncopied or self.has_late_copy)

    @property
    def buffers(self) -> list[Region]:
        """All but the code, the arguments and the packet."""
        return self.regions[3:]


class Recording:
    """Runs `dispatch` on `memory`. Replays run it on `kept`, and never print."""

    def __init__(
        self,
        dispatch: Dispatch,
        memory: AddressSpace,
        kept: KeptMemory | None,
        check: bool,
        sample: Any,
        prints: bool = True,
    ) -> None:
        count = len(sample) if isinstance(sample, tuple) else sample
        if min(math.prod(dispatch.grid), count or math.inf) > MOST_WORKGROUPS:
            raise Unsupported(
                f"the emulator runs at most {MOST_WORKGROUPS} workgroups, and the grid has "
                f"{math.prod(dispatch.grid)}; pass sample=N to run N of them"
            )
        self.dispatch, self._kept = dispatch, kept
        self.program = dispatch.program
        self.workgroups = choose_workgroups(dispatch.grid, sample)
        collected = core().launch(
            self.program.native(),
            dispatch.for_core() | memory.for_core(),
            self.workgroups.tobytes(),
            kept is not None,
            check,
            thread_count(),
            dispatch.cap or 0,
            dispatch.keeps_footprint,
        )
        if prints:
            console.echo(collected["printed"], collected["has_dropped_text"])
        # The core's program ends with one instruction of its own.
        self.counts = np.frombuffer(collected["counts"], np.uint64)[:-1].astype(np.int64)
        if dispatch.cap and self.counts.sum() > dispatch.cap:
            raise OverCap(
                f"{dispatch.kernel.name} takes more than the cap of {dispatch.cap:,} "
                f"wave-instructions on a grid of {dispatch.grid}"
            )
        self._raise_fault(
            collected["fault"], console.last_words(collected["printed"]), collected["findings"]
        )
        self.summaries = np.frombuffer(collected["workgroups"], records.WORKGROUP)
        self.footprint = np.frombuffer(collected["footprint"], records.TOUCH)
        self._inputs: dict[int, bytes] = collected["inputs"]  # from other workgroups
        self.workgroup_instructions = self.summaries["instructions"]
        totals = np.frombuffer(collected["lds_totals"], records.LDS_TOTALS)[:-1]
        self.lds_totals = totals if kept else None
        self.findings: list[dict[str, Any]] | None = collected["findings"] if check else None

    def trace(self, workgroup: int) -> list[records.WaveTrace]:
        # One whose inputs from the others were too many to log may run on.
        is_whole = len(self.workgroups) == math.prod(self.dispatch.grid)
        cap = 2 * int(self.workgroup_instructions.max()) + 1000 if is_whole else 0
        collected = self._replay(workgroup, trace=True, cap=cap)
        self._check_unchanged(workgroup, collected, ["instructions", "path_hash"])
        return [
            records.WaveTrace(np.frombuffer(steps, records.STEP), np.frombuffer(lines, np.uint64))
            for steps, lines in zip(collected["steps"], collected["lines"], strict=True)
        ]

    def state(self, workgroup: int, stops: Iterable[int], iteration: int) -> records.WorkgroupState:
        """Holds each wave before its visit number `iteration` to any instruction of `stops`."""
        if not self._replays_exactly(workgroup):
            self._verified_replay(workgroup)
        wanted = {"state": True, "stops": list(stops), "stop_iteration": iteration}
        return records.workgroup_state(self._replay(workgroup, **wanted))

    def lds_uses(self, workgroup: int) -> NDArray[Any]:
        collected = self._verified_replay(workgroup, lds_uses=True)
        return np.frombuffer(collected["lds_uses"], records.LDS_USE)

    def lane_addresses(self, workgroup: int, instruction: int) -> NDArray[Any]:
        collected = self._verified_replay(workgroup, addresses_of=instruction)
        return np.frombuffer(collected["addresses"], records.LANE_ADDRESS)

    def descriptors(self, workgroup: int) -> list[tuple[int, int, dict[str, Any]]]:
        """The instruction, the wave and the decoded descriptor of each tensor copy."""
        return list(self._verified_replay(workgroup, descriptors=True)["descriptors"])

    def stored_nans(self, workgroup: int) -> list[dict[str, Any]]:
        """Findings that pair the instruction that made a NaN with one that stored it.

        The step of an arithmetic one is 64 times its true step, plus the lane. Any other read
        unwritten memory, or is an atomic.
        """
        findings = self._verified_replay(workgroup, nans=True)["findings"]
        return [one for one in findings if one["hazard"] in ("uninitialized", "memory_unwritten")]

    @property
    def memory(self) -> KeptMemory:
        if self._kept is None:
            raise NotCollected("probes need a launch with check or timing left on")
        return self._kept

    def _replay(self, workgroup: int, **wanted: Any) -> dict[str, Any]:
        fields = self.dispatch.for_core() | self.memory.for_core()
        wanted["inputs"] = self._inputs.get(int(workgroup), b"")
        collected = core().replay(self.program.native(), fields, int(workgroup), wanted)
        if 0 < wanted.get("cap", 0) < np.frombuffer(collected["summary"], np.uint64)[0]:
            raise NotCollected(
                f"workgroup {position_of(workgroup, self.dispatch.grid)} runs differently without "
                "the others, so the model cannot time it"
            )
        if collected["fault"] and collected["fault"][-1] and self.has_run(workgroup):
            raise NotCollected("the workgroup loaded more from others than could be kept")
        self._raise_fault(collected["fault"])
        return dict(collected)

    def _verified_replay(self, workgroup: int, **wanted: Any) -> dict[str, Any]:
        collected = self._replay(workgroup, **wanted)
        names = ["instructions", "path_hash", "access_hash", "output_hash"]
        self._check_unchanged(workgroup, collected, names)
        return collected

    def has_run(self, workgroup: int) -> bool:
        place = int(np.searchsorted(self.workgroups, np.uint64(workgroup)))
        return place < len(self.workgroups) and self.workgroups[place] == workgroup

    def _replays_exactly(self, workgroup: int) -> bool:
        return self.memory.is_frozen and workgroup not in self._inputs

    def _check_unchanged(self, workgroup: int, collected: dict[str, Any], names: list[str]) -> None:
        place = int(np.searchsorted(self.workgroups, np.uint64(workgroup)))
        if self._replays_exactly(workgroup) or not self.has_run(workgroup):
            return
        again = np.frombuffer(collected["summary"], records.WORKGROUP)[0]
        if any(again[name] != self.summaries[place][name] for name in names):
            name = f"workgroup {position_of(workgroup, self.dispatch.grid)}"
            if self.memory.is_frozen:
                raise NotCollected(f"{name} loaded more from other workgroups than could be kept")
            raise WorkbenchError(
                f"{name} no longer runs as it did: "
                "an array too large to keep a copy of has changed since the launch began"
            )

    def _raise_fault(
        self,
        fault: tuple[str, int, int, int, bool] | None,
        last_words: str = "",
        findings: Iterable[dict[str, Any]] = (),
    ) -> None:
        if fault is None:
            return
        message, workgroup, wave, index, is_hang = fault
        if last_words and "trapped" in message:
            message += f' after printing "{last_words}"'
        for finding in findings:
            if finding["hazard"] == "register_address" and finding["second"][0] == index:
                name = register_name(finding["register"], self.program.target)
                message += f" (the address is made from {name}, which nothing has written)"
        place = f"wave {wave} of workgroup {position_of(workgroup, self.dispatch.grid)}"
        if index == len(self.program.instructions):
            raise KernelFault(f"{message}, in {place}")
        pc, _, text = self.program.instructions[index]
        line = self.dispatch.code.source_line(pc)
        where = f"`{text}` at pc {pc:#x}" + (f", {line.file}:{line.line}" if line else "")
        if is_hang and len(self.workgroups) < math.prod(self.dispatch.grid):
            raise Unsupported(f"{where} waits, perhaps for a workgroup that the sample left out")
        if self.program.decoded[index].refusal:
            raise Unsupported(f"{message}: {where}")
        raise KernelFault(f"{message}: {where}, in {place}")
