"""The launches of a program, as the user holds them."""

import operator
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.programs.capture_file import CaptureFile
from workbench.programs.review import review
from workbench.support.displays import show
from workbench.support.errors import NotCollected, WorkbenchError

if TYPE_CHECKING:
    import pandas as pd

    from workbench.api.launch import Launch

COLUMNS = {
    **dict.fromkeys(("kernel", "target", "grid", "block"), "object"),
    "lds": "Int64",
    "status": "object",
    **dict.fromkeys(("findings", "workgroups_run", "wave_instructions"), "Int64"),
    "modelled_seconds": "float64",
    **dict.fromkeys(("device", "message", "test"), "object"),
}


class NoSuchLaunch(WorkbenchError, IndexError):
    """A capture was asked for a launch past its end."""


class Capture:
    """A row for each launch. `capture[3]` runs that one again, and gives it with every probe."""

    def __init__(self, file: CaptureFile) -> None:
        self.file = file

    @classmethod
    def create(cls, folder: str | None) -> "Capture":
        """With no folder, it lies in a temporary one for as long as it is held."""
        if folder is not None:
            return cls(CaptureFile.create(Path(folder)))
        temporary = tempfile.mkdtemp(prefix="workbench-capture-")
        capture = cls(CaptureFile.create(Path(temporary)))
        weakref.finalize(capture, _remove, temporary, os.getpid())
        return capture

    @property
    def table(self) -> "pd.DataFrame":
        """`findings` is a count, and is missing for a launch that was not checked."""
        import pandas as pd

        rows = [entry.row for entry in self.file.entries()]
        table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
        extents = {name: table[name].map(tuple) for name in ("grid", "block")}
        return table.assign(**extents).rename_axis("launch")

    @property
    def findings(self) -> "pd.DataFrame":
        """Those of every launch that was checked, each with its `launch` and `kernel`."""
        import pandas as pd

        from workbench.probes import findings

        entries = list(self.file.entries())
        if entries and not any(entry.findings for entry in entries):
            raise NotCollected("no launch of this capture was checked to its end; see its table")
        rows = [
            {"launch": entry.number, "kernel": entry.row["kernel"], **finding}
            for entry in entries
            if entry.row.get("findings")
            for finding in self.file.findings(entry)
        ]
        table = pd.DataFrame(rows, columns=["launch", "kernel", *findings.COLUMNS])
        tuples = {name: table[name].map(tuple) for name in ("waves", "workgroup")}
        return table.assign(**tuples).astype(dict.fromkeys(findings.OPTIONAL_INTEGERS, "Int64"))

    def __len__(self) -> int:
        return len(self.file)

    def __iter__(self) -> Iterator["Launch"]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> "Launch":
        from workbench.api.launch import Launch
        from workbench.programs.launch_inputs import run_again

        try:
            number = range(len(self))[operator.index(number)]
        except (IndexError, TypeError):
            raise NoSuchLaunch(f"there is no launch {number!r} among {len(self)}") from None
        if (inputs := self.file.inputs(number)) is None:
            raise NotCollected(
                f"the memory of launch {number} was not kept: its kernel was not among those "
                "chosen, or it did not fit within the capture's limit"
            )
        return Launch(*run_again(self.file, inputs))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a copy that `wb.open_capture` opens. It never replaces another capture."""
        CaptureFile.create(Path(folder).expanduser(), self.file)

    def __repr__(self) -> str:
        return f"Capture({review(self.file).summary})"

    def _repr_html_(self) -> str:
        return str(show("capture", self))


def open_capture(folder: str | os.PathLike[str]) -> Capture:
    """Opens what `workbench exec --capture` or `capture.save` wrote."""
    return Capture(CaptureFile(Path(folder).expanduser()))


def _remove(folder: str, creator: int) -> None:
    if os.getpid() == creator:  # not a forked child's to remove
        shutil.rmtree(folder, ignore_errors=True)
