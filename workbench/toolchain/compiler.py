"""HIP or assembly text to a code object, through the cache."""

import contextlib
import functools
import hashlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import DEFAULT_TARGET, find_target
from workbench.toolchain import cache, nvrtc
from workbench.toolchain.discovery import Compiler, find_compiler, shipped_folder
from workbench.toolchain.prelude import compat_folder
from workbench.toolchain.stages import Build, Source, Stages

INCLUDE_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
# The assembler does not report the files that it reads, so such a build is not cached.
ASSEMBLY_INCLUDE = re.compile(r'^[ \t]*(\.include|\.incbin|#[ \t]*include)[\s"<]', re.MULTILINE)
TARGET_DIRECTIVE = re.compile(r'^[ \t]*\.amdgcn_target\s+"[^"]*?-(gfx[^"]+)"', re.MULTILINE)


def build(
    source: Source,
    target: str | None = None,
    defines: Mapping[str, object] | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    flags: Sequence[str] = (),
    compiler: str | os.PathLike[str] | None = None,
) -> Build:
    """Builds `source`, or takes it from the cache if nothing that it read has changed."""
    processor = _processor(source, target)
    folders = [source.path.parent] if source.path else []
    folders += _include_folders(include)
    options = [*(f"-I{folder}" for folder in folders), *define_flags(defines), *flag_words(flags)]
    named = re.findall("\0-I\0?([^\0]+)", "\0".join(["", *flag_words(flags)]))
    folders += [Path(folder).absolute() for folder in named]
    folders.append(shipped_folder("kernels"))
    options.append(f"-I{folders[-1]}")
    if find_target(processor.partition(":")[0]).compiler == "nvrtc":
        if compiler is not None:
            raise Unsupported(f"{processor} is built by NVRTC, so it takes no `compiler`")
        return nvrtc.build(source, options, folders)
    return _cached_build(find_compiler(compiler), source, processor, options, folders, bool(flags))


def _cached_build(
    tools: Compiler,
    source: Source,
    processor: str,
    options: list[str],
    folders: list[Path],
    has_flags: bool,
) -> Build:
    surroundings = [os.getcwd() if has_flags else None, *map(os.environ.get, INCLUDE_VARIABLES)]
    key = cache.key_of(source, processor, options, surroundings, tools.identity, _recipe())
    entry = cache.read("builds", key)
    if entry and all(file_digest(path) == digest for path, digest in entry["headers"].items()):
        return Build(*entry["build"])

    started = time.time()
    with _scratch_stages(tools, source.name) as stages:
        result = stages.build(source, processor, options)
        headers = stages.headers()
        places = _with_shadows(headers, [*folders, compat_folder()])
        digests = {str(path): file_digest(path) for path in places}
        edited_meanwhile = any(started <= path.stat().st_mtime <= time.time() for path in headers)
    if not edited_meanwhile and not ASSEMBLY_INCLUDE.search(result.assembly):
        cache.write("builds", key, {"headers": digests, "build": result})
    return result


def link(relocatable: bytes) -> bytes:
    """The code object made of one object file."""
    with _scratch_stages(find_compiler(), "the object file") as stages:
        stages.unlinked.write_bytes(relocatable)
        return stages.link()


@contextlib.contextmanager
def _scratch_stages(tools: Compiler, subject: str) -> Iterator[Stages]:
    try:
        with tempfile.TemporaryDirectory(prefix="workbench-") as scratch:
            yield Stages(tools, Path(scratch))
    except OSError as error:
        raise WorkbenchError(f"cannot build {subject}: {error}") from None


@functools.cache
def _recipe() -> list[bytes | None]:
    """The code that chooses the flags is part of every key."""
    return [file_digest(Path(__file__).with_name(name)) for name in ("stages.py", "prelude.py")]


def flag_words(flags: Sequence[str]) -> list[str]:
    try:
        words = shlex.split(flags) if isinstance(flags, str) else list(map(os.fspath, flags))
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"cannot read the flags {flags!r}: {error}") from None
    if any("\0" in word for word in words):
        raise WorkbenchError(f"the flags {flags!r} hold a NUL character")
    return words


def _include_folders(include: Sequence[str | os.PathLike[str]]) -> list[Path]:
    folders = [include] if isinstance(include, (str, os.PathLike)) else include
    for folder in folders:
        if not os.path.isdir(os.path.expanduser(folder)):
            raise WorkbenchError(f"the include folder {os.fspath(folder)} does not exist")
    return [Path(folder).expanduser().absolute() for folder in folders]


def _processor(source: Source, target: str | None) -> str:
    """The target with its features, such as gfx950:xnack-, where assembly names them."""
    directive = TARGET_DIRECTIVE.search(source.text) if source.is_assembly else None
    if directive is None:
        return find_target(DEFAULT_TARGET if target is None else target).name
    named = find_target(directive[1].partition(":")[0]).name
    if target not in (None, named):
        raise WorkbenchError(f"{source.name} is assembly for {named}, not for {target}")
    return directive[1]


def define_flags(defines: Mapping[str, object] | None) -> list[str]:
    if not isinstance(defines, Mapping | None):
        raise WorkbenchError(f"defines must be a dict of names and values, not {defines!r}")
    flags = []
    for name, value in (defines or {}).items():
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", str(name)) or re.search(r"[\n\0]", text):
            raise WorkbenchError(f"cannot define the macro {name!r} as {text!r}")
        flags.append(f"-D{name}={text}")
    return flags


def _with_shadows(headers: list[Path], folders: list[Path]) -> set[Path]:
    """The headers, and each place where a new file would be found before one of them."""
    return set(headers) | {
        earlier / header.relative_to(folder)
        for header in headers
        for index, folder in enumerate(folders)
        if header.is_relative_to(folder)
        for earlier in folders[:index]
    }


def file_digest(path: str | Path) -> bytes | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return None
