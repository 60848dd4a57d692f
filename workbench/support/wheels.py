"""Takes files out of a wheel that pip downloads. Nothing is installed, and none of it runs."""

import contextlib
import hashlib
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workbench.support.errors import WorkbenchError

# The same file on every machine, so that one digest fits.
_PLATFORM = ("--python-version=3.12", "--platform=manylinux_2_28_x86_64")


class Wheel(NamedTuple):
    requirement: str
    megabytes: int
    sha256: str

    @contextlib.contextmanager
    def opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with (
                tempfile.TemporaryDirectory(prefix="workbench-") as scratch,
                zipfile.ZipFile(self._download(Path(scratch))) as archive,
            ):
                yield archive
        except OSError as error:
            raise WorkbenchError(f"cannot unpack {self.requirement}: {error}") from None

    def _download(self, folder: Path) -> Path:
        options = ["--no-deps", "--only-binary=:all:", *_PLATFORM, "--dest", str(folder)]
        command = [sys.executable, "-m", "pip", "download", *options, self.requirement]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = "\n".join(result.stderr.strip().splitlines()[-5:])
            raise WorkbenchError(f"pip could not download {self.requirement}:\n{cause}")
        path = next(folder.glob("*.whl"))
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                raise WorkbenchError(f"{path.name} is not the published file: its SHA-256 differs")
        return path


# It holds AMD's assembly kernels, and Composable Kernel's source as of November 2025.
AITER = Wheel(
    "amd-aiter==0.1.7.post2.dev18",
    40,
    "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31",
)
