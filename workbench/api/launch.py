"""A finished launch, as the user holds it."""

import contextlib
import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from workbench.backends.interface import Execution, Extent, Request
from workbench.emulator.recording import Recording
from workbench.emulator.sampling import position_of
from workbench.model.devices import device_for
from workbench.model.timing import model_launch
from workbench.model.workload import Workload
from workbench.probes import accesses, comparison, counts, lifetimes, nans, snapshots
from workbench.probes.cycles import Profile
from workbench.probes.findings import findings_table
from workbench.probes.places import Place, Workgroup, workgroup_index
from workbench.probes.stamps import stamp_table
from workbench.support.displays import show
from workbench.support.errors import NotCollected, WorkbenchError


class Launch:
    """`backend` and `device` say where it ran; `seconds` are a GPU's times, or None.

    After an AMD GPU, the first probe emulates the launch on its arrays as they were.
    """

    def __init__(self, request: Request, execution: Execution) -> None:
        self.request = request
        self.execution = execution
        self.backend = execution.backend
        self.device = execution.device
        self.seconds = execution.seconds
        self._profiles: dict[str, Profile] = {}

    def __repr__(self) -> str:
        parts = [self.request.kernel.name, self.device]
        if self.is_recorded:
            covered, how = self.coverage, " emulated" if self.execution.replay else ""
            parts.append(f"{covered.workgroups_run} of {covered.workgroups} workgroups{how}")
            parts.append(f"{covered.wave_instructions} wave-instructions")
        checked = self.is_recorded and self.recording.findings is not None
        parts.append(f"{len(self.findings)} findings" if checked else "not checked")
        return f"Launch({', '.join(parts)})"

    def _repr_html_(self) -> str:
        return str(show("launch", self))

    @property
    def recording(self) -> Recording:
        replay = self.execution.replay
        recording: Recording | None = replay.recording if replay else self.execution.recording
        if recording is None:
            raise NotCollected(
                f"only the emulator collects this, and the launch ran on {self.device}"
            )
        return recording

    @property
    def is_recorded(self) -> bool:
        """Whether the emulator has run it yet."""
        replay = self.execution.replay
        return replay.has_run if replay else self.execution.recording is not None

    @property
    def has_totals(self) -> bool:
        """Whether findings and counts can be had, for all the workgroups that ran."""
        with contextlib.suppress(WorkbenchError):
            return bool(self.recording) and not self._is_replayed_in_part
        return False

    @property
    def _is_replayed_in_part(self) -> bool:
        return bool(self.execution.replay and self.execution.replay.is_sample)

    def _totalled(self, what: str) -> Recording:
        """The recording, with a warning where it covers less than the GPU ran."""
        if self._is_replayed_in_part:
            covered = self.coverage
            message = (
                f"{what} cover {covered.workgroups_run} of the {covered.workgroups:,} workgroups "
                f'that ran on {self.device}; launch with backend="emulator" to emulate them all'
            )
            # With no registry, so that a second such launch is not passed over as a repeat.
            warnings.warn_explicit(message, UserWarning, self.request.kernel.name, 0)
        return self.recording

    @property
    def workgroups(self) -> list[Extent]:
        """The (x, y, z) of those that ran."""
        grid, recording = self.request.grid, self.execution.recording
        indices = recording.workgroups.tolist() if recording else range(math.prod(grid))
        return [position_of(index, grid) for index in indices]

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row for each kind of hazard between two instructions."""
        if self.request.options.check is False or self.recording.findings is None:
            raise NotCollected("the launch was not checked, as it had check=False")
        return findings_table(self._totalled("the findings"), self.recording.findings)

    @cached_property
    def instructions(self) -> pd.DataFrame:
        """One row an instruction, with its counts over the workgroups that ran.

        `stalls` are modelled wave cycles; the column is missing where there is no profile.
        """
        table = counts.instruction_table(self._totalled("the counts"))
        with contextlib.suppress(WorkbenchError):
            table["stalls"] = (table["count"] * self.profile().mean_stalls()).round().astype(int)
        return table

    @property
    def lines(self) -> pd.DataFrame:
        """`instructions`, summed for each source line."""
        return counts.line_table(self.instructions)

    @cached_property
    def counters(self) -> "pd.Series[int]":
        """Counts over the workgroups that ran, under rocprof's names."""
        return counts.counters(self._totalled("the counters"))

    @property
    def coverage(self) -> "pd.Series[int]":
        """How many of the workgroups and instructions the launch ran."""
        return counts.coverage(self.recording)

    def first_nan(self, workgroup: Workgroup | None = None) -> pd.DataFrame:
        """The instructions that made the NaNs that a workgroup stored, earliest first.

        The default is the first workgroup that stored any; with none, the table is empty.
        """
        recording = self._totalled("the NaNs") if workgroup is None else self.recording
        return nans.first_nan(recording, workgroup)

    def barriers(self, workgroup: Workgroup = 0) -> pd.DataFrame:
        """The barriers that a workgroup passes, numbered as `lds("barrier")` takes them."""
        return snapshots.barrier_table(self.recording, workgroup)

    def lds(self, at: Place = "end", workgroup: Workgroup = 0, iteration: int = 0) -> pd.DataFrame:
        """Every byte of LDS when the waves come to `at` for time number `iteration`, from 0.

        `at` is "barrier", "end", a probe point's name, "file:line" or a pc.
        """
        state = snapshots.stop(self.recording, at, workgroup, iteration)
        return snapshots.lds_table(self.recording, state)

    def registers(
        self,
        at: Place = "end",
        workgroup: Workgroup = 0,
        iteration: int = 0,
        names: str | None = None,
        dtype: DTypeLike = np.uint32,
    ) -> pd.DataFrame:
        """Registers by lane, stopped as for `lds`, and read as `dtype`.

        `names` is such as "v[4:7] s2". The default is the probe point's, or all vector registers.
        """
        state = snapshots.stop(self.recording, at, workgroup, iteration)
        return snapshots.register_table(self.recording, state, at, names, dtype)

    def expected_lds(
        self, tensor: str, index: Any, address: int = 0, layout: comparison.Layout | None = None
    ) -> pd.DataFrame:
        """The matrix `tensor[index]` as an LDS table, to give to `wb.agreement`.

        `layout(row, column)` gives an element's bytes from `address`; the default is dense rows.
        Where nothing was kept from before a launch on a GPU, it is taken as the launch left it.
        """
        recording, replay = self.execution.recording, self.execution.replay
        arguments = (replay and replay.kept) or self.request.arguments
        pointers = recording.memory.buffers if recording else arguments.buffers
        return comparison.expected_tile(pointers, tensor, index, address, layout)

    def lds_map(self, workgroup: Workgroup = 0) -> pd.DataFrame:
        """Each stretch of LDS that is filled, with the barriers between which it lives."""
        return lifetimes.lds_map(self.recording, workgroup_index(self.recording, workgroup))

    @property
    def lds_budget(self) -> "pd.Series[Any]":
        """The LDS asked for against the target's limit, and the occupancy that follows."""
        return lifetimes.lds_budget(self.request)

    def banks(
        self, pc: int, workgroup: Workgroup = 0, iteration: int = 0, wave: int = 0
    ) -> pd.DataFrame:
        """The phase and bank of each lane in one execution of an LDS instruction."""
        index = workgroup_index(self.recording, workgroup)
        return accesses.bank_table(self.recording, pc, index, iteration, wave)

    def descriptors(self, workgroup: Workgroup = 0) -> pd.DataFrame:
        """The decoded descriptor of each tensor copy that a workgroup issues."""
        return accesses.descriptor_table(self.recording, workgroup_index(self.recording, workgroup))

    def profile(self, device: str | None = None) -> Profile:
        """Where the modelled cycles go, on `device` or on the target's usual one."""
        workload = self._workload  # Raises first where nothing can be emulated.
        found = device_for(self.request.code.target, device)
        if found.name not in self._profiles:
            timing = model_launch(self.request, workload, found)
            self._profiles[found.name] = Profile(timing, self.request.code)
        return self._profiles[found.name]

    @property
    def cycles(self) -> int:
        """Modelled, for the whole grid on the target's usual device, even if only a sample ran."""
        return self.profile().cycles

    def modelled_seconds(self, device: str | None = None) -> float:
        """The device's cycles at the clock that this kernel's load allows, and the launch."""
        return self.profile(device).seconds

    @property
    def stamps(self) -> pd.DataFrame:
        """The clock at each WB_PROBE of a kernel that was built with WB_STAMP_CLOCK."""
        return stamp_table(self.request, self.execution.origin)

    @cached_property
    def _workload(self) -> Workload:
        if self.request.options.timing is False:
            raise NotCollected("the launch has no cycles, as it had timing=False")
        return Workload(self.recording, self.request.grid)
