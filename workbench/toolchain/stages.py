"""The three stages of a build: compile, assemble, link."""

import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from workbench.support.errors import CompileError, WorkbenchError
from workbench.toolchain.discovery import Compiler, shipped_folder
from workbench.toolchain.prelude import clashes, first_headers, headers_wanted, runtime_flags

HIP_FLAGS = (
    *("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output"),
    *("-O3", "-std=c++20", "-fuse-cuid=none"),
)
# Unlike -g, these leave the instructions as they are.
LINE_FLAGS = ("-gline-tables-only", "-gdwarf-5", "-gembed-source")
ASSEMBLY_DIRECTIVE = re.compile(r"^[ \t]*\.(amdgcn_target|amdhsa_kernel)\s", re.MULTILINE)
PREPROCESSOR_LINE = re.compile(
    r'^[ \t]*#[ \t]*(include[ \t]*["<]|define[ \t]+\w|endif\b)', re.MULTILINE
)
DEBUG_DIRECTIVE = re.compile(r"^[ \t]*\.(loc\s|section\s+\.debug_)", re.MULTILINE)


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


def files_in(dependencies: Path) -> list[Path]:
    """Those that a rule for make, as clang writes it, depends on."""
    rule = os.fsdecode(dependencies.read_bytes()).partition(":")[2].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", rule)
    return [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")).absolute() for word in words]


class Stages:
    """One build in a scratch folder, whose name appears in nothing that comes out."""

    def __init__(self, tools: Compiler, scratch: Path) -> None:
        self.tools = tools
        self.scratch = scratch
        self.unlinked = scratch / "kernel.o"
        self.log = ""
        self._dependencies = scratch / "headers.d"
        self._prefix = f"{scratch}/"

    def build(self, source: Source, processor: str, options: list[str]) -> Build:
        # The copy's path ends with the source's name, so dropping the prefix gives that name back.
        self._prefix = f"{self.scratch}/source" + ("" if source.path else "/")
        copy = Path(self._prefix + source.name)
        copy.parent.mkdir(parents=True)
        copy.write_text(source.text, encoding="utf-8", errors="replace")
        naming = ["-fdebug-compilation-dir=.", f"-ffile-prefix-map={self._prefix}="]
        if source.is_assembly:
            own_lines = [] if DEBUG_DIRECTIVE.search(source.text) else ["-g"]
            listing = copy
            if PREPROCESSOR_LINE.search(source.text):
                options = [*options, "-x", "assembler-with-cpp"]
            else:
                options = [re.sub("^-D", "-Wa,-defsym,", option) for option in options]
            self._assemble(listing, processor, [*own_lines, *naming, *options])
        else:
            listing = self._compile(copy, processor, [*naming, *options])
            self._assemble(listing, processor, ["-Wa,--no-warn"])
        return Build(self.link(), listing.read_text("utf-8", "replace"), self.log)

    def link(self) -> bytes:
        linked = self.scratch / "kernel.co"
        self._run(*self.tools.linker, "-shared", "--no-undefined", self.unlinked, "-o", linked)
        return linked.read_bytes()

    def headers(self) -> list[Path]:
        """Every file that the compiler read, apart from the source."""
        if not self._dependencies.exists():
            return []
        return [one for one in files_in(self._dependencies) if not one.is_relative_to(self.scratch)]

    def _compile(self, source: Path, processor: str, options: list[str]) -> Path:
        listing = self.scratch / "compiled.s"
        # The driver ignores -MD when it compiles for the device alone.
        record = ("-dependency-file", str(self._dependencies), "-MT", "kernel", "-sys-header-deps")
        command = [
            *(*self.tools.clang, *HIP_FLAGS, *LINE_FLAGS, f"--offload-arch={processor}"),
            *(word for flag in record for word in ("-Xclang", flag)),
            *(f"-ffile-prefix-map={shipped_folder('kernels')}=kernels", *options),
        ]
        prelude = first_headers(source.read_text("utf-8"))
        earlier: CompileError | None = None
        while True:
            try:
                runtime = runtime_flags(options, sorted(prelude))
                self._run(*command, *runtime, "-S", source, "-o", listing)
                return listing
            except CompileError as error:
                if earlier and clashes(str(error)):
                    raise earlier from None
                earlier, wanted = error, headers_wanted(str(error), prelude)
                if not wanted:
                    raise
                prelude |= wanted

    def _assemble(self, listing: Path, processor: str, options: list[str]) -> None:
        self._run(
            *(*self.tools.clang, "--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-nogpulib"),
            *("-Qunused-arguments", "-x", "assembler", *options, "-c", listing),
            *("-o", self.unlinked),
        )

    def _run(self, *words: object) -> None:
        command = list(map(str, words))
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        diagnostics = done.stderr.decode(errors="replace")
        diagnostics = diagnostics.replace(self._prefix, "").replace(f"{self.scratch}/", "")
        if done.returncode < 0:
            cause = signal.strsignal(-done.returncode)
            raise WorkbenchError(f"{command[0]} was stopped by a signal: {cause}\n{diagnostics}")
        if done.returncode:
            raise CompileError(diagnostics.strip() or f"{command[0]} failed and gave no reason")
        self.log += diagnostics
