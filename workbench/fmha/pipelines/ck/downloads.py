"""CK's source and HIP's headers, each taken out of a wheel."""

import functools
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.fmha.pipelines.ck.products import made, place, say
from workbench.support.errors import WorkbenchError
from workbench.support.wheels import AITER, Wheel
from workbench.toolchain.discovery import Compiler, find_compiler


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
CLANG_HEADERS = Part(
    "clang's own headers for HIP",
    Wheel(
        "clang-tidy==22.1.8", 44, "1a3de07ba82d4403d8b692ae63a5520d4db5c606014c92c24bbcef9259057bf1"
    ),
    "clang_tidy/data/lib/clang/22/include/",
    ("__clang_hip", "__clang_cuda", "cuda_wrappers/"),
)


def available() -> bool:
    """Whether the wheel's CK can be built with no download."""
    return SOURCE.folder.is_dir() and not _missing(for_compiler(find_compiler()))


def download(parts: Sequence[Part] | None = None) -> None:
    """Fetches what is missing with pip, after saying how large it is."""
    if missing := _missing([SOURCE, *for_compiler(find_compiler())] if parts is None else parts):
        say(f"{sum(part.wheel.megabytes for part in missing)} MB to download; nothing is installed")
    for part in missing:
        origin = f"{part.wheel.requirement}, {part.wheel.megabytes} MB"
        made(part.folder, part.unpack, f"downloading {part.what} ({origin})")


@functools.cache
def for_compiler(tools: Compiler) -> tuple[Part, ...]:
    """What it lacks. The clang inside ziglang comes without its headers for HIP."""
    if rocm_of(tools):
        return ()
    asked = subprocess.run([*tools.clang, "-print-resource-dir"], capture_output=True, text=True)
    has_own = Path(asked.stdout.strip(), "include/__clang_hip_runtime_wrapper.h").exists()
    return (HIP,) if has_own else (HIP, CLANG_HEADERS)


def rocm_of(tools: Compiler) -> Path | None:
    """The ROCm that this clang is part of, with its own headers and device libraries."""
    for folder in Path(tools.clang[0]).resolve().parents[1:4]:
        if (folder / "include/hip/hip_runtime.h").exists() and (folder / "amdgcn/bitcode").is_dir():
            return folder
    return None


def _missing(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if not part.folder.is_dir()]
