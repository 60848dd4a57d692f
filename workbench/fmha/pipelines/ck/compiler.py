"""Compiles CK's files with the flags of its CMake files: device and host apart, each cached."""

from __future__ import annotations

import functools
import hashlib
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from workbench.fmha.pipelines.ck import downloads
from workbench.fmha.pipelines.ck.checkout import Checkout
from workbench.fmha.pipelines.ck.downloads import rocm_of
from workbench.fmha.pipelines.ck.products import made, place
from workbench.support.errors import CompileError, WorkbenchError
from workbench.targets import Target
from workbench.toolchain import cache
from workbench.toolchain.discovery import Compiler
from workbench.toolchain.stages import Build, Source, Stages

_COMMON = ("-DNDEBUG", "-w", "-ferror-limit=5", "-D__HIP_PLATFORM_AMD__=1")
FAST_EXP2 = ("-DCK_TILE_FMHA_FWD_FAST_EXP2=1",)
# As in CK's CMake files, each is used if the compiler knows it.
_TUNING = (
    ("-fno-offload-uniform-block",),
    ("-mllvm", "--lsr-drop-solution=1"),
    ("-mllvm", "-enable-post-misched=0"),
    ("-mllvm", "-amdgpu-coerce-illegal-types=1"),
)
# With these, upstream clang 22 had not compiled one instance after five minutes.
_ROCM_TUNING = (
    ("-mllvm", "-amdgpu-early-inline-all=true"),
    ("-mllvm", "-amdgpu-function-calls=false"),
)
_DOWNLOADED_HIP = "6.2.41134"
_MOST_LINES = 40  # Of a compiler's message: CK's templates make thousands.


@dataclass(frozen=True)
class Builder:
    checkout: Checkout
    target: Target
    tools: Compiler

    def device(
        self, name: str, text: str, flags: Sequence[str], doing: str, digest: str = ""
    ) -> Path:
        """A folder for `read_build`. `digest` narrows what of the checkout the file depends on."""
        flags = [*self._flags, "-fgpu-flush-denormals-to-zero", *self.known(self._tuning), *flags]

        def make(folder: Path) -> None:
            options = [*flags, *self._libraries(), *self._folders]
            stages = Stages(self.tools, folder / "scratch")
            try:
                built = stages.build(Source(text, Path("/ck", name)), self.target.name, options)
            except CompileError as error:
                raise _refusal(name, str(error)) from None
            self.checkout.check_unchanged()
            _store(built, folder)

        return made(self._place("device", digest, name, text, flags), make, doing)

    def host(
        self,
        name: str,
        text: str,
        flags: Sequence[str],
        doing: str,
        digest: str = "",
        bundle: bytes = b"",
    ) -> Path:
        """An object file, which registers the kernels in `bundle`."""
        flags = [*self._flags, *flags]

        def make(folder: Path) -> None:
            (folder / name).write_text(text, encoding="utf-8")
            (folder / "bundle").write_bytes(bundle or b"\0")
            self._clang(
                name,
                *("-x", "hip", "--cuda-host-only", f"--offload-arch={self.target.name}"),
                *("-std=c++20", "-fPIE", "-nogpulib", "-fuse-cuid=none", *flags, *self._folders),
                *("-Xclang", "-fcuda-include-gpubinary", "-Xclang", folder / "bundle"),
                *("-c", folder / name, "-o", folder / "host.o"),
            )
            self.checkout.check_unchanged()
            (folder / "bundle").unlink()

        inputs = (name, text, flags, hashlib.sha256(bundle).digest())
        return made(self._place("host", digest, *inputs), make, doing) / "host.o"

    def link(
        self, name: str, objects: Sequence[Path], text: str = "", runtime: Path | None = None
    ) -> Path:
        """An executable. `text` is plain C++, and `runtime` a libamdhip64."""

        def make(folder: Path) -> None:
            files = {"own.cpp": text, "stand_ins.cpp": _stand_ins(objects, runtime is None)}
            for file, content in files.items():
                (folder / file).write_text(content, encoding="utf-8")
            # The C++ library of a conda environment lies where the loader does not look.
            libraries = [Path(self.tools.clang[0]).resolve().parent.parent / "lib"]
            libraries += [runtime.parent] if runtime else []
            self._clang(
                name,
                *("--driver-mode=g++", "-std=c++20", "-fPIE", "-pie", "-pthread", *objects),
                "-Wl,-z,muldefs",  # With no ids, each HIP object defines the same unused marker.
                *(folder / file for file in files),
                *(*([runtime] if runtime else []), "-o", folder / name),
                *(word for path in libraries for word in ("-Xlinker", f"-rpath={path}")),
            )

        return made(place("programs", name, objects, text, runtime), make) / name

    def known(self, choices: Sequence[tuple[str, ...]]) -> list[str]:
        return [word for flag in choices if _knows(self.tools, flag) for word in flag]

    @property
    def _tuning(self) -> tuple[tuple[str, ...], ...]:
        return _TUNING + (_ROCM_TUNING if rocm_of(self.tools) else ())

    @property
    def _flags(self) -> list[str]:
        flags = [*_COMMON, f"-DCK_{self.target.name.upper()}_SUPPORT"]
        if self.target.fp8 != "FNUZ":
            flags += ["-DCK_TILE_USE_OCP_FP8", "-DCK_USE_OCP_FP8"]
        if not rocm_of(self.tools):
            wave = f"-D__AMDGCN_WAVEFRONT_SIZE={self.target.wave_size}"
            flags += [f"--hip-version={_DOWNLOADED_HIP}", wave]
        return flags

    @property
    def _hip(self) -> Path:
        return rocm_of(self.tools) or downloads.HIP.found()

    @property
    def _folders(self) -> list[str]:
        """No product names these places, so equal checkouts share their builds."""
        root, wrappers = self.checkout.root, []
        if downloads.CLANG_HEADERS in downloads.for_compiler(self.tools):
            own = downloads.CLANG_HEADERS.found()
            wrappers = [f"-isystem{own}/cuda_wrappers", f"-isystem{own}"]
            wrappers.append(f"-ffile-prefix-map={own}=rocm/lib/clang/include")
        return [
            *wrappers,
            *(f"-I{root}/include", f"-I{self.checkout.example}", f"-ffile-prefix-map={root}=ck"),
            *(f"--rocm-path={self._hip}", f"-isystem{self._hip}/include"),
            f"-ffile-prefix-map={self._hip}/include/hip=rocm/include/hip",
        ]

    def _libraries(self) -> list[str]:
        if rocm_of(self.tools):
            return []
        files = [self._hip / "lib/ocml.bc", self._hip / "lib/ockl.bc", self._controls()]
        link = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang")
        return ["-nogpulib", *(word for file in files for word in (*link, str(file)))]

    def _controls(self) -> Path:
        """The constants that the device libraries read, at the values of clang's defaults."""
        number = self.target.name.removeprefix("gfx")
        major, minor, step = int(number[:-2]), int(number[-2]), int(number[-1], 16)
        values = {
            "ISA_version": ("i32", 1000 * major + 100 * minor + step),
            "ABI_version": ("i32", 600),
            "wavefrontsize64": ("i8", int(self.target.wave_size == 64)),
            "correctly_rounded_sqrt32": ("i8", 1),
            "unsafe_math_opt": ("i8", 0),
            "finite_only_opt": ("i8", 0),
        }
        text = "".join(
            f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {kind} {value}\n"
            for name, (kind, value) in values.items()
        )

        def make(folder: Path) -> None:
            (folder / "controls.ll").write_text(text, encoding="utf-8")
            self._clang(
                "the device libraries' constants",
                *("--target=amdgcn-amd-amdhsa", "-nogpulib", "-w", "-c", "-emit-llvm"),
                *("-Xclang", "-disable-llvm-passes", folder / "controls.ll"),
                *("-o", folder / "controls.bc"),
            )

        return made(place("host", text, self.tools.identity), make) / "controls.bc"

    def _place(self, kind: str, digest: str, *inputs: object) -> Path:
        tree = digest or self.checkout.digest
        return place(kind, tree, self.target.name, self.tools.identity, self._hip.name, *inputs)

    def _clang(self, subject: str, *words: object) -> None:
        command = [*self.tools.host_clang, *map(str, words)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise _refusal(subject, done.stderr.decode(errors="replace"))


def read_build(folder: Path) -> Build:
    try:
        assembly = (folder / "kernel.s").read_text(encoding="utf-8")
        return Build((folder / "kernel.co").read_bytes(), assembly, "")
    except OSError as error:
        raise WorkbenchError(f"{folder} is damaged ({error.strerror}); delete it") from None


def _store(built: Build, folder: Path) -> None:
    shutil.rmtree(folder / "scratch")
    (folder / "kernel.co").write_bytes(built.code)
    (folder / "kernel.s").write_text(built.assembly, encoding="utf-8")


def _refusal(subject: str, diagnostics: str) -> CompileError:
    diagnostics = re.sub(r"/[^:\n]*\.partial/", "", diagnostics)  # That folder is gone.
    lines = [line[:400] for line in diagnostics.strip().splitlines()] or ["clang was killed"]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more lines"]
    return CompileError("\n".join([f"cannot build {subject}:", *lines]))


@functools.cache
def _knows(tools: Compiler, flag: tuple[str, ...]) -> bool:
    key = cache.key_of(tools.identity, flag)
    if (answer := cache.read("flags", key)) is None:
        command = [*tools.clang, *flag, "-w", "-x", "c++", "-S", "-o", "-", "-"]
        answer = not subprocess.run(command, input=b"", capture_output=True).returncode
        cache.write("flags", key, answer)
    return bool(answer)


def _stand_ins(objects: Sequence[Path], for_hip: bool) -> str:
    """Weak functions for what was not built. A dispatcher says so as CK's do, with -1."""
    names: set[str] = set()
    for path in objects:
        with path.open("rb") as file:
            table: Any = ELFFile(file).get_section_by_name(".symtab")
            names |= {one.name for one in table.iter_symbols() if one["st_shndx"] == "SHN_UNDEF"}
    lines = ["#include <cstdio>\n#include <cstdlib>"]
    for name in sorted(filter(re.compile(".*fmha_fwd" + "|_*hip" * for_hip).match, names)):
        stop = f'std::fputs("this build cannot call {name}\\n", stderr); std::exit(1);'
        body = "return -1;" if re.match(r"_Z\d+fmha_fwd(_[a-z]+)?\d", name) else stop
        lines.append(f'extern "C" [[gnu::weak]] float {name}() {{ {body} }}')
    return "\n".join(lines)
