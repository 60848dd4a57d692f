"""An NVIDIA cubin, behind the interface of a code object.

NVIDIA does not document the .nv.info records. The numbers here are those that `cuobjdump -elf`
prints beside their names.
"""

import functools
import hashlib
import io
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import find_target
from workbench.toolchain.code_object import (
    ELF_MAGIC,
    Argument,
    CodeObject,
    Instruction,
    KernelInfo,
    reading,
)
from workbench.toolchain.discovery import shipped_folder
from workbench.toolchain.line_table import SourceLine
from workbench.toolchain.nvrtc import INSTALL, UNNAMED

EM_CUDA = 190
MAX_THREADS, MIN_STACK_SIZE, KPARAM_INFO, REGCOUNT = 0x05, 0x12, 0x17, 0x2F
SIZED_FORMAT = 4
ENTRY_FLAG = 0x10
INSTRUCTION_BYTES = 16
# The system keeps the first KiB of a workgroup's shared memory, and the section includes it.
RESERVED_SHARED_BYTES = 1024
UNTYPED = "untyped"  # A cubin does not say which arguments are pointers.
KEPT_STRING = re.compile(rb"(wb\.(?:probe|stamps):[ -~]+:)\0")
LISTED_LINE = re.compile(r'//## File "(.*?)", line (\d+)')
LISTED_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;")
WRAPPER = re.compile(r"kernels/(arch/|tile/|attention/|\w+\.hpp)")


def is_cubin(data: bytes) -> bool:
    return data.startswith(ELF_MAGIC) and data[18:20] == EM_CUDA.to_bytes(2, "little")


@functools.lru_cache(maxsize=32)
def read_cubin(data: bytes) -> "Cubin":
    """Kept, since reading one takes longer than most launches."""
    return Cubin(data)


class Cubin(CodeObject):
    """A pc is an offset in the file. `vgprs` are a lane's registers, `scratch_bytes` its stack."""

    def __init__(self, data: bytes) -> None:
        self.data = bytes(data)
        self.sha256 = hashlib.sha256(self.data).hexdigest()
        self._instructions = {}
        self._lines: dict[int, SourceLine | None] = {}
        with reading("sections"):
            elf: Any = ELFFile(io.BytesIO(self.data))
            shift = 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0
            self.target = find_target(f"sm_{elf['e_flags'] >> shift & 0xFF}")
            self.kernels = {info.name: info for info in self._read_kernels(elf)}
        # ptxas keeps no labels. A build that stamps the clock holds their names as strings.
        self.symbols = {
            f"{name.decode()}{info.entry}": info.entry
            for name in KEPT_STRING.findall(self.data)
            for info in self.kernels.values()
        }

    def image(self, base: int) -> bytes:
        raise Unsupported(f"the emulator does not run {self.target.name} code")

    def instructions(self, kernel: KernelInfo) -> list[Instruction]:
        """The SASS, as nvdisasm prints it."""
        if kernel.name not in self._instructions:
            self._disassemble()
        return self._instructions[kernel.name]

    def source_line(self, pc: int) -> SourceLine | None:
        if not self._instructions:
            self._disassemble()
        return self._lines.get(pc)

    def source_text(self, place: SourceLine) -> str | None:
        return None  # A cubin embeds no sources.

    def _read_kernels(self, elf: Any) -> Iterator[KernelInfo]:
        shared = _records(elf.get_section_by_name(".nv.info"))
        registers, stacks = (
            dict(struct.unpack("<II", record) for record in shared[attribute])
            for attribute in (REGCOUNT, MIN_STACK_SIZE)
        )
        table = elf.get_section_by_name(".symtab")
        for index, symbol in enumerate(table.iter_symbols()):
            st_other = self.data[table["sh_offset"] + index * table["sh_entsize"] + 5]
            if symbol["st_info"].type != "STT_FUNC" or not st_other & ENTRY_FLAG:
                continue
            text = elf.get_section(symbol["st_shndx"])
            own = _records(elf.get_section_by_name(f".nv.info.{symbol.name}"))
            lds = elf.get_section_by_name(f".nv.shared.{symbol.name}")
            fields = sorted(struct.unpack("<4xHHI", record) for record in own[KPARAM_INFO])
            arguments = tuple(Argument("", at, word >> 18, UNTYPED) for _, at, word in fields)
            bounds = [struct.unpack("<3I", record) for record in own[MAX_THREADS]]
            yield KernelInfo(
                name=symbol.name,
                entry=text["sh_offset"],
                end=text["sh_offset"] + text["sh_size"],
                descriptor=b"",
                descriptor_address=0,
                arguments=arguments,
                kernarg_bytes=max((a.offset + a.size for a in arguments), default=0),
                lds_bytes=max(lds["sh_size"] - RESERVED_SHARED_BYTES, 0) if lds else 0,
                scratch_bytes=stacks.get(index, 0),
                vgprs=registers[index],
                allocated_vgprs=registers[index],
                agprs=0,
                sgprs=0,
                vgpr_spills=0,
                sgpr_spills=0,
                wave_size=self.target.wave_size,
                max_block=next((x * y * z for x, y, z in bounds), self.target.max_block),
            )

    def _disassemble(self) -> None:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(self.data)
            file.flush()
            command = [_nvdisasm(), "--print-code", "--print-line-info-inline", file.name]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise WorkbenchError(f"nvdisasm failed: {done.stderr.strip()}")
        parts = re.split(r"^\.text\.(\S+):$", done.stdout, flags=re.MULTILINE)
        for name, listing in zip(parts[1::2], parts[2::2], strict=True):
            if name in self.kernels:
                self._instructions[name] = list(self._read_listing(self.kernels[name], listing))

    def _read_listing(self, kernel: KernelInfo, listing: str) -> Iterator[Instruction]:
        """Frames are listed before the first instruction that they cover, the innermost first."""
        frames: list[SourceLine] = []
        place = None
        for line in listing.splitlines():
            if frame := LISTED_LINE.search(line):
                file = frame[1].replace(str(shipped_folder("kernels")), "kernels")
                file = UNNAMED if Path(file).name == UNNAMED else file  # NVRTC adds a folder.
                frames.append(SourceLine(file, int(frame[2])))
            elif found := LISTED_INSTRUCTION.match(line):
                if frames:
                    place = next((f for f in frames if not WRAPPER.match(f.file)), frames[-1])
                    frames = []
                pc = kernel.entry + int(found[1], 16)
                self._lines[pc] = place
                yield Instruction(pc, INSTRUCTION_BYTES, found[2])


def _records(section: Any) -> dict[int, list[bytes]]:
    """The payloads of each attribute that has one."""
    data, at = section.data() if section else b"", 0
    found = defaultdict(list)
    while at < len(data):
        form, attribute, size = struct.unpack_from("<BBH", data, at)
        at += 4
        if form == SIZED_FORMAT:
            found[attribute].append(data[at : at + size])
            at += size
    return found


def _nvdisasm() -> str:
    wheels = (tool for root in sys.path for tool in Path(root).glob("nvidia/cu*/bin/nvdisasm"))
    if tool := next(wheels, None) or shutil.which("nvdisasm"):
        return str(tool)
    raise Unsupported(f"reading SASS needs nvdisasm: {INSTALL}")
