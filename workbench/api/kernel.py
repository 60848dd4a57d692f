"""A kernel as the user holds it: compiled or loaded, then launched."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.backends.arguments import Values, pack_arguments
from workbench.backends.interface import Request
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import (
    default_target,
    matching_gpu,
    select_backend,
    suits_this_machine,
)
from workbench.backends.validation import (
    as_extent,
    check_fp8_flavour,
    check_limits,
    whole_number,
)
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject
from workbench.toolchain.compiler import TARGET_DIRECTIVE, build
from workbench.toolchain.containers import code_objects, is_binary
from workbench.toolchain.cubin import is_cubin, read_cubin
from workbench.toolchain.files import decode_text, normalize_text, read_bytes
from workbench.toolchain.names import choose_kernel
from workbench.toolchain.stages import Build, Source

if TYPE_CHECKING:
    import pandas as pd

    from workbench.api.launch import Launch
    from workbench.api.static.report import Report

HIP_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx")
FILE_NAME = re.compile(r"[^\n;{}#]+\.(hip|cu|cpp|cc|cxx|s|asm|amdgcn)", re.IGNORECASE)


class Kernel:
    """One kernel of a code object.

    `assembly` is the text that it was assembled from (None for a binary); `wb.compile` takes it
    back, edited or not. `log` holds the compiler's warnings.
    """

    def __init__(
        self, code: CodeObject, name: str | None = None, assembly: str | None = None, log: str = ""
    ) -> None:
        self.code = code
        self.info = code.kernel(name)
        self.name = self.info.name
        self.assembly = assembly
        self.log = log

    def __repr__(self) -> str:
        return f"Kernel({self.name}, {self.code.target.name})"

    @property
    def isa(self) -> "pd.DataFrame":
        """One row an instruction: pc, text, file and line."""
        from workbench.probes.places import place_table

        return place_table(self.code, self.code.instructions(self.info))

    def report(self, block: int | Sequence[int] | None = None, lds: int = 0) -> "Report":
        """What is known with no launch. Occupancy is for `block`, by default the largest."""
        from workbench.api.static.report import Report

        lanes = self.info.max_block if block is None else math.prod(as_extent("block", block))
        return Report(self.code, self.info, lanes, whole_number("lds", lds, 0))

    def launch(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Values = (),
        lds: int = 0,
        *,
        backend: str = "auto",
        check: bool | None = None,
        timing: bool | None = None,
        sample: int | Sequence[Sequence[int]] | None = None,
        schedule: str | int = "early",
        warmup: int = 0,
        repeat: int = 1,
    ) -> "Launch":
        """Runs `grid` workgroups of `block` lanes with `lds` bytes of dynamic LDS.

        Arrays in `args` are updated in place, as by one run: `warmup` and `repeat` only shape the
        times that a GPU measures.
        """
        from workbench.api.launch import Launch

        options = LaunchOptions(backend, check, timing, sample, schedule, warmup, repeat)
        request = self.request(grid, block, args, lds, options)
        return Launch(request, select_backend(request).launch(request))

    def request(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Values,
        lds: int,
        options: LaunchOptions,
    ) -> Request:
        """Refuses what no GPU would accept."""
        from workbench.probes.stamps import with_stamp_log

        grid, block = as_extent("grid", grid), as_extent("block", block)
        lds = whole_number("lds", lds, 0)
        args = with_stamp_log(self.code, self.info, args, block)
        arguments = pack_arguments(self.info, args, grid, block, lds)
        request = Request(self.code, self.info, grid, block, lds, arguments, options)
        check_limits(request)
        check_fp8_flavour(request)
        return request

    def dump_lds(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Values = (),
        lds: int = 0,
        *,
        at: str,
        workgroup: int | Sequence[int] = 0,
        iteration: int = 0,
        backend: str = "auto",
    ) -> "pd.DataFrame":
        """Launches a kernel built with WB_DUMP_LDS, and gives the LDS that it copies at `at`."""
        from workbench.probes.dumps import DumpLog, check_can_dump

        check_can_dump(self.code, self.info)
        grid, block = as_extent("grid", grid), as_extent("block", block)
        size = self.info.lds_bytes + whole_number("lds", lds, 0)
        log = DumpLog(at, workgroup, iteration, grid, block, min(size, self.code.target.lds_bytes))
        args = log.after(args)
        launch = self.launch(grid, block, args, lds, backend=backend, check=False, timing=False)
        table = log.table(self.code.target)
        table.attrs["origin"] = launch.execution.origin
        return table


def compile(
    source: str | os.PathLike[str],
    target: str | None = None,
    name: str | None = None,
    defines: Mapping[str, object] | None = None,
    *,
    include: Sequence[str | os.PathLike[str]] = (),
    flags: Sequence[str] = (),
    compiler: str | os.PathLike[str] | None = None,
    pad_hazards: bool | None = None,
) -> Kernel:
    """Compiles HIP or assembly (for sm_90, CUDA C++), given as text or as a Path.

    `target` defaults to the one that assembly names, or the AMD GPU's, or gfx950. Hazards that the
    compiler leaves are padded and reported; with `pad_hazards=True` they are only padded, and with
    False, or another `compiler`, only reported.
    """
    if isinstance(source, str) and FILE_NAME.fullmatch(source):
        source = Path(source)
    if isinstance(source, str):
        text = Source(normalize_text(source))
    elif isinstance(source, os.PathLike):
        text = Source(decode_text(read_bytes(source)), Path(source).expanduser().resolve())
    else:
        raise WorkbenchError(f"source must be text or a Path, not {type(source).__name__}")
    code, built = _built(
        text, target, pad_hazards, defines=defines, include=include, flags=flags, compiler=compiler
    )
    return Kernel(code, name, built.assembly, built.log)


def load(
    source: str | os.PathLike[str] | bytes, name: str | None = None, target: str | None = None
) -> Kernel:
    """Loads a code object, an object file, an offload bundle, a HIP program or library, or source.

    `name` and `target` are needed only where the file holds several.
    """
    return only_kernel(load_all(source, target), name)


def only_kernel(kernels: list[Kernel], name: str | None = None) -> Kernel:
    if len({kernel.code.target for kernel in kernels}) > 1:
        kernels = [one for one in kernels if matching_gpu(one.code.target.name)] or kernels
    if len({kernel.code.target for kernel in kernels}) > 1:
        targets = ", ".join(sorted({kernel.code.target.name for kernel in kernels}))
        raise WorkbenchError(f"the file has code for several targets; name one of: {targets}")
    chosen = choose_kernel(name, list(dict.fromkeys(kernel.name for kernel in kernels)))
    return next(kernel for kernel in kernels if kernel.name == chosen)


def _built(
    source: Source, target: str | None, pad_hazards: bool | None = None, **options: Any
) -> tuple[CodeObject, Build]:
    if not isinstance(pad_hazards, bool | None):
        raise WorkbenchError(f"pad_hazards must be None, True or False, not {pad_hazards!r}")
    if target is None and not (source.is_assembly and TARGET_DIRECTIVE.search(source.text)):
        target = default_target()
    built = build(source, target, **options)
    if is_cubin(built.code):
        return read_cubin(built.code), built
    pads = options.get("compiler") is None if pad_hazards is None else pad_hazards
    if source.is_assembly or not pads:
        return CodeObject(built.code), built

    from workbench.api.padding import padded

    return padded(built, report=pad_hazards is None)


def build_kernels(source: Source, target: str | None, **options: Any) -> list[Kernel]:
    """`options` are those of `compile`."""
    code, built = _built(source, target, **options)
    return [Kernel(code, name, built.assembly, built.log) for name in code.kernels]


def load_all(
    source: str | os.PathLike[str] | bytes, target: str | None = None, **options: Any
) -> list[Kernel]:
    """Every kernel in anything that `load` reads. `options` are those of `compile`, for source."""
    if isinstance(source, (bytes, bytearray, memoryview)):
        data, path = bytes(source), None
    else:
        data, path = read_bytes(source), Path(source).expanduser().resolve()
    if not is_binary(data):
        text = Source(decode_text(data), path)
        if text.is_assembly or (path and path.suffix.lower() in HIP_SUFFIXES):
            return build_kernels(text, target, **options)
    codes = [read_cubin(data)] if is_cubin(data) else code_objects(data, target)
    # A bundle may hold each kernel twice, for xnack+ and xnack-, and the first is the one taken.
    codes.sort(key=lambda code: not suits_this_machine(code))
    return [Kernel(code, name) for code in codes for name in code.kernels]
