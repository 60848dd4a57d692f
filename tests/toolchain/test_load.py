"""Every container that holds a kernel, whole, cut and corrupt."""

import contextlib
import io
import random
import struct
import subprocess
import zlib
from hashlib import md5

import pyarrow
import pytest
from elftools.elf.elffile import ELFFile

import workbench as wb
from workbench.api.kernel import load_all
from workbench.toolchain.discovery import find_compiler

SOURCE = """
__device__ int table[2], *volatile entry = table;
__device__ inline int twice(int x) { return 2 * x; }
extern "C" __global__ void first(int* x) { *x = twice(*entry); }"""


def code(target="gfx950", source=SOURCE):
    return wb.compile(source, target).code.data


def bundle(entries):
    names = {"host-x86_64-unknown-linux-gnu-": b""}
    names |= {f"hipv4-amdgcn-amd-amdhsa--{target}": data for target, data in entries.items()}
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)), b""
    for name, data in names.items():
        header += struct.pack("<QQQ", 512 + len(body), len(data), len(name)) + name.encode()
        body += data
    return header.ljust(512, b"\0") + body


def compressed(plain, version, codec):
    packed = (
        zlib.compress(plain) if codec == "zlib" else pyarrow.compress(plain, codec, asbytes=True)
    )
    layout = struct.Struct({2: "<4sHHII8s", 3: "<4sHHQQ8s"}[version])
    sizes = (layout.size + len(packed), len(plain))
    return layout.pack(b"CCOB", version, codec == "zstd", *sizes, md5(plain).digest()) + packed


@pytest.mark.parametrize("suffix", [".co", ".hsaco", ".s", ".S", ".hip", ".o"])
def test_a_file_of_each_kind(tmp_path, suffix):
    original = wb.compile(SOURCE)
    path = tmp_path / f"noyau é{suffix}"
    content = {".hip": SOURCE.encode(), ".co": code(), ".hsaco": code()}
    path.write_bytes(content.get(suffix, original.assembly.replace("\n", "\r\n").encode()))
    if suffix == ".o":
        target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-nogpulib", "-x", "assembler"]
        command = [*find_compiler().clang, *target, "-c", "-", "-o", path]
        subprocess.run(command, input=original.assembly, text=True, check=True)
    assert len(wb.load(path).isa) == len(original.isa)
    assert wb.load(str(path)).name == "first"


@pytest.mark.parametrize("packing", [None, (2, "zlib"), (2, "zstd"), (3, "zstd")])
def test_a_bundle_of_several_targets(packing, monkeypatch):
    monkeypatch.setattr("workbench.api.kernel.matching_gpu", lambda target: None)
    data = bundle({"gfx90a": b"other", "gfx942:xnack-": code("gfx942"), "gfx950": code()})
    data = compressed(data, *packing) if packing else data
    assert wb.load(data, target="gfx942").code.data == code("gfx942")
    with pytest.raises(wb.WorkbenchError, match="name one of: gfx942, gfx950"):
        wb.load(data)
    with pytest.raises(wb.Unsupported, match="gfx90a, gfx942, gfx950, not for gfx1250"):
        wb.load(data, target="gfx1250")


def test_a_host_library_with_a_bundle_for_each_source_file(tmp_path):
    second = code(source='extern "C" __global__ void second() {}')
    fatbin = (
        bundle({"gfx950": code()}) + bytes(99) + compressed(bundle({"gfx950": second}), 3, "zstd")
    )
    (tmp_path / "fatbin").write_bytes(fatbin)
    (tmp_path / "host.s").write_text('.section .hip_fatbin,"a"\n.incbin "fatbin"\n')
    subprocess.run(["cc", "-shared", "host.s", "-o", "host.so"], cwd=tmp_path, check=True)
    assert [kernel.name for kernel in load_all(tmp_path / "host.so")] == ["first", "second"]
    assert wb.load(tmp_path / "host.so", "second").code.data == second


def test_the_image_is_relocated():
    loaded = wb.load(code()).code
    (pointer,) = struct.unpack_from("<Q", loaded.image(0x7000_0000), loaded.symbols["entry"])
    assert pointer == 0x7000_0000 + loaded.symbols["table"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"a pointer left by Git LFS", "not a code object"),
        (b"!<arch>\n", "ar x"),
        ("/bin/sh", "holds no AMD GPU code"),
        ("no such file.co", "No such file"),
        (".", "Is a directory"),
        (None, "not a path"),
        pytest.param(bundle({"gfx950": b"BC\xc0\xde"}), "bitcode", id="bitcode"),
    ],
)
def test_what_is_not_a_kernel(source, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.load(source)


def test_an_unknown_gpu_is_named():
    with pytest.raises(wb.Unsupported, match="gfx900"):
        wb.load((code()[:48] + b"\x2c" + code()[49:]).replace(b"gfx950", b"gfx900"))


def test_every_cut_is_noticed():
    plain = bundle({"gfx950": code()})
    for data in (code(), plain, compressed(plain, 3, "zstd")):
        for size in [*range(24, len(data), 97), len(data) - 1]:
            with pytest.raises(wb.WorkbenchError, match="cut or corrupt"):
                wb.load(data[:size])


def test_a_compressed_bundle_notices_any_change():
    plain = bundle({"gfx950": code()})
    data = compressed(plain, 3, "zstd")
    changed = compressed(plain[:-1] + b"?", 3, "zstd")
    with pytest.raises(wb.WorkbenchError, match="checksum"):
        wb.load(changed[:24] + data[24:32] + changed[32:])


def parts_of(data):
    """The spans that are parsed: most of a file is padding and embedded source."""
    start = data.index(b"\x7fELF")
    elf = ELFFile(io.BytesIO(data[start:]))
    spans = [(0, 64 + 56 * elf["e_phnum"]), (elf["e_shoff"], 64 * elf["e_shnum"])]
    spans += [(one["sh_offset"], min(one["sh_size"], 600)) for one in elf.iter_sections()]
    return [range(200)] + [range(start + at, start + at + size) for at, size in spans if size]


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("seed", range(40))
def test_corrupt_bytes_load_or_give_a_workbench_error(seed):
    generator, target = random.Random(seed), ("gfx950", "gfx1250")[seed // 2 % 2]
    original = bundle({target: code(target)}) if seed % 2 else code(target)
    parts, whole, loaded = parts_of(original), wb.load(original), 0
    for _ in range(50):
        data, part = bytearray(original), generator.choice(parts)
        for place in generator.choices(part, k=generator.choice([1, 2, 8])):
            data[place] = generator.choice([0, 255, generator.randrange(256)])
        with contextlib.suppress(wb.WorkbenchError):
            kernel = wb.load(data)
            kernel.code.image(1 << 40)
            if not kernel.isa.equals(whole.isa) or kernel.info != whole.info:
                assert kernel.report().to_markdown() and wb.diff(whole, kernel).to_markdown()
            loaded += 1
    assert 0 < loaded < 50
