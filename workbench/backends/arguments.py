"""Packs a launch's arguments like a C struct, and fills in the hidden ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.backends.device_arrays import DeviceArray
from workbench.backends.interface import Arguments, Buffer, Extent, TensorMap, TensorMapField
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import Argument, KernelInfo

Values = Sequence[Any] | Mapping[str, Any]

POINTER_BYTES = 8
RAW = (bytes, bytearray, memoryview)


def explicit_arguments(kernel: KernelInfo) -> list[Argument]:
    return [argument for argument in kernel.arguments if not argument.kind.startswith("hidden_")]


def pack_arguments(
    kernel: KernelInfo, values: Values, grid: Extent, block: Extent, lds: int = 0
) -> Arguments:
    """An array is a pointer, None a null pointer, a NumPy scalar itself, and bytes are copied.

    A struct that is passed by value may be given field by field.
    """
    declared = explicit_arguments(kernel)
    named = _with_names(values, declared)
    data, buffers, maps, devices = bytearray(), [], [], set()
    for index, (name, value) in enumerate(named):
        content, alignment = _encode(name, value)
        offset = _next_offset(len(data), alignment, declared)
        if isinstance(value, TensorMap):
            maps.append(TensorMapField(offset, value.array.shape, value.strides, value.box))
            value = value.array
        elif not isinstance(value, RAW):
            one_to_one = declared[index] if len(named) == len(declared) else None
            _check_fit(name, value, offset, len(content), declared, one_to_one)
        if isinstance(value, np.ndarray):
            buffers.append(Buffer(name, value, offset))
        elif isinstance(value, DeviceArray):
            devices.add(value.device)
        data += bytes(offset - len(data)) + content

    if len(devices) > 1:
        raise WorkbenchError(f"the arrays are on different GPUs: {sorted(devices)}")
    user_bytes = _user_bytes(kernel, len(data), len(named))
    data = data.ljust(kernel.kernarg_bytes, b"\0")
    hidden = _hidden_values(grid, block, lds)
    for argument in kernel.arguments:
        if argument.kind in hidden:
            value = hidden[argument.kind] % 256**argument.size
            end = argument.offset + argument.size
            data[argument.offset : end] = value.to_bytes(argument.size, "little")
    return Arguments(
        bytes(data), tuple(buffers), user_bytes, tuple(maps), min(devices, default=None)
    )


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


def _encode(name: str, value: Any) -> tuple[bytes, int]:
    """The value's bytes and their alignment."""
    if isinstance(value, TensorMap):
        return _encode(name, value.array)[0].ljust(TensorMap.BYTES, b"\0"), POINTER_BYTES
    if isinstance(value, DeviceArray):
        return value.address.to_bytes(POINTER_BYTES, "little"), POINTER_BYTES
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.hasobject or value.dtype.kind in "US" or not value.dtype.isnative:
            raise WorkbenchError(f"argument {name!r} has the dtype {value.dtype}, which no GPU has")
        if isinstance(value, np.generic):
            return value.tobytes(), value.dtype.alignment
    if value is None or isinstance(value, np.ndarray):
        return bytes(POINTER_BYTES), POINTER_BYTES
    if isinstance(value, RAW):
        return bytes(value), 1
    raise WorkbenchError(
        f"argument {name!r} is a Python {type(value).__name__}, which has no C type; give a NumPy "
        "array, a NumPy scalar such as np.int32(5) or np.float32(0.5), bytes or None"
    )


def _next_offset(end: int, alignment: int, declared: list[Argument]) -> int:
    """Aligns, and steps over any padding before the next declared argument."""
    offset = -(-end // alignment) * alignment
    following = next((a for a in declared if offset < a.offset + a.size), None)
    return max(offset, following.offset) if following else offset


def _check_fit(
    name: str, value: Any, offset: int, size: int, declared: list[Argument], own: Argument | None
) -> None:
    slot = own or next((a for a in declared if a.offset <= offset < a.offset + a.size), None)
    if slot is None:
        return
    is_pointer = value is None or isinstance(value, (np.ndarray, DeviceArray))
    given = "a pointer" if is_pointer else f"{value.dtype} ({size} bytes)"
    if slot.kind == "global_buffer":
        wanted = "a pointer"
        fits = offset == slot.offset and (is_pointer or value.dtype in (np.uint64, np.int64))
    else:
        wanted = f"a value of {slot.size} bytes"
        fits = offset + size <= slot.offset + slot.size
        if own:
            fits = (offset, size) == (slot.offset, slot.size)
    if not fits:
        raise WorkbenchError(
            f"argument {name!r} is {given}, but the kernel takes {wanted} at offset {slot.offset}"
        )


def _user_bytes(kernel: KernelInfo, given: int, count: int) -> int:
    """The size of the caller's part; refuses too few arguments or too many."""
    declared = explicit_arguments(kernel)
    hidden = [argument.offset for argument in kernel.arguments if argument not in declared]
    needed = max((argument.offset + argument.size for argument in declared), default=0)
    room = min(hidden, default=kernel.kernarg_bytes)
    if not kernel.arguments and given <= room:  # hand-written metadata may list no arguments
        return room
    # A struct's tail padding need not be given.
    ends_in_struct = bool(declared) and given > declared[-1].offset
    padded = -(-given // POINTER_BYTES) * POINTER_BYTES if ends_in_struct else given
    if padded < needed or given > room or (given > needed and count > len(declared)):
        raise WorkbenchError(
            f"{kernel.name} takes {len(declared)} arguments in {needed} bytes, "
            f"but was given {count} in {given} bytes"
        )
    return needed


def _hidden_values(grid: Extent, block: Extent, lds: int) -> dict[str, int]:
    """The rest are zero: remainders, global offsets, and the runtime's queues and heaps."""
    values = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": lds}  # HIP always gives 3
    for axis, workgroups, lanes in zip("xyz", grid, block, strict=True):
        values[f"hidden_block_count_{axis}"] = workgroups
        values[f"hidden_group_size_{axis}"] = lanes
    return values
