"""Ordinary HIP with no ROCm: which of our stand-in headers a source needs.

hipRTC lets a kernel use `threadIdx` or `float4` with no #include, while a source written for a bare
clang may define those very names. So a header is added only when the compiler misses a name in it.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench.toolchain.discovery import shipped_folder

FUNCTION_HEADERS = ("core.h", "math.h")
TYPES = {
    "core.h": re.compile(r"\b(u?int(\d+|ptr)_t|size_t)\b"),
    "vector_types.h": re.compile(
        r"\b(make_)?(u?(char|short|int|long|longlong)|float|double)[234]\b"
    ),
}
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


def headers_wanted(diagnostics: str, present: set[str]) -> set[str]:
    """The headers, beyond those present, that declare a name which the compiler could not find."""
    names = MISSING_NAME.findall(diagnostics)
    wanted = {header for header in FUNCTION_HEADERS for name in names if _mentions(header, name)}
    wanted |= _headers_of_types(" ".join(names))
    # A missing type can derail the parser before it is named; then only the quoted lines show it.
    return wanted - present or _headers_of_types(diagnostics) - present


def _headers_of_types(text: str) -> set[str]:
    return {header for header, types in TYPES.items() if types.search(text)}


def clashes(diagnostics: str) -> bool:
    """Whether the source defines a name that one of our headers has defined."""
    return (
        re.search(r"compat/hip/detail/(?!qualifiers).*note: previous def", diagnostics) is not None
    )


def _mentions(header: str, name: str) -> bool:
    # Macros derive `floorf` from `floor`, and `__shfl_sync` from `__shfl`.
    stem = re.sub("(f|_sync)$", "", name)
    return re.search(rf"\b{stem}f?\b", _header(header).read_text()) is not None


def _names_any(flags: Sequence[str], options: tuple[str, ...]) -> bool:
    return any(flag.startswith(options) for flag in flags)


def _compat_folder() -> Path:
    return shipped_folder("kernels") / "compat"


def _header(name: str) -> Path:
    return _compat_folder() / "hip" / "detail" / name
