"""CUDA C++ to a cubin with NVRTC, through the cache. It needs neither a GPU nor a driver."""

import functools
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.support.errors import CompileError, Unsupported
from workbench.toolchain import cache
from workbench.toolchain.stages import Build, Source

INSTALL = "pip install 'fmha-workbench[cuda]'"
UNNAMED = "kernel.cu"  # Stands for a source that has no file.
# The suffix a unlocks wgmma, setmaxnreg and more than 48 KiB of static shared memory.
FLAGS = ("--gpu-architecture=sm_90a", "--std=c++20", "--generate-line-info", "-default-device")
# An include whose name comes from a macro leaves the group empty.
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+)[">])?', re.MULTILINE)


@functools.cache
def bindings() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        raise Unsupported(f"sm_90 needs cuda-python's bindings and NVRTC: {INSTALL}") from None
    return nvrtc


def version() -> str:
    return "NVRTC {}.{}".format(*bindings().nvrtcVersion()[1:])


def build(source: Source, options: Sequence[str], folders: Sequence[Path]) -> Build:
    """`folders` are those that `options` put on the include path. The assembly is PTX."""
    if source.is_assembly:
        raise Unsupported(f"{source.name} is AMD assembly; sm_90 takes CUDA C++")
    if "\0" in source.text:
        raise CompileError(f"{source.name} holds a NUL character")
    options = [*FLAGS, *options]
    headers = _headers(source.text, folders)
    key = cache.key_of(source, options, version(), headers)
    if headers is not None and (entry := cache.read("cubins", key)):
        return Build(*entry)
    result = _compile(source, options)
    if headers is not None and headers == _headers(source.text, folders):
        cache.write("cubins", key, result)
    return result


def _headers(text: str, folders: Sequence[Path]) -> dict[str, str] | None:
    """The digest of every file that may be read, which NVRTC does not report; None if unknown."""
    digests: dict[str, str] = {}
    pending = [(text, list(folders))]
    while pending:
        text, places = pending.pop()
        for name in INCLUDE.findall(text):
            if not name:
                return None
            for path in (place / name for place in places):
                if str(path) in digests or not path.is_file():
                    continue
                if str(path := path.resolve()) not in digests:
                    content = path.read_bytes()
                    digests[str(path)] = hashlib.sha256(content).hexdigest()
                    pending.append((content.decode(errors="replace"), [path.parent, *folders]))
    return digests


def _compile(source: Source, options: Sequence[str]) -> Build:
    nvrtc = bindings()
    name = source.name if source.path else UNNAMED
    _, program = nvrtc.nvrtcCreateProgram(source.text.encode(), name.encode(), 0, [], [])

    def fetch(part: str) -> bytes:
        content = bytearray(getattr(nvrtc, f"nvrtcGet{part}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{part}")(program, content)
        return bytes(content)

    def fetch_text(part: str) -> str:
        return fetch(part).rstrip(b"\0").decode(errors="replace").strip()

    try:
        words = [option.encode() for option in options]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(words), words)
        log = fetch_text("ProgramLog")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(log or status.name)
        return Build(fetch("CUBIN"), fetch_text("PTX"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
