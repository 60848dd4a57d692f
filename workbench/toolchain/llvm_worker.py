"""LLVM's AMDGPU disassembler, as a program that answers one line of JSON with another.

LLVM crashes on some illegal encodings, so it is kept out of the user's process. This file runs
with the standard library alone.
"""

import ctypes
import json
import re
import sys
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

WORD = 4
LONGEST_INSTRUCTION = 20
# Comments, and the mark that only some versions put around a 64-bit literal.
NOISE = re.compile(r"\s*/\*.*?\*/|\s*(?:;|//).*|lit64\((\w+)\)", re.DOTALL)
# LLVM 22 has no name for a register that Triton sets in every gfx1250 kernel.
UNNAMED = {"gfx12": ("hwreg(26,", "hwreg(HW_REG_WAVE_SCHED_MODE,")}
VOP3, VOP3P, VIMAGE = 0x35, 0xCC, 0xD0  # gfx12 encodings
CONSTANT_ZERO = 0x80
SCALE_PREFIXES = (b"\x35\xcc", b"\x3a\xcc")  # the first halves of v_wmma_scale and v_wmma_scale16


class Llvm:
    def __init__(self, path: str) -> None:
        llvm = ctypes.CDLL(path)
        for part in ("TargetInfo", "TargetMC", "Disassembler"):
            getattr(llvm, f"LLVMInitializeAMDGPU{part}")()
        version = [c_uint() for _ in range(3)]
        llvm.LLVMGetVersion(*map(ctypes.byref, version))
        self.version = [part.value for part in version]
        self._create = llvm.LLVMCreateDisasmCPUFeatures
        self._create.argtypes = [*[c_char_p] * 3, c_void_p, c_int, c_void_p, c_void_p]
        self._create.restype = c_void_p
        self._decode = llvm.LLVMDisasmInstruction
        self._decode.argtypes = [c_void_p, c_char_p, c_uint64, c_uint64, c_char_p, c_size_t]
        self._decode.restype = c_size_t
        self._contexts: dict[str, int] = {}

    def disassemble(
        self, processor: str, features: str, encoding: str, code: bytes
    ) -> Iterator[tuple[int, int, str]]:
        if processor not in self._contexts:
            names = (b"amdgcn-amd-amdhsa", processor.encode(), features.encode())
            self._contexts[processor] = self._create(*names, None, 0, None, None)
        context, printed = self._contexts[processor], ctypes.create_string_buffer(512)
        offset = 0
        while offset + WORD <= len(code):
            # Padded, because LLVM crashes on an instruction whose literal is cut off.
            window = code[offset : offset + LONGEST_INSTRUCTION].ljust(LONGEST_INSTRUCTION, b"\0")
            for spelling in spellings(encoding, window):
                size = self._decode(context, spelling, len(window), 0, printed, len(printed))
                if 0 < size <= len(code) - offset:
                    text = NOISE.sub(r"\1", printed.value.decode(errors="replace")).strip()
                    text = text.replace(*UNNAMED.get(encoding, ("", "")))
                    break
            else:
                size, text = WORD, f".long {int.from_bytes(window[:WORD], 'little'):#010x}"
            yield offset, size, text
            offset += size


def spellings(encoding: str, window: bytes) -> Iterator[bytes]:
    """The bytes, and then the same with unused fields as another version of LLVM fills them."""
    yield window
    if encoding != "gfx12":
        return
    bits = int.from_bytes(window[:8], "little")
    if window[3] == VIMAGE:  # the tensor instructions have no use for their fifth address
        for unused in (b"\x00", b"\x7c"):
            yield window[:7] + unused + window[8:]
    elif window[2:4] in SCALE_PREFIXES:  # LLVM 22.1 fills the absent third source with v0
        yield (bits & ~(0x1FF << 50)).to_bytes(8, "little") + window[8:]
    elif window[3] == VOP3P or window[3] >> 2 == VOP3:
        for source in (50, 41, 32):  # LLVM 23 fills absent sources with the constant 0
            if bits >> source & 0x1FF != CONSTANT_ZERO:
                return
            bits &= ~(0x1FF << source)
            yield bits.to_bytes(8, "little") + window[8:]


def serve(path: str) -> None:
    try:
        llvm = Llvm(path)
    except (OSError, AttributeError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
        return
    print(json.dumps({"version": llvm.version}), flush=True)
    for request in sys.stdin:
        processor, features, encoding, code = json.loads(request)
        found = llvm.disassemble(processor, features, encoding, bytes.fromhex(code))
        print(json.dumps(list(found)), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
