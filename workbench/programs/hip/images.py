"""Fetches code from a program, which gives its address but not its size."""

import struct

from workbench.programs.hip import gpu, host
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.properties import has_xnack
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.toolchain.code_object import ELF_MAGIC, CodeObject
from workbench.toolchain.containers import (
    BUNDLE_MAGIC,
    COMPRESSED_HEADERS,
    COMPRESSED_MAGIC,
    LARGEST_BUNDLE,
    code_objects,
)

WRAPPER_MAGIC = b"FPIH"  # of the record that clang puts before a fat binary's address
MOST_ENTRIES = 1 << 16
XNACK_OFF, XNACK_ON = 2, 3  # in bits 8 and 9 of the ELF flags; 0 and 1 run either way


def read_image(address: int) -> bytes:
    require(address)
    start = bytes(host.read(address, 4))
    if start == WRAPPER_MAGIC:
        address = _words(address + 8, "<Q")[0]
        start = bytes(host.read(address, 4))
    sizers = {ELF_MAGIC: _elf_size, BUNDLE_MAGIC[:4]: _bundle_size, COMPRESSED_MAGIC: _packed_size}
    require(start in sizers, "InvalidImage", "this is neither a code object nor an offload bundle")
    size = sizers[start](address)
    require(size <= LARGEST_BUNDLE, "InvalidImage", f"the image gives its size as {size} bytes")
    return bytes(host.read(address, size))


def code_in(image: bytes) -> CodeObject:
    """The code object that this GPU would choose."""
    try:
        found = code_objects(image, gpu.state.target)
    except WorkbenchError as error:
        status = "NoBinaryForGpu" if isinstance(error, Unsupported) else "InvalidImage"
        raise HipError(status, str(error)) from None
    unfit = XNACK_OFF if has_xnack() else XNACK_ON
    fit = [code for code in found if code.data[49] & 3 != unfit]
    advice = "xnack-; unset HSA_XNACK" if has_xnack() else "xnack+; set HSA_XNACK=1"
    require(fit, "NoBinaryForGpu", f"the code is only for {advice}, as on a GPU")
    return fit[0]


def _words(address: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, host.read(address, struct.calcsize(layout)))


def _elf_size(address: int) -> int:
    table, count = _words(address, "<40xQ12xH2x")
    sections = struct.iter_unpack("<4xI16xQQ24x", host.read(address + table, 64 * count))
    no_bits = 8
    return max([table + 64 * count, *(at + size for kind, at, size in sections if kind != no_bits)])


def _bundle_size(address: int) -> int:
    end = cursor = len(BUNDLE_MAGIC) + 8
    (count,) = _words(address + cursor - 8, "<Q")
    require(count <= MOST_ENTRIES, "InvalidImage", f"the bundle claims {count} entries")
    for _ in range(count):
        offset, size, name_length = _words(address + cursor, "<3Q")
        cursor += 24 + name_length
        end = max(end, cursor, offset + size)
    return end


def _packed_size(address: int) -> int:
    (version,) = _words(address, "<4xH")
    require(version in COMPRESSED_HEADERS, "InvalidImage", f"the bundle has version {version}")
    return _words(address, COMPRESSED_HEADERS[version].format)[0]
