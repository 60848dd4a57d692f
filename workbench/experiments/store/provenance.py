"""What a result depends on, besides the question that it answers."""

import hashlib
import importlib
import io
import os
import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile

from workbench.api.kernel import Kernel
from workbench.api.triton_kernel import TritonKernel
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import is_emulated, matching_gpu
from workbench.toolchain import nvrtc
from workbench.toolchain.cache import key_of
from workbench.toolchain.discovery import PACKAGE, shipped_folder

_CANNOT_CHANGE_A_RESULT = {"cli", "views", "studies", "notebooks", "kernels", "__pycache__"}


_SIGNATURES = {
    ".comment": r"(?:^|\0)(?!Linker: )([^\0]+)",
    ".note.nv.tkinfo": r"Cuda compilation tools[^\0]*",
    ".debug_str": r"(?:^|\0)(triton)\0",
}


def _digest(root: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, files)):
        digest.update(f"{path.relative_to(root)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def _workbench_hash() -> str:
    """The emulator, the checker, the model and the reference all shape a result."""
    files = (path for pattern in ("*.py", "*.so", "*.toml") for path in PACKAGE.rglob(pattern))
    return _digest(
        PACKAGE,
        (f for f in files if _CANNOT_CHANGE_A_RESULT.isdisjoint(f.relative_to(PACKAGE).parts)),
    )


# Taken on import, so that it describes the code that this process runs even after an edit.
_WORKBENCH_HASH = _workbench_hash()


def compiler_of(kernel: Kernel) -> str:
    """What built this kernel, which need not be the compiler that is found here."""
    if isinstance(kernel, TritonKernel):
        return f"Triton {importlib.import_module('triton').__version__}"
    if kernel.code.target.compiler == "nvrtc" and kernel.assembly:
        return nvrtc.version()
    return next(_signatures(kernel.code.data), "unknown")


def _signatures(code: bytes) -> Iterator[str]:
    """What compilers leave: clang a comment, ptxas a note, and Triton only debug information."""
    elf = ELFFile(io.BytesIO(code))
    for name, signature in _SIGNATURES.items():
        if section := elf.get_section_by_name(name):
            yield from re.findall(signature, section.data().decode(errors="replace"))


def provenance(
    kernel: Kernel, helpers: Iterable[Kernel], source: str, options: LaunchOptions
) -> dict[str, str]:
    """A saved result is current exactly when its fingerprint equals this one."""
    target = kernel.code.target.name
    place: object = "emulator"
    if not is_emulated(target, options):
        visible = sorted(item for item in os.environ.items() if item[0].endswith("VISIBLE_DEVICES"))
        place = (platform.node(), visible, matching_gpu(target))
    headers = shipped_folder("kernels")
    headers_hash = _digest(headers, headers.rglob("*"))
    facts = {
        "compiler": compiler_of(kernel),
        "source_hash": key_of(source, headers_hash),
        "code_hash": kernel.code.sha256,
        "workbench_hash": key_of(_WORKBENCH_HASH, headers_hash),
    }
    others = [helper.code.sha256 for helper in helpers]
    fingerprint = key_of(facts, others, np.__version__, place, options.sample)
    return facts | {"fingerprint": fingerprint}
