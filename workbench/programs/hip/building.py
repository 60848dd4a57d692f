"""Builds a single-file HIP program with no ROCm: its kernels, then its host code."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.api.kernel import build_kernels
from workbench.programs.hip.library import library_path
from workbench.support.errors import CompileError, WorkbenchError
from workbench.targets import find_target
from workbench.toolchain import cache
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.compiler import build, file_digest, flag_words
from workbench.toolchain.containers import offload_bundle
from workbench.toolchain.discovery import Compiler, find_compiler, shipped_folder
from workbench.toolchain.files import decode_text, read_bytes
from workbench.toolchain.prelude import runtime_flags
from workbench.toolchain.stages import Source, files_in

LINKER_FLAGS = ("-l", "-L", "-Wl,")


def build_program(source: Path, target: str, flags: Sequence[str] = ()) -> Path:
    """The executable, in the cache. `flags` go to clang, as they would to hipcc."""
    text = Source(decode_text(read_bytes(source)), Path(source).expanduser().resolve())
    words = flag_words(flags)
    linking = [word for word in words if word.startswith(LINKER_FLAGS)]
    compiling = [word for word in words if word not in linking]
    code = device_code(text, target, flags=compiling)[0].data
    tools = find_compiler()
    surroundings = (os.getcwd() if words else None, library_path(), file_digest(__file__))
    key = cache.key_of(
        text, target, words, hashlib.sha256(code).digest(), tools.identity, surroundings
    )
    program = cache.cache_folder() / "programs" / key / Path(source).stem
    known = cache.read("program-files", key)
    if known and all(file_digest(path) == digest for path, digest in known.items()):
        return program
    try:
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
            headers = _build_host(tools, text, target, code, compiling, linking, Path(scratch))
            Path(scratch, "program").replace(program)
    except OSError as error:
        raise WorkbenchError(f"cannot build {source} in {program.parent}: {error}") from None
    cache.write(
        "program-files", key, {str(path): file_digest(path) for path in [*headers, program]}
    )
    return program


def device_code(source: Source, target: str, **options: Any) -> tuple[CodeObject, str]:
    """As `wb.compile` builds it, with the compiler's warnings. It may hold no kernel."""
    if kernels := build_kernels(source, target, **options):
        return kernels[0].code, kernels[0].log
    built = build(source, target, **options)
    return CodeObject(built.code), built.log


def _build_host(
    tools: Compiler,
    source: Source,
    target: str,
    code: bytes,
    compiling: list[str],
    linking: list[str],
    scratch: Path,
) -> list[Path]:
    """Leaves `program` in `scratch`, and gives the headers that it read."""
    copy, bundle, rule, unlinked = (
        scratch / name for name in ("main.hip", "main.hipfb", "main.d", "main.o")
    )
    copy.write_text(source.text, encoding="utf-8", errors="replace")
    bundle.write_bytes(offload_bundle(target, code))
    clang, gpu = tools.host_clang, find_target(target)
    traits = [f"-DWB_HOST_WAVE_SIZE={gpu.wave_size}", f"-DWB_HOST_{gpu.fp8}"]
    _run(
        *(*clang, "-x", "hip", "--cuda-host-only", f"--offload-arch={target}", "-fPIE"),
        *("-O2", "-std=c++20", "-fuse-cuid=none", "-w", *traits),
        *("-Xclang", "-fcuda-include-gpubinary", "-Xclang", bundle, "-MD", "-MF", rule),
        *(f"-ffile-prefix-map={copy}={source.name}", f"-I{Path(source.name).parent}"),
        *(*compiling, f"-I{shipped_folder('kernels')}"),
        *(*runtime_flags(compiling, []), "-c", copy, "-o", unlinked),
        names={str(copy): source.name},
    )
    # The C++ library of a conda environment lies where the loader does not look.
    folders = [library_path().parent, Path(tools.clang[0]).resolve().parent.parent / "lib"]
    _run(
        *(*clang, "--driver-mode=g++", "-pie", "-pthread", unlinked, "-o", scratch / "program"),
        *(f"-L{folders[0]}", "-lamdhip64", *(f"-Wl,-rpath,{folder}" for folder in folders)),
        *(word for word in linking if word != "-lhiprtc"),
        names={str(unlinked): source.name},
    )
    return [path for path in files_in(rule) if not path.is_relative_to(scratch)]


def _run(*words: object, names: dict[str, str]) -> None:
    done = subprocess.run(list(map(str, words)), stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        diagnostics = done.stderr.decode(errors="replace").strip()
        for scratch_name, name in names.items():
            diagnostics = diagnostics.replace(scratch_name, name)
        raise CompileError(diagnostics or f"{words[0]} failed and gave no reason")
