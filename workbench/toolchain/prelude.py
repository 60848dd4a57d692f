"""Ordinary HIP with no ROCm: which of our stand-in headers a source needs.

hipRTC lets a kernel use `threadIdx` or `float4` with no #include, while a source written for a bare
clang may define those very names. So a header is added only when the compiler misses a name in it.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench.toolchain.discovery import shipped_folder

HEADERS = ("core.h", "math.h")
VECTOR_NAME = re.compile(r"(make_)?(u?(char|short|int|long|longlong)|float|double)[234]")
MISSING_NAME = re.compile(
    r"error: (?:use of undeclared identifier|unknown type name|no matching function for call to"
    r"|reference to __host__ function|no template named) '(\w+)'"
)
OWN_HEADERS = ("--rocm-path", "--hip-path")
OWN_LIBRARIES = ("--rocm-path", "--rocm-device-lib-path", "--hip-device-lib-path")


def runtime_flags(user_flags: Sequence[str], headers: Iterable[str]) -> list[str]:
    """Flags that put our headers in ROCm's place, unless the user's flags name a ROCm."""
    flags = [] if _names_any(user_flags, OWN_LIBRARIES) else ["-nogpulib"]
    if not _names_any(user_flags, OWN_HEADERS):
        flags += ["-nogpuinc", "-fhip-new-launch-api", "-isystem", str(_compat_folder())]
        for header in ("qualifiers.h", *headers):
            flags += ["-include", str(_header(header))]
    return flags


def headers_wanted(diagnostics: str) -> set[str]:
    """The headers that declare a name which the compiler could not find."""
    wanted = set()
    for name in MISSING_NAME.findall(diagnostics):
        if VECTOR_NAME.fullmatch(name):
            wanted.add("vector_types.h")
        elif re.fullmatch(r"u?int(\d+|ptr)_t|size_t|__shfl\w*_sync", name):
            wanted.add("core.h")
        else:
            wanted.update(header for header in HEADERS if _mentions(header, name))
    return wanted


def _mentions(header: str, name: str) -> bool:
    # Macros in math.h derive `floorf` from `floor`.
    return re.search(rf"\b{name.removesuffix('f')}f?\b", _header(header).read_text()) is not None


def _names_any(flags: Sequence[str], options: tuple[str, ...]) -> bool:
    return any(flag.startswith(options) for flag in flags)


def _compat_folder() -> Path:
    return shipped_folder("kernels") / "compat"


def _header(name: str) -> Path:
    return _compat_folder() / "hip" / "detail" / name
