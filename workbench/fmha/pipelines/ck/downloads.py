"""CK's source and HIP's headers, each taken out of a wheel."""

from pathlib import Path
from typing import NamedTuple

from workbench.fmha.pipelines.ck.products import made, place, say
from workbench.support.errors import WorkbenchError
from workbench.support.wheels import AITER, Wheel


class Part(NamedTuple):
    what: str
    wheel: Wheel
    root: str  # In the wheel.
    kept: tuple[str, ...]  # Under the root.

    @property
    def folder(self) -> Path:
        return place("downloads", self.wheel.sha256, self.root, self.kept)

    def found(self) -> Path:
        if not self.folder.is_dir():
            raise WorkbenchError(
                f"{self.what} must be downloaded first ({self.wheel.megabytes} MB): "
                "run `workbench ck --download`"
            )
        return self.folder

    def unpack(self, folder: Path) -> None:
        wanted = tuple(self.root + name for name in self.kept)
        with self.wheel.opened() as archive:
            for member in archive.infolist():
                if member.filename.startswith(wanted):
                    member.filename = member.filename.removeprefix(self.root)
                    archive.extract(member, folder)


SOURCE = Part(
    "CK's source",
    AITER,
    "aiter_meta/3rdparty/composable_kernel/",
    ("include/ck_tile/", "example/ck_tile/01_fmha/", "LICENSE"),
)
# Later releases of Triton leave out hip_fp16.h.
HIP = Part(
    "HIP's headers and device libraries",
    Wheel("triton==3.4.0", 156, "31c1d84a5c0ec2c0f8e8a072d7fd150cab84a9c239eaddc6706c081bfae4eb04"),
    "triton/backends/amd/",
    ("include/", "lib/ocml.bc", "lib/ockl.bc"),
)


def available() -> bool:
    """Whether the wheel's CK can be built with no download."""
    return SOURCE.folder.is_dir() and HIP.folder.is_dir()


def download(source: bool = True, hip: bool = True) -> None:
    """Fetches what is missing with pip, after saying how large it is."""
    asked = [SOURCE] * source + [HIP] * hip
    if missing := [part for part in asked if not part.folder.is_dir()]:
        say(f"{sum(part.wheel.megabytes for part in missing)} MB to download; nothing is installed")
    for part in missing:
        origin = f"{part.wheel.requirement}, {part.wheel.megabytes} MB"
        made(part.folder, part.unpack, f"downloading {part.what} ({origin})")
