"""A finished launch, as the user holds it."""

import math
from functools import cached_property

import pandas as pd

from workbench.backends.interface import Execution, Extent, Request
from workbench.emulator.recording import Recording
from workbench.emulator.sampling import position_of
from workbench.errors import NotCollected
from workbench.probes import counts
from workbench.probes.findings import findings_table


class Launch:
    """`backend` and `device` say where it ran; `seconds` are a GPU's measured times, or None."""

    def __init__(self, request: Request, execution: Execution) -> None:
        self.request = request
        self.execution = execution
        self.backend = execution.backend
        self.device = execution.device
        self.seconds = execution.seconds

    def __repr__(self) -> str:
        recording = self.execution.recording
        parts = [self.request.kernel.name, self.device]
        if recording:
            covered = self.coverage
            parts.append(f"{covered.workgroups_run} of {covered.workgroups} workgroups")
            parts.append(f"{covered.wave_instructions} wave-instructions")
        checked = recording and recording.findings is not None
        parts.append(f"{len(self.findings)} findings" if checked else "not checked")
        return f"Launch({', '.join(parts)})"

    @property
    def recording(self) -> Recording:
        if self.execution.recording is None:
            raise NotCollected(
                f"only the emulator collects this, and the launch ran on {self.device}; "
                'pass backend="emulator"'
            )
        recording: Recording = self.execution.recording
        return recording

    @property
    def workgroups(self) -> list[Extent]:
        """The (x, y, z) of those that ran."""
        grid, recording = self.request.grid, self.execution.recording
        indices = recording.workgroups.tolist() if recording else range(math.prod(grid))
        return [position_of(index, grid) for index in indices]

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row for each kind of hazard between two instructions."""
        if self.recording.findings is None:
            raise NotCollected("the launch was not checked, as it had check=False")
        return findings_table(self.recording, self.recording.findings)

    @cached_property
    def instructions(self) -> pd.DataFrame:
        """One row an instruction, with its counts over the workgroups that ran."""
        return counts.instruction_table(self.recording)

    @property
    def lines(self) -> pd.DataFrame:
        """`instructions`, summed for each source line."""
        return counts.line_table(self.instructions)

    @cached_property
    def counters(self) -> "pd.Series[int]":
        """Counts over the workgroups that ran, under rocprof's names."""
        return counts.counters(self.recording)

    @property
    def coverage(self) -> "pd.Series[int]":
        """How many of the workgroups and instructions the launch ran."""
        return counts.coverage(self.recording)
