"""What a backend is given, and what it gives back."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from numpy.typing import NDArray

from workbench.backends.options import LaunchOptions
from workbench.toolchain.code_object import CodeObject, KernelInfo

Extent = tuple[int, int, int]


class Buffer(NamedTuple):
    """A pointer argument: the backend writes the array's device address at `offset`.

    The offset is in `table`, the bytes of another buffer, or else in the arguments. Arrays may be
    strided views, may alias one another and may be read-only.
    """

    name: str
    array: NDArray[Any]
    offset: int
    table: bytearray | None = None


@dataclass(frozen=True)
class TensorMap:
    """An argument of sm_90: how TMA cuts an array, with these byte strides, into boxes."""

    BYTES: ClassVar[int] = 128
    array: Any
    strides: tuple[int, ...]
    box: tuple[int, ...]


class TensorMapField(NamedTuple):
    """The backend encodes a map at `offset`, over the array's address that it finds there."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]


@dataclass(frozen=True)
class Arguments:
    """The whole kernarg segment, of which the first `user_bytes` are the caller's.

    `device` is the NVIDIA GPU that some of the arrays are already on.
    """

    data: bytes
    buffers: tuple[Buffer, ...]
    user_bytes: int
    tensor_maps: tuple[TensorMapField, ...] = ()
    device: int | None = None

    def linked(self, addresses: Iterable[int]) -> bytes:
        """The segment with each buffer's address in it. The tables get theirs in place."""
        data = bytearray(self.data)
        for buffer, address in zip(self.buffers, addresses, strict=True):
            struct.pack_into("<Q", buffer.table or data, buffer.offset, address)
        return bytes(data)


@dataclass(frozen=True)
class Request:
    code: CodeObject
    kernel: KernelInfo
    grid: Extent
    block: Extent
    lds: int
    arguments: Arguments
    options: LaunchOptions


@dataclass(frozen=True)
class Execution:
    """`seconds` are measured, one for each repeat; `recording` is the emulator's."""

    backend: str
    device: str
    seconds: tuple[float, ...] | None = None
    recording: Any = None


class Backend(Protocol):
    name: str

    def launch(self, request: Request) -> Execution: ...
