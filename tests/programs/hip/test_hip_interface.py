"""Our declarations against HIP's own: the headers in Triton's wheel, and hip-python."""

import ctypes
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from workbench.programs.hip import calls, header, server  # noqa: F401  (it defines every call)
from workbench.programs.hip.library import library_path
from workbench.toolchain.discovery import find_compiler
from workbench.toolchain.prelude import compat_folder

NOT_IN_TRITONS_HEADERS = re.compile("hiprtc|HIPRTC|hipExtModuleLaunchKernel")


@pytest.fixture
def hips_headers():
    triton = find_spec("triton") or pytest.skip("needs Triton")
    return Path(triton.origin).parent / "backends/amd/include"


@pytest.fixture(scope="module")
def exported():
    with library_path().open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return {one.name for one in symbols if one["st_shndx"] != "SHN_UNDEF"}


def facts():
    for name, value in header.constants.items():
        yield f"(long long){name} == {value}"
    for name, kind in header.types.items():
        if kind and name not in header.SCALARS:
            yield f"sizeof({name}) == {ctypes.sizeof(kind)}"
        for field, member, *bits in getattr(kind, "_fields_", ()):
            if not bits:
                yield f"__builtin_offsetof({name}, {field}) == {getattr(kind, field).offset}"
                yield f"sizeof({name}::{field}) == {ctypes.sizeof(member)}"


def complaints(folder, source):
    flags = ["-x", "c++", "-std=c++20", "-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__"]
    command = [*find_compiler().clang, *flags, f"-I{folder}", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True).stderr


def test_every_constant_layout_and_prototype_is_hips(hips_headers):
    # A pointer is no constant expression; the programs' tests pass those.
    numbers = [fact for fact in facts() if not re.search("Legacy =|PerThread =|_PARAM_", fact)]
    source = "#include <hip/hip_runtime_api.h>\n"
    asserted = "".join(
        f"static_assert({fact});\n" for fact in numbers if not NOT_IN_TRITONS_HEADERS.search(fact)
    )
    assert len(numbers) > 800
    assert not complaints(compat_folder(), source + asserted)

    ours = (compat_folder() / "hip/detail/host_calls.h").read_text().partition('extern "C"')[2]
    names = [
        name for name in re.findall(r"(\w+)\(", ours) if not NOT_IN_TRITONS_HEADERS.search(name)
    ]
    source += f"#include <hip/hip_deprecated.h>\nnamespace ours {ours}\n{asserted}"
    source += "".join(f"decltype(&ours::{name}) same_{name} = {name};\n" for name in names)
    assert not complaints(hips_headers, source)


def test_hiprtcs_statuses_are_hip_pythons():
    theirs = pytest.importorskip("hip").hiprtc.hiprtcResult
    assert all(theirs[name] == value for name, value in header.enums["hiprtcResult"].items())


def test_each_declared_call_is_defined_and_exported(exported):
    assert set(calls.handlers) == set(header.prototypes)
    assert set(header.prototypes) <= exported


def test_no_call_of_hips_is_an_unresolved_symbol(hips_headers, exported):
    text = "".join(path.read_text() for path in hips_headers.rglob("*hip_runtime*_api.h"))
    declared = set(re.findall(r"^hipError_t (hip[A-Z]\w+)\(", text, re.MULTILINE))
    assert len(declared) > 400 and declared <= exported


def test_the_library_needs_no_cpp_library():
    with library_path().open("rb") as file:
        tags = ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
        assert all(re.match(r"lib(c|dl|pthread)\.so|ld-linux", tag.needed) for tag in tags)
