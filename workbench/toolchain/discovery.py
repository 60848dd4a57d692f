"""Finds clang, lld, libLLVM and the files that ship with the package."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workbench.support.errors import WorkbenchError

OLDEST_LLVM = 22
INSTALL_ADVICE = "pip install 'fmha-workbench[llvm]'"
PACKAGE = Path(__file__).resolve().parent.parent


def shipped_folder(name: str) -> Path:
    """Such as `kernels` or `data`: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


@dataclass(frozen=True)
class Compiler:
    clang: tuple[str, ...]
    linker: tuple[str, ...]
    version: str
    major: int

    @property
    def host_clang(self) -> tuple[str, ...]:
        """For programs of this machine. zig's clang would build for musl."""
        return (*self.clang, *["--target=x86_64-linux-gnu"] * (Path(self.clang[0]).name == "zig"))

    @property
    def identity(self) -> str:
        """Changes whenever the compiler does, even under one version number."""
        status = os.stat(self.clang[0])
        return f"{self.clang} {self.linker} {self.version} {status.st_size} {status.st_mtime_ns}"


def find_compiler(chosen: str | os.PathLike[str] | None = None) -> Compiler:
    """The compiler named here or by WORKBENCH_CLANG, or else the first that is new enough."""
    chosen = chosen or os.environ.get("WORKBENCH_CLANG")
    if not chosen:
        return _search_for_compiler()
    path = shutil.which(os.path.expanduser(chosen))
    if path is None:
        raise WorkbenchError(
            f"the compiler {os.fspath(chosen)!r} is not an executable file; "
            "name another with compiler= or WORKBENCH_CLANG"
        )
    return _examine(os.path.abspath(path))


@functools.cache
def _search_for_compiler() -> Compiler:
    passed_over = []
    for path in dict.fromkeys(_clang_candidates()):
        try:
            compiler = _examine(path)
        except WorkbenchError as error:
            passed_over.append(str(error))
            continue
        if compiler.major >= OLDEST_LLVM:
            return compiler
        passed_over.append(f"{path} is clang {compiler.major}")
    seen = f" ({'; '.join(passed_over)})" if passed_over else ""
    raise WorkbenchError(
        f"found no clang {OLDEST_LLVM} or newer{seen}. Run {INSTALL_ADVICE}, or set WORKBENCH_CLANG"
    )


def _clang_candidates() -> Iterator[str]:
    """The Python environment's own come first, so that results do not depend on the PATH."""
    places = [Path(sys.prefix, "bin", "clang")]
    places += [folder / "zig" for folder in _package_folders("ziglang")]
    places += [Path(name) for name in ("clang", "clang-23", "clang-22")]
    places.append(_rocm() / "llvm/bin/clang")
    return filter(None, (shutil.which(str(place)) for place in places))


@functools.cache
def _examine(path: str) -> Compiler:
    is_zig = Path(path).name == "zig"
    clang = (path, "clang", f"-resource-dir={Path(path).parent / 'lib'}") if is_zig else (path,)
    try:
        banner = subprocess.run(
            [*clang, "--version"], capture_output=True, text=True, errors="replace", timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise WorkbenchError(f"{path} does not run: {error}") from None
    version = re.search(r"^.*clang version (\d+).*", banner, re.MULTILINE)
    if version is None:
        raise WorkbenchError(f"{path} is not a clang")
    linker = (path, "ld.lld") if is_zig else (_find_linker(Path(path), version[1]),)
    return Compiler(clang, linker, version[0], int(version[1]))


def _find_linker(clang: Path, major: str) -> str:
    beside = [str(folder / "ld.lld") for folder in (clang.resolve().parent, clang.parent)]
    for place in (*beside, f"ld.lld-{major}", "ld.lld"):
        if linker := shutil.which(place):
            return linker
    raise WorkbenchError(f"{clang} has no ld.lld beside it or on the PATH")


def libllvm_candidates() -> list[Path]:
    """The libraries that may hold the disassembler, best first."""
    if chosen := os.environ.get("WORKBENCH_LIBLLVM"):
        return [Path(chosen)]
    folders = [Path(sys.prefix, "lib")]
    folders += [folder / "llvm" for folder in _package_folders("rocm")]
    folders += sorted(Path("/usr/lib").glob("llvm-*/lib"), reverse=True)
    folders += [Path("/usr/lib64"), _rocm() / "llvm/lib"]
    found = [
        library.resolve()
        for folder in folders
        for pattern in ("libLLVM*.so*", "c/libLLVM*.so*", "librocmllvm.so*")
        for library in sorted(folder.glob(pattern), key=_version_in_name, reverse=True)
        if not 0 < _version_in_name(library) < OLDEST_LLVM
    ]
    return list(dict.fromkeys(found))


def _version_in_name(library: Path) -> int:
    digits = re.search(r"\d+", library.name)
    return int(digits[0]) if digits else 0


def _package_folders(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


def _rocm() -> Path:
    return Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
