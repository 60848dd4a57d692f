"""Packs a launch's arguments like a C struct, and fills in the hidden ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.backends.device_arrays import DeviceArray, borrow, is_on_gpu
from workbench.backends.interface import Arguments, Buffer, Extent, TensorMap, TensorMapField
from workbench.backends.tensors import as_numpy, is_host_tensor
from workbench.emulator import console
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import Argument, KernelInfo

Values = Sequence[Any] | Mapping[str, Any]

POINTER_BYTES = 8
RAW = (bytes, bytearray, memoryview)
POINTERS = (type(None), np.ndarray, DeviceArray, list, tuple)


@dataclass
class _Packed:
    """Bytes, and the pointers in them that a backend has yet to fill in."""

    data: bytes = b""
    alignment: int = 1
    buffers: list[Buffer] = field(default_factory=list)
    maps: list[TensorMapField] = field(default_factory=list)

    def append(self, part: "_Packed", offset: int) -> None:
        self.data += bytes(offset - len(self.data)) + part.data
        self.alignment = max(self.alignment, part.alignment)
        self.buffers += [
            one if one.table is not None else one._replace(offset=one.offset + offset)
            for one in part.buffers
        ]
        self.maps += [one._replace(offset=one.offset + offset) for one in part.maps]


def explicit_arguments(kernel: KernelInfo) -> list[Argument]:
    return [argument for argument in kernel.arguments if not argument.kind.startswith("hidden_")]


def pack_arguments(
    kernel: KernelInfo, values: Values, grid: Extent, block: Extent, lds: int = 0
) -> Arguments:
    """docs/backends.md says what each kind of value becomes."""
    declared = explicit_arguments(kernel)
    named = _with_names(values, declared)
    # Bytes can stand for any number of arguments, so only sizes can be checked beside them.
    has_bytes = any(isinstance(value, RAW) for _, value in named)
    is_one_to_one = len(named) == len(declared) and not has_bytes
    packed = _Packed()
    for index, (name, value) in enumerate(named):
        part = _pack(name, value)
        offset = _next_offset(len(packed.data), part.alignment, declared)
        if not isinstance(value, (*RAW, TensorMap)):
            own = declared[index] if is_one_to_one else None
            _check_fit(name, value, offset, len(part.data), declared, own)
        packed.append(part, offset)

    buffers = tuple(one for one in packed.buffers if isinstance(one.array, np.ndarray))
    borrowed = tuple(one for one in packed.buffers if isinstance(one.array, DeviceArray))
    if len(devices := {f"{one.array.backend}:{one.array.device}" for one in borrowed}) > 1:
        raise WorkbenchError(f"the arrays are on different GPUs: {', '.join(sorted(devices))}")
    user_bytes = _user_bytes(kernel, len(packed.data), len(named), has_bytes)
    if lost := [one for one in packed.buffers if one.table is None and one.offset >= user_bytes]:
        raise WorkbenchError(f"argument {lost[0].name!r} lies past all that {kernel.name} takes")
    data = bytearray(packed.data[:user_bytes].ljust(kernel.kernarg_bytes, b"\0"))
    hidden = _hidden_values(grid, block, lds)
    for argument in kernel.arguments:
        if argument.kind in hidden:
            value = hidden[argument.kind] % 256**argument.size
            end = argument.offset + argument.size
            data[argument.offset : end] = value.to_bytes(argument.size, "little")
    return Arguments(bytes(data), buffers, user_bytes, tuple(packed.maps), borrowed)


def _with_names(values: Values, declared: list[Argument]) -> list[tuple[str, Any]]:
    if isinstance(values, Mapping):
        return [(str(name), value) for name, value in values.items()]
    if isinstance(values, RAW):
        return [("arg0", values)]
    if not isinstance(values, (list, tuple)):
        raise WorkbenchError(f"args must be a list, a tuple or a dict, not {type(values).__name__}")
    names = [argument.name for argument in declared]
    if len(set(names) - {""}) != len(values) or len(names) != len(values):
        names = [f"arg{index}" for index in range(len(values))]
    return list(zip(names, values, strict=True))


def _pack(name: str, value: Any) -> _Packed:
    null = bytes(POINTER_BYTES)
    if isinstance(value, (np.ndarray, np.generic)) and (
        value.dtype.hasobject or value.dtype.kind in "US" or not value.dtype.isnative
    ):
        raise WorkbenchError(f"argument {name!r} has the dtype {value.dtype}, which no GPU has")
    match value:
        case None:
            return _Packed(null, POINTER_BYTES)
        case np.ndarray():
            return _Packed(null, POINTER_BYTES, [Buffer(name, value, 0)])
        case np.generic():
            return _Packed(value.tobytes(), value.dtype.alignment)
        case bytes() | bytearray() | memoryview():
            return _Packed(bytes(value))
        case DeviceArray():
            address = value.address.to_bytes(POINTER_BYTES, "little")
            return _Packed(address, POINTER_BYTES, [Buffer(name, value, 0)])
        case TensorMap():
            packed = _pack(name, value.array)
            packed.data = packed.data.ljust(TensorMap.BYTES, b"\0")
            packed.maps.append(TensorMapField(0, value.array.shape, value.strides, value.box))
            return packed
        case Mapping():
            return _struct((f"{name}.{key}", member) for key, member in value.items())
        case list() | tuple():
            items = _struct((f"{name}[{index}]", item) for index, item in enumerate(value))
            table = bytearray(items.data)
            array = np.frombuffer(memoryview(table).toreadonly(), np.uint8)
            inner = [b._replace(table=table) if b.table is None else b for b in items.buffers]
            buffers = [*inner, Buffer(name, array, 0)]
            return _Packed(null, POINTER_BYTES, buffers)
    if is_host_tensor(value):
        return _pack(name, as_numpy(name, value))
    if is_on_gpu(value):
        return _pack(name, borrow(name, value))
    raise WorkbenchError(
        f"argument {name!r} is a Python {type(value).__name__}, which has no C type; give a NumPy "
        "array, a NumPy scalar such as np.int32(5) or np.float32(0.5), bytes or None"
    )


def _struct(members: Iterable[tuple[str, Any]]) -> _Packed:
    packed = _Packed()
    for name, member in members:
        part = _pack(name, member)
        packed.append(part, _aligned(len(packed.data), part.alignment))
    packed.append(_Packed(), _aligned(len(packed.data), packed.alignment))
    return packed


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def _next_offset(end: int, alignment: int, declared: list[Argument]) -> int:
    """Aligns, and steps over any padding before the next declared argument."""
    offset = _aligned(end, alignment)
    following = next((a for a in declared if offset < a.offset + a.size), None)
    return max(offset, following.offset) if following else offset


def _check_fit(
    name: str, value: Any, offset: int, size: int, declared: list[Argument], own: Argument | None
) -> None:
    slot = own or next((a for a in declared if a.offset <= offset < a.offset + a.size), None)
    if slot is None:
        return
    is_pointer = isinstance(value, POINTERS) or is_host_tensor(value) or is_on_gpu(value)
    given = "a pointer" if is_pointer else f"{getattr(value, 'dtype', 'a struct')} ({size} bytes)"
    wanted = "a pointer" if slot.kind == "global_buffer" else f"a value of {slot.size} bytes"
    is_address = is_pointer or isinstance(value, (np.uint64, np.int64, Mapping))
    is_whole = own is not None or (slot.kind == "global_buffer" and not isinstance(value, Mapping))
    taken = f"{wanted}{f' ({slot.name})' if slot.name else ''} at offset {slot.offset}"
    if is_whole and offset != slot.offset:
        problem = (
            f"would lie at offset {offset}, but the kernel takes {taken}; "
            "an earlier argument is missing or has the wrong size"
        )
    elif (slot.kind == "global_buffer" and not is_address) or (is_whole and size != slot.size):
        problem = f"is {given}, but the kernel takes {taken}"
    elif offset + size > slot.offset + slot.size and not isinstance(value, Mapping):
        problem = f"is {given} at offset {offset}, and runs past the end of {taken}"
    else:
        return
    raise WorkbenchError(f"argument {name!r} {problem}")


def _user_bytes(kernel: KernelInfo, given: int, count: int, has_bytes: bool) -> int:
    """The size of the caller's part; refuses too few arguments or too many."""
    declared = explicit_arguments(kernel)
    hidden = [one.offset for one in kernel.arguments if one.kind.startswith("hidden_")]
    needed = max((argument.offset + argument.size for argument in declared), default=0)
    room = min(hidden, default=kernel.kernarg_bytes)
    if has_bytes and given > room:  # One host struct often serves kernels that read more or less.
        return min(hidden, default=given)
    if not kernel.arguments and given <= room:  # hand-written metadata may list no arguments
        return room
    # A struct's tail padding need not be given.
    ends_in_struct = bool(declared) and given > declared[-1].offset
    padded = _aligned(given, POINTER_BYTES) if ends_in_struct else given
    is_extra = given > needed and count > len(declared) and not has_bytes
    if padded < needed or given > room or is_extra:
        raise WorkbenchError(
            f"{kernel.name} takes {len(declared)} arguments in {needed} bytes, "
            f"but was given {count} in {given} bytes"
        )
    return max(needed, given)


def _hidden_values(grid: Extent, block: Extent, lds: int) -> dict[str, int]:
    """The rest are zero: remainders, global offsets, and the runtime's queues and heaps."""
    values = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": lds}  # HIP always gives 3
    for axis, workgroups, lanes in zip("xyz", grid, block, strict=True):
        values[f"hidden_block_count_{axis}"] = workgroups
        values[f"hidden_group_size_{axis}"] = lanes
    return values | console.ADDRESSES
