"""Takes code objects out of the files that hold them.

The bundle formats are those of clang's manual, "Clang Offload Bundler".
"""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from elftools.elf.elffile import ELFFile

from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import TARGETS, find_target
from workbench.toolchain.code_object import ELF_MAGIC, CodeObject, corrupt, reading
from workbench.toolchain.compiler import link

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
BITCODE_MAGIC = b"BC\xc0\xde"
BITCODE_ADVICE = "the file holds LLVM bitcode; link it first, or build it without -fgpu-rdc"
UNLINKED = (BUNDLE_MAGIC.decode(), ".llvm.offloading")  # the sections of such a host object
# By version: after the magic, version and method come the total size, the plain size, and the
# first bytes of the plain bundle's MD5.
COMPRESSED_HEADERS = {2: struct.Struct("<8xII8s"), 3: struct.Struct("<8xQQ8s")}
LARGEST_BUNDLE = 4 << 30
BUNDLE_ALIGNMENT = 4096


def offload_bundle(target: str, code: bytes) -> bytes:
    """A fat binary, in the format of clang's manual, "Clang Offload Bundler"."""
    entries = {"host-x86_64-unknown-linux-gnu-": b"", f"hipv4-amdgcn-amd-amdhsa--{target}": code}
    index = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    for name, content in entries.items():
        index += struct.pack("<3Q", BUNDLE_ALIGNMENT, len(content), len(name)) + name.encode()
    return index.ljust(BUNDLE_ALIGNMENT, b"\0") + code


def is_binary(data: bytes) -> bool:
    return data.startswith((ELF_MAGIC, BUNDLE_MAGIC, COMPRESSED_MAGIC))


def code_objects(data: bytes, target: str | None = None) -> list[CodeObject]:
    """Those for `target`, or for every target that the workbench knows."""
    if data.startswith(b"!<arch>"):
        raise Unsupported("the file is a static library; take its objects out with `ar x`")
    if not is_binary(data):
        raise WorkbenchError(
            "the file is empty"
            if not data
            else "not a code object, an offload bundle, a HIP program or AMDGPU assembly"
        )
    wanted = TARGETS if target is None else [find_target(target).name]
    with reading("container"):
        bundles = _bundles_in(data)
        entries = [] if bundles is None else list(_entries(bundles))
    if bundles is None:
        found = [_linked(data)]
        present = {found[0].target.name}
    else:
        found = [_linked(content) for processor, content in entries if processor in wanted]
        present = {processor for processor, _ in entries}
    if not present.intersection(wanted):
        held = ", ".join(sorted(present)) or "no GPU"
        raise Unsupported(f"the file has code for {held}, not for {' or '.join(wanted)}")
    return found


def _linked(data: bytes) -> CodeObject:
    if data.startswith(BITCODE_MAGIC):
        raise Unsupported(BITCODE_ADVICE)
    is_object_file = data.startswith(ELF_MAGIC) and data[16:18] == b"\x01\x00"  # ET_REL
    return CodeObject(link(data) if is_object_file else data)


def _bundles_in(data: bytes) -> bytes | None:
    """The bundles of a file, end to end; None if it is itself device code."""
    if not data.startswith(ELF_MAGIC):
        return data
    if data[18:20] == b"\xe0\x00":  # EM_AMDGPU
        return None
    elf: Any = ELFFile(io.BytesIO(data))
    section = elf.get_section_by_name(".hip_fatbin")
    if section is None and any(one.name.startswith(UNLINKED) for one in elf.iter_sections()):
        raise Unsupported(BITCODE_ADVICE)
    if section is None:
        raise WorkbenchError(f"the file is for {elf['e_machine']} and holds no AMD GPU code")
    return data[section["sh_offset"] : section["sh_offset"] + section["sh_size"]]


def _entries(bundles: bytes) -> Iterator[tuple[str, bytes]]:
    """Each device entry's processor and contents."""
    start = 0
    next_bundle = re.compile(BUNDLE_MAGIC + b"|" + COMPRESSED_MAGIC)
    while magic := next_bundle.search(bundles, start):
        bundle = memoryview(bundles)[magic.start() :]
        if magic[0] == COMPRESSED_MAGIC:
            plain, size = _decompress(bundle)
            entries, _ = _read_bundle(memoryview(plain))
        else:
            entries, size = _read_bundle(bundle)
        yield from entries
        start = magic.start() + size


def _read_bundle(bundle: memoryview) -> tuple[list[tuple[str, bytes]], int]:
    """The device entries, and the bundle's size."""
    if bundle[: len(BUNDLE_MAGIC)] != BUNDLE_MAGIC:
        raise corrupt("a compressed bundle holds something else")
    (count,) = struct.unpack_from("<Q", bundle, len(BUNDLE_MAGIC))
    entries, end = [], 0
    cursor = len(BUNDLE_MAGIC) + 8
    for _ in range(count):
        offset, size, name_length = struct.unpack_from("<QQQ", bundle, cursor)
        name = bytes(bundle[cursor + 24 : cursor + 24 + name_length]).decode()
        cursor += 24 + name_length
        end = max(end, offset + size)
        if end > len(bundle):
            raise corrupt(f"the bundle's entry {name[:80]} ends beyond the file")
        if processor := re.search(r"gfx[\w-]+", name):
            entries.append((processor[0], bytes(bundle[offset : offset + size])))
    return entries, max(end, cursor)


def _decompress(bundle: memoryview) -> tuple[bytes, int]:
    """The plain bundle, and the size of the compressed one."""
    version, method = struct.unpack_from("<4xHH", bundle)
    if version not in COMPRESSED_HEADERS or method > 1:
        raise Unsupported(f"a compressed bundle has version {version} and method {method}")
    header = COMPRESSED_HEADERS[version]
    total, plain_size, digest = header.unpack_from(bundle)
    if not header.size < total <= len(bundle) or not 0 < plain_size <= LARGEST_BUNDLE:
        raise corrupt(f"a compressed bundle gives its sizes as {total} and {plain_size} bytes")
    packed = bundle[header.size : total]
    if method == 0:
        plain = zlib.decompressobj().decompress(packed, plain_size)
    else:
        import pyarrow

        plain = pyarrow.decompress(packed, plain_size, codec="zstd", asbytes=True)
    if not hashlib.md5(plain, usedforsecurity=False).digest().startswith(digest):
        raise corrupt("a compressed bundle does not match its checksum")
    return plain, total
