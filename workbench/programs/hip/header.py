"""HIP's constants, structures and prototypes, read from the headers that programs compile with."""

import ctypes
import re
from typing import Any, NamedTuple

from workbench.toolchain.prelude import compat_folder

FILES = ("detail/host_constants.h", "detail/host_types.h", "detail/host_calls.h", "hiprtc.h")
ADDRESS = ctypes.c_uint64
SCALARS: dict[str, Any] = {
    "void": None,
    "char": ctypes.c_char,
    "unsigned char": ctypes.c_uint8,
    "unsigned short": ctypes.c_uint16,
    "int": ctypes.c_int32,
    "float": ctypes.c_float,
    **dict.fromkeys(["unsigned", "uint32_t"], ctypes.c_uint32),
    **dict.fromkeys(["unsigned long long", "uint64_t", "size_t"], ctypes.c_uint64),
}
# A dim3 without its constructor, and the first arguments of the calls that only compilers make.
UNDECLARED = """struct dim3 { unsigned x, y, z; };
void __hipRegisterFunction(void*, void*, char*, char*);
void __hipRegisterVar(void*, void*, char*, char*);
void __hipRegisterManagedVar(void*, void**, void*, char*, size_t);
void __hipUnregisterFatBinary(void*);"""


class Parameter(NamedTuple):
    """With `is_pointer`, `type` is what it points to."""

    type: Any
    is_pointer: bool


types = dict(SCALARS)
enums: dict[str, dict[str, int]] = {}
constants: dict[str, int] = {}
prototypes: dict[str, list[Parameter]] = {}


def _read(text: str) -> None:
    for name, number in re.findall(r"#define (\w+) .*?(-?\b(?:0x\w+|\d+))\)*$", text, re.MULTILINE):
        constants[name] = int(number, 0)
    text = " ".join(re.sub(r"(//|#).*|\bconst\b", "", text).split())
    for name, body in re.findall(r"enum (\w+) (?:\{(.*?)\}|: int)", text):
        types[name], enums[name] = ctypes.c_int32, _members(body)
        constants.update(enums[name])
    for name, meaning in re.findall(r"using (\w+) = (.*?);", text):
        types[name] = ADDRESS if "*" in meaning else types[meaning]
    for kind, name, body in re.findall(r"(struct|union) (\w+) \{(.*?); \}", text):
        base = ctypes.Union if kind == "union" else ctypes.Structure
        fields = [field for line in body.split(";") for field in _fields(line.strip())]
        types[name] = type(name, (base,), {"_fields_": fields})
    for name, parameters in re.findall(r"\b(_*hip\w+)\((.*?)\);", text):
        prototypes[name] = [_parameter(one) for one in parameters.split(",") if one]


def _members(body: str) -> dict[str, int]:
    members, value = {}, -1
    for name, number in re.findall(r"(\w+)(?: = (\d+))?", body):
        members[name] = value = int(number) if number else value + 1
    return members


def _fields(line: str) -> list[tuple[Any, ...]]:
    base = max(filter(line.startswith, types), key=len)
    fields: list[tuple[Any, ...]] = []
    declarators = re.findall(r"(\**) ?(\w+)(?:\[(\d+)\])?(?: : (\d))?", line[len(base) :])
    for stars, name, length, bits in declarators:
        kind = ADDRESS if stars else types[base]
        fields.append(
            (name, kind, int(bits)) if bits else (name, kind * int(length) if length else kind)
        )
    return fields


def _parameter(text: str) -> Parameter:
    base, stars = text.partition("=")[0].strip(" *"), text.count("*")
    return Parameter(ADDRESS if stars > 1 else types[base], stars > 0)


_read("\n".join([UNDECLARED, *((compat_folder() / "hip" / name).read_text() for name in FILES)]))
