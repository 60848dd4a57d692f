"""Ordinary HIP with no ROCm: which of our stand-in headers a source needs.

hipRTC lets a kernel use `threadIdx` or `float4` with no #include, while a source written for a bare
clang may define those very names. So a header is added only when the compiler misses a name in it.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench.toolchain.discovery import shipped_folder

FUNCTION_HEADERS = ("core.h", "intrinsics.h", "c_library.h", "math.h")
# Alone, these would compile `std::sin` to the hardware's approximation.
MATHS_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*<(cmath|math\.h)>", re.MULTILINE)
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
        # Where clang finds a ROCm it also wraps the C++ headers, which then need that ROCm's.
        flags += ["--start-no-unused-arguments", "-nohipwrapperinc", "-mprintf-kind=buffered"]
        flags += ["--end-no-unused-arguments"]
        flags += ["-nogpuinc", "-fhip-new-launch-api", "-isystem", str(compat_folder())]
        if "-mcode-object-version=4" in user_flags:
            flags.append("-DWB_CODE_OBJECT_V4")
        for header in ("qualifiers.h", *headers):
            flags += ["-include", str(_header(header))]
    return flags


def first_headers(source: str) -> set[str]:
    return {"math.h"} if MATHS_INCLUDE.search(source) else set()


def headers_wanted(diagnostics: str, present: set[str]) -> set[str]:
    """The headers, beyond those present, that may declare a name which the compiler missed."""
    names = MISSING_NAME.findall(diagnostics)
    wanted = {header for header in FUNCTION_HEADERS for name in names if _mentions(header, name)}
    wanted |= _headers_of_types(" ".join(names))
    # A missing type can derail the parser before it is named; then only the quoted lines show it.
    return wanted - present or _headers_of_types(diagnostics) - present


def _headers_of_types(text: str) -> set[str]:
    return {header for header, types in TYPES.items() if types.search(text)}


def clashes(diagnostics: str) -> bool:
    """Whether the source defines a name that one of the added headers has defined."""
    found = re.search(r"compat/hip/detail/(?!qualifiers).*note: previous de[fc]", diagnostics)
    return found is not None


def _mentions(header: str, name: str) -> bool:
    code = re.sub("//.*", "", _header(header).read_text())
    # Macros derive `floorf` from `floor`, and `__shfl_sync` from `__shfl`.
    stem = re.sub("(f|_sync)$", "", name)
    return re.search(rf"\b{stem}f?\b", code) is not None


def _names_any(flags: Sequence[str], options: tuple[str, ...]) -> bool:
    return any(flag.startswith(options) for flag in flags)


def compat_folder() -> Path:
    return shipped_folder("kernels") / "compat"


def _header(name: str) -> Path:
    return compat_folder() / "hip" / "detail" / name
