"""An AMDGPU code object: its kernels, instructions, source lines and probe points.

The format is described in LLVM's "User Guide for AMDGPU Backend", under "ELF Code Object".
"""

import bisect
import contextlib
import hashlib
import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgpack
from elftools.elf.elffile import ELFFile

from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import TARGETS, Occupancy, Target, find_target, occupancy
from workbench.toolchain.disassembler import find_disassembler
from workbench.toolchain.line_table import LineTable, SourceLine, read_line_table
from workbench.toolchain.names import choose_kernel

ELF_MAGIC = b"\x7fELF"
MACHINES = {target.isa.machine: name for name, target in TARGETS.items() if target.is_emulated}
NT_AMDGPU_METADATA = 32
R_AMDGPU_NONE, R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 = 0, 3, 13
DESCRIPTOR_BYTES = 64
LARGEST_IMAGE = 1 << 30
LARGEST_KERNARG = 1 << 20
PROBE_SYMBOL = re.compile(r"wb\.probe:([^:]+):(.*):[^:]*")
PRINTF_FORMAT = re.compile(r"0:0:([0-9a-fA-F]{1,16}),(.*)", re.DOTALL)
LEAVES_FUNCTION = re.compile(r"s_(swap_?pc|set_?pc|add_pc|call)_")
REGION_SYMBOL = re.compile(r"wb\.region:([^:]+):(0x[0-9a-fA-F]+|\d+):(0x[0-9a-fA-F]+|\d+):[^:]*")


class Instruction(NamedTuple):
    pc: int
    size: int
    text: str


class Argument(NamedTuple):
    name: str
    offset: int
    size: int
    kind: str


class ProbePoint(NamedTuple):
    name: str
    pc: int
    registers: str


class LdsRegion(NamedTuple):
    name: str
    offset: int
    size: int


@dataclass(frozen=True)
class KernelInfo:
    """`vgprs` is the metadata's count, which includes the `agprs` where both share one file.

    The hardware sets aside `allocated_vgprs`, which a compiler raises in order to cap occupancy.
    """

    name: str
    entry: int
    end: int
    descriptor: bytes
    descriptor_address: int
    arguments: tuple[Argument, ...]
    kernarg_bytes: int
    lds_bytes: int
    scratch_bytes: int
    vgprs: int
    allocated_vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    wave_size: int
    max_block: int
    required_block: tuple[int, ...] | None = None
    cluster_workgroups: int = 1


class _Symbol(NamedTuple):
    name: str
    address: int
    size: int
    is_function: bool


@contextlib.contextmanager
def reading(part: str) -> Iterator[None]:
    """pyelftools and msgpack answer bad bytes with exceptions of every kind."""
    try:
        yield
    except WorkbenchError:
        raise
    except Exception as error:
        raise corrupt(f"cannot read its {part} ({type(error).__name__}: {error})") from error


def corrupt(reason: str) -> WorkbenchError:
    return WorkbenchError(f"the code object is cut or corrupt: {reason}")


class CodeObject:
    # The pcs of the no-ops that stand in for padding which the compiler left out.
    added_no_ops: frozenset[int] = frozenset()

    def __init__(self, data: bytes) -> None:
        self.data = bytes(data)
        self.sha256 = hashlib.sha256(self.data).hexdigest()
        if not self.data.startswith(ELF_MAGIC):
            raise WorkbenchError("not a code object: it does not start with an ELF header")
        with reading("ELF header"):
            elf: Any = ELFFile(io.BytesIO(self.data))
            self._check_header(elf)
        with reading("segments"):
            self._image, self._code_ranges = self._load_segments(elf)
        with reading("symbols"):
            symbols = _read_symbols(elf)
            self._relocations = self._read_relocations(elf)
        self.symbols: dict[str, int] = {symbol.name: symbol.address for symbol in symbols}
        self.symbol_sizes = {symbol.name: symbol.size for symbol in symbols}
        functions = sorted(
            (symbol.address, symbol.size) for symbol in symbols if symbol.is_function
        )
        self._function_sizes = dict(functions)
        self._function_starts = list(self._function_sizes)
        with reading("metadata"):
            metadata = _read_metadata(elf)
            self.target: Target = _target(elf["e_flags"], metadata)
            self.printf_formats = _printf_formats(metadata)
            kernels = map(self._kernel_info, metadata["amdhsa.kernels"])
            self.kernels: dict[str, KernelInfo] = {info.name: info for info in kernels}
        self._instructions: dict[str, list[Instruction]] = {}

    def __repr__(self) -> str:
        return f"CodeObject({self.target.name}, kernels={list(self.kernels)})"

    def kernel(self, name: str | None = None) -> KernelInfo:
        """By its symbol or, for a C++ function, its name in the source."""
        return self.kernels[choose_kernel(name, self.kernels)]

    def occupancy(self, kernel: KernelInfo, lanes: int, dynamic_lds: int) -> Occupancy:
        lds_bytes, used = kernel.lds_bytes + dynamic_lds, min(kernel.vgprs, kernel.allocated_vgprs)
        by_use, by_allocation = (
            occupancy(self.target, lanes, vgprs, lds_bytes, kernel.sgprs)
            for vgprs in (used, kernel.allocated_vgprs)
        )
        # LLVM also rounds the allocation up to whatever LDS allows, which then limits nothing.
        if by_allocation.workgroups == by_use.workgroups:
            return by_use
        return by_allocation._replace(limiter="allocated vgprs")

    def image(self, base: int) -> bytes:
        """The loadable segments from address 0, relocated as if that address were `base`."""
        image = bytearray(self._image)
        for place, address in self._relocations:
            struct.pack_into("<Q", image, place, (base + address) % 2**64)
        return bytes(image)

    def instructions(self, kernel: KernelInfo) -> list[Instruction]:
        """By pc. A kernel that may call or jump out comes with every function that is no kernel."""
        if kernel.name not in self._instructions:
            found = self._disassemble_span(kernel.entry, kernel.end)
            has_no_size = not self._function_sizes.get(kernel.entry)
            if has_no_size or any(LEAVES_FUNCTION.match(one.text) for one in found):
                found = sorted(found + self._other_functions)
            self._instructions[kernel.name] = found
        return self._instructions[kernel.name]

    def source_line(self, pc: int) -> SourceLine | None:
        """The innermost frame at `pc` that lies in a pipeline or in the user's own files."""
        return self._line_table.find(pc)

    def source_file(self, file: str) -> list[str]:
        """Its lines as they were compiled; none unless the code object embeds its sources."""
        text = self._line_table.embedded_sources.get(file)
        return text.removesuffix("\n").split("\n") if text else []

    def source_text(self, place: SourceLine) -> str | None:
        lines = self.source_file(place.file)
        return (lines[place.line - 1].strip() or None) if 0 < place.line <= len(lines) else None

    @cached_property
    def probe_points(self) -> list[ProbePoint]:
        found = ((PROBE_SYMBOL.fullmatch(name), pc) for name, pc in self.symbols.items())
        points = [ProbePoint(match[1], pc, match[2]) for match, pc in found if match]
        return sorted(points, key=lambda point: point.pc)

    @cached_property
    def lds_regions(self) -> list[LdsRegion]:
        def number(text: str) -> int:
            return int(text, 16 if text.startswith("0x") else 10)

        found = filter(None, map(REGION_SYMBOL.fullmatch, self.symbols))
        regions = {LdsRegion(match[1], number(match[2]), number(match[3])) for match in found}
        return sorted(regions, key=lambda region: (region.offset, region))

    @cached_property
    def _line_table(self) -> LineTable:
        with reading("line table"):
            return read_line_table(self.data)

    @cached_property
    def _other_functions(self) -> list[Instruction]:
        found, covered = [], 0
        kernel_ends = {kernel.entry: kernel.end for kernel in self.kernels.values()}
        for start in sorted({*self._function_starts, *kernel_ends}):
            if start >= covered and start not in kernel_ends:
                covered = self._end_of_function(start)
                found += self._disassemble_span(start, covered)
            covered = max(covered, kernel_ends.get(start, 0))
        return found

    def _disassemble_span(self, start: int, end: int) -> list[Instruction]:
        decoded = find_disassembler().disassemble(self.target.name, self._image[start:end], start)
        return list(map(Instruction._make, decoded))

    def _check_header(self, elf: Any) -> None:
        if elf["e_machine"] != "EM_AMDGPU":
            raise WorkbenchError(f"not an AMDGPU code object: its machine is {elf['e_machine']}")
        if elf["e_type"] != "ET_DYN":
            raise WorkbenchError("the code object is not linked; link it with `ld.lld -shared`")
        needed = elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]
        if needed > len(self.data):
            raise corrupt(f"it has {len(self.data)} bytes of {needed}")
        for section in elf.iter_sections():
            end = section["sh_offset"] + section["sh_size"]
            if section["sh_type"] != "SHT_NOBITS" and end > len(self.data):
                raise corrupt(f"the section {section.name!r} ends beyond the file")

    def _load_segments(self, elf: Any) -> tuple[bytes, list[range]]:
        segments = list(elf.iter_segments("PT_LOAD"))
        size = max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)
        if size > LARGEST_IMAGE:
            raise corrupt(f"its segments span {size} bytes, and the limit is {LARGEST_IMAGE}")
        image, code_ranges = bytearray(size), []
        for segment in segments:
            start, offset, length = segment["p_vaddr"], segment["p_offset"], segment["p_filesz"]
            if offset + length > len(self.data) or length > segment["p_memsz"]:
                raise corrupt("a segment ends beyond the file")
            image[start : start + length] = self.data[offset : offset + length]
            if segment["p_flags"] & 1:
                code_ranges.append(range(start, start + length))
        return bytes(image), code_ranges

    def _read_relocations(self, elf: Any) -> list[tuple[int, int]]:
        """Each place that holds a pointer, and the address in the image that it points to."""
        found = []
        for section in elf.iter_sections("SHT_RELA"):
            for entry in section.iter_relocations() if section["sh_flags"] & 2 else ():
                kind, address = entry["r_info_type"], entry["r_addend"]
                if kind == R_AMDGPU_NONE:
                    continue
                if kind == R_AMDGPU_ABS64:
                    symbol = elf.get_section(section["sh_link"]).get_symbol(entry["r_info_sym"])
                    if symbol["st_shndx"] == "SHN_UNDEF":
                        raise WorkbenchError(f"the code object needs {symbol.name!r} from outside")
                    address += symbol["st_value"]
                elif kind != R_AMDGPU_RELATIVE64:
                    raise Unsupported(f"the code object has a dynamic relocation of type {kind}")
                if entry["r_offset"] + 8 > len(self._image):
                    raise corrupt("a relocation lies outside its segments")
                found.append((entry["r_offset"], address))
        return found

    def _end_of_function(self, start: int) -> int:
        """Hand-written assembly often gives no size: such a function runs up to the next."""
        code = next((span for span in self._code_ranges if start in span), None)
        if code is None:
            raise corrupt(f"the function at {start:#x} lies outside the code")
        if size := self._function_sizes.get(start):
            return min(code.stop, start + size)
        following = bisect.bisect_right(self._function_starts, start)
        return min([code.stop, *self._function_starts[following : following + 1]])

    def _kernel_info(self, fields: dict[str, Any]) -> KernelInfo:
        address = self.symbols[fields[".symbol"]]
        descriptor = self._image[address : address + DESCRIPTOR_BYTES]
        # The hardware obeys the descriptor, so its sizes win over the metadata's.
        lds_bytes, scratch_bytes, entry_offset, rsrc1 = struct.unpack("<II8xq24xI12x", descriptor)
        arguments = tuple(
            Argument(
                str(argument.get(".name", "")),
                _count(argument, ".offset"),
                _count(argument, ".size"),
                str(argument[".value_kind"]),
            )
            for argument in fields.get(".args", ())
        )
        ends = [argument.offset + argument.size for argument in arguments]
        kernarg_bytes = max([_count(fields, ".kernarg_segment_size"), *ends])
        if kernarg_bytes > LARGEST_KERNARG:
            raise corrupt(f"a kernel takes {kernarg_bytes} bytes of arguments")
        if (lanes := _count(fields, ".wavefront_size")) != self.target.wave_size:
            raise corrupt(f"a kernel has waves of {lanes} lanes, which {self.target.name} lacks")
        required_block = _sizes(fields, ".reqd_workgroup_size")
        return KernelInfo(
            name=str(fields[".name"]),
            entry=address + entry_offset,
            end=self._end_of_function(address + entry_offset),
            descriptor=descriptor,
            descriptor_address=address,
            arguments=arguments,
            kernarg_bytes=kernarg_bytes,
            lds_bytes=lds_bytes,
            scratch_bytes=scratch_bytes,
            vgprs=_count(fields, ".vgpr_count"),
            allocated_vgprs=((rsrc1 & 0x3F) + 1) * self.target.vgpr_granule,
            agprs=_count(fields, ".agpr_count"),
            sgprs=_count(fields, ".sgpr_count"),
            vgpr_spills=_count(fields, ".vgpr_spill_count"),
            sgpr_spills=_count(fields, ".sgpr_spill_count"),
            wave_size=lanes,
            max_block=_count(fields, ".max_flat_workgroup_size") or self.target.max_block,
            required_block=required_block if any(required_block) else None,
            cluster_workgroups=math.prod(_sizes(fields, ".cluster_dims")) or 1,
        )


def _count(fields: dict[str, Any], key: str) -> int:
    value = fields.get(key, 0)
    if not isinstance(value, int) or not 0 <= value < 2**32:
        raise corrupt(f"its metadata gives {key} as {value!r}")
    return value


def _sizes(fields: dict[str, Any], key: str) -> tuple[int, ...]:
    return tuple(_count({key: size}, key) for size in fields.get(key, (0, 0, 0)))


def _read_symbols(elf: Any) -> list[_Symbol]:
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    return [
        _Symbol(
            entry.name, entry["st_value"], entry["st_size"], entry["st_info"].type == "STT_FUNC"
        )
        for entry in table.iter_symbols()
        if entry.name and entry["st_shndx"] != "SHN_UNDEF"
    ]


def _read_metadata(elf: Any) -> dict[str, Any]:
    """Objects linked from several files have one note for each."""
    notes = [
        msgpack.unpackb(note["n_descdata"], unicode_errors="replace")
        for section in elf.iter_sections("SHT_NOTE")
        for note in section.iter_notes()
        if note["n_name"] == "AMDGPU" and note["n_type"] == NT_AMDGPU_METADATA
    ]
    if not notes:
        raise WorkbenchError(
            "the code object has no kernel metadata; assembly needs an .amdgpu_metadata block"
        )
    kernels = [kernel for note in notes for kernel in note["amdhsa.kernels"]]
    formats = [text for note in notes for text in note.get("amdhsa.printf", ())]
    return {**notes[0], "amdhsa.kernels": kernels, "amdhsa.printf": formats}


def _printf_formats(metadata: dict[str, Any]) -> dict[int, str]:
    """Those of HIP's buffered printf, by the hash that a kernel writes in their place."""
    found = map(PRINTF_FORMAT.fullmatch, metadata.get("amdhsa.printf", ()))
    return {int(match[1], 16): match[2] for match in found if match}


def _target(elf_flags: int, metadata: dict[str, Any]) -> Target:
    machine = elf_flags & 0xFF
    named = re.search(r"gfx[\w-]+", str(metadata.get("amdhsa.target")))
    return find_target(MACHINES.get(machine) or (named[0] if named else f"machine {machine:#x}"))
