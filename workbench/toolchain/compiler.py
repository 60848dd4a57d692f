"""HIP or assembly text to a code object: compile, assemble, link."""

import hashlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from workbench.errors import CompileError, Unsupported, WorkbenchError
from workbench.targets import find_target
from workbench.toolchain import cache
from workbench.toolchain.discovery import Compiler, find_compiler, shipped_folder

DEFAULT_TARGET = "gfx950"
HIP_FLAGS = (
    *("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpulib", "-nogpuinc"),
    *("-O3", "-std=c++20", "-fuse-cuid=none"),
)
# Unlike -g, these leave the instructions as they are.
LINE_FLAGS = ("-gline-tables-only", "-gdwarf-5", "-gembed-source", "-fdebug-compilation-dir=.")
ASSEMBLY_DIRECTIVE = re.compile(r"^\s*\.(amdgcn_target|amdhsa_kernel)\s", re.MULTILINE)
DEBUG_DIRECTIVE = re.compile(r"^\s*\.(loc\s|section\s+\.debug_)", re.MULTILINE)
TARGET_DIRECTIVE = re.compile(r'^\s*\.amdgcn_target\s+"[^"]*?-(gfx[^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    text: str
    path: Path | None = None

    @property
    def is_assembly(self) -> bool:
        by_suffix = self.path is not None and self.path.suffix.lower() in (".s", ".asm", ".amdgcn")
        return by_suffix or ASSEMBLY_DIRECTIVE.search(self.text) is not None

    @property
    def name(self) -> str:
        """What diagnostics and line tables call it."""
        return str(self.path or ("kernel.s" if self.is_assembly else "kernel.hip"))


class Build(NamedTuple):
    code: bytes
    assembly: str
    log: str


def build(
    source: Source,
    target: str | None = None,
    defines: Mapping[str, object] | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    flags: Sequence[str] = (),
    compiler: str | os.PathLike[str] | None = None,
) -> Build:
    """Builds `source`, or takes it from the cache if nothing that it read has changed."""
    tools = find_compiler(compiler)
    processor = _processor(source, target)
    folders = [source.path.parent] if source.path else []
    folders += [*(Path(folder).absolute() for folder in include), shipped_folder("kernels")]
    options = [*(f"-I{folder}" for folder in folders), *_define_flags(defines or {}), *flags]
    key = cache.key_of(
        source, processor, options, flags and os.getcwd(), HIP_FLAGS, LINE_FLAGS, tools.identity
    )
    entry = cache.read("builds", key)
    if entry and all(_file_digest(path) == digest for path, digest in entry["headers"].items()):
        return Build(*entry["build"])

    started = time.time()
    try:
        with tempfile.TemporaryDirectory(prefix="workbench-") as scratch:
            result, headers = _run_stages(tools, source, processor, options, Path(scratch))
        digests = {str(path): _file_digest(path) for path in _with_shadows(headers, folders)}
        edited_meanwhile = any(started <= path.stat().st_mtime <= time.time() for path in headers)
    except OSError as error:
        raise WorkbenchError(f"cannot build {source.name}: {error}") from None
    if not edited_meanwhile:
        cache.write("builds", key, {"headers": digests, "build": result})
    return result


def _processor(source: Source, target: str | None) -> str:
    """The target with its features, such as gfx950:xnack-, where assembly names them."""
    directive = TARGET_DIRECTIVE.search(source.text) if source.is_assembly else None
    processor = directive[1] if directive else DEFAULT_TARGET if target is None else target
    found = find_target(processor.partition(":")[0] if directive else processor)
    if target not in (None, found.name):
        raise WorkbenchError(f"{source.name} is assembly for {found.name}, not for {target}")
    if found.vendor != "amd":
        raise Unsupported(f"{found.name} has no AMD code object to compile to")
    return processor


def _define_flags(defines: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in defines.items():
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", str(name)) or "\n" in text:
            raise WorkbenchError(f"cannot define the macro {name!r} as {text!r}")
        flags.append(f"-D{name}={text}")
    return flags


def _run_stages(
    tools: Compiler, source: Source, processor: str, options: list[str], scratch: Path
) -> tuple[Build, list[Path]]:
    # The copy's path ends with the source's name, so dropping one prefix gives that name back.
    prefix = f"{scratch}/source" + ("" if source.path else "/")
    copy = Path(prefix + source.name)
    copy.parent.mkdir(parents=True)
    copy.write_text(source.text, encoding="utf-8", errors="replace")
    listing, headers = scratch / "compiled.s", scratch / "headers.d"
    unlinked, linked = scratch / "kernel.o", scratch / "kernel.co"
    rename = f"-ffile-prefix-map={prefix}="
    assemble = [*tools.clang, "--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-nogpulib", "-c"]

    if source.is_assembly:
        listing, log = copy, ""
        own_lines = [] if DEBUG_DIRECTIVE.search(source.text) else ["-g"]
        assemble += [*own_lines, "-fdebug-compilation-dir=.", rename, *options]
    else:
        log = _run(
            *(*tools.clang, *HIP_FLAGS, *LINE_FLAGS, f"--offload-arch={processor}", rename),
            f"-ffile-prefix-map={shipped_folder('kernels')}=kernels",
            # The driver ignores -MD when it compiles for the device alone.
            *("-Xclang", "-dependency-file", "-Xclang", headers, "-Xclang", "-MT", "-Xclang", "k"),
            *("-Xclang", "-sys-header-deps", *options, "-S", copy, "-o", listing),
            hide=prefix,
        )
    log += _run(
        *assemble, "-Qunused-arguments", "-x", "assembler", listing, "-o", unlinked, hide=prefix
    )
    log += _run(*tools.linker, "-shared", "--no-undefined", unlinked, "-o", linked, hide=prefix)
    result = Build(linked.read_bytes(), listing.read_text("utf-8", "replace"), log)
    return result, [path for path in _dependencies(headers) if not path.is_relative_to(scratch)]


def _run(*command: str | Path, hide: str) -> str:
    """Runs one tool and returns its diagnostics."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    diagnostics = done.stderr.replace(hide, "")
    if done.returncode < 0:
        cause = signal.strsignal(-done.returncode)
        raise WorkbenchError(f"{command[0]} was stopped by a signal: {cause}\n{diagnostics}")
    if done.returncode:
        raise CompileError(diagnostics.strip() or f"{command[0]} failed and gave no reason")
    return diagnostics


def _dependencies(makefile: Path) -> list[Path]:
    if not makefile.exists():
        return []
    rule = os.fsdecode(makefile.read_bytes()).partition(":")[2].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", rule)
    return [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")).absolute() for word in words]


def _with_shadows(headers: list[Path], folders: list[Path]) -> set[Path]:
    """The headers, and each place where a new file would be found before one of them."""
    return set(headers) | {
        earlier / header.relative_to(folder)
        for header in headers
        for index, folder in enumerate(folders)
        if header.is_relative_to(folder)
        for earlier in folders[:index]
    }


def _file_digest(path: str | Path) -> bytes | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return None
