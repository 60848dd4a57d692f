"""LLVM's AMDGPU disassembler, through its C interface."""

import ctypes
import functools
import os
import re
import threading
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

from workbench.errors import Unsupported, WorkbenchError
from workbench.toolchain.discovery import INSTALL_ADVICE, OLDEST_LLVM, libllvm_candidates

WORD = 4
LONGEST_INSTRUCTION = 20
COMMENT = re.compile(r"\s*/\*.*?\*/|\s*(;|//).*", re.DOTALL)


class Disassembler:
    def __init__(self, path: Path) -> None:
        # RTLD_GLOBAL would clash with the LLVM inside Triton and abort the process.
        llvm = ctypes.CDLL(str(path), mode=os.RTLD_LOCAL)
        for part in ("TargetInfo", "TargetMC", "Disassembler"):
            getattr(llvm, f"LLVMInitializeAMDGPU{part}")()
        version = [c_uint() for _ in range(3)]
        llvm.LLVMGetVersion(*map(ctypes.byref, version))
        self.path = path
        self.version = tuple(part.value for part in version)
        self._create = llvm.LLVMCreateDisasmCPU
        self._create.argtypes = [c_char_p, c_char_p, c_void_p, c_int, c_void_p, c_void_p]
        self._create.restype = c_void_p
        self._decode = llvm.LLVMDisasmInstruction
        self._decode.argtypes = [c_void_p, c_char_p, c_uint64, c_uint64, c_char_p, c_size_t]
        self._decode.restype = c_size_t
        self._contexts: dict[str, int] = {}
        self._text = ctypes.create_string_buffer(512)
        self._lock = threading.Lock()

    def disassemble(self, processor: str, code: bytes, start: int) -> list[tuple[int, int, str]]:
        """The (address, size, text) of each instruction in `code`, which lies at `start`."""
        with self._lock:
            return list(self._walk(self._context(processor), code, start))

    def _context(self, processor: str) -> int:
        if processor not in self._contexts:
            context = self._create(b"amdgcn-amd-amdhsa", processor.encode(), None, 0, None, None)
            if not context:
                raise Unsupported(f"{self.path} cannot disassemble {processor}")
            self._contexts[processor] = context
        return self._contexts[processor]

    def _walk(self, context: int, code: bytes, start: int) -> Iterator[tuple[int, int, str]]:
        offset = 0
        while offset + WORD <= len(code):
            window = code[offset : offset + LONGEST_INSTRUCTION]
            size, text = self._one(context, window)
            if not size:
                size, text = self._tensor_instruction(context, window)
            if not size:
                size, text = WORD, f".long {int.from_bytes(window[:WORD], 'little'):#010x}"
            yield start + offset, size, text
            offset += size

    def _one(self, context: int, window: bytes) -> tuple[int, str]:
        size = self._decode(context, window, len(window), 0, self._text, len(self._text))
        if not size:
            return 0, ""
        return size, COMMENT.sub("", self._text.value.decode(errors="replace")).strip()

    def _tensor_instruction(self, context: int, window: bytes) -> tuple[int, str]:
        """LLVM versions disagree on what an unused byte of the tensor instructions must hold."""
        for unused in (b"\x00", b"\x7c"):
            size, text = self._one(context, window[:7] + unused + window[8:])
            if size <= len(window) and text.startswith("tensor_"):
                return size, text
        return 0, ""


@functools.cache
def find_disassembler() -> Disassembler:
    passed_over = []
    for path in libllvm_candidates():
        try:
            disassembler = Disassembler(path)
        except (OSError, AttributeError) as error:
            passed_over.append(str(error))
            continue
        if disassembler.version[0] >= OLDEST_LLVM:
            return disassembler
        passed_over.append(f"{path} is LLVM {disassembler.version[0]}")
    seen = f" ({'; '.join(passed_over)})" if passed_over else ""
    raise WorkbenchError(
        f"found no libLLVM {OLDEST_LLVM} or newer with the AMDGPU disassembler{seen}. "
        f"Run {INSTALL_ADVICE}, or set WORKBENCH_LIBLLVM"
    )
