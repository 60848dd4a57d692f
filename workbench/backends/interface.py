"""What a backend is given, and what it gives back."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from workbench.backends.options import LaunchOptions
from workbench.toolchain.code_object import CodeObject, KernelInfo

Extent = tuple[int, int, int]


class Buffer(NamedTuple):
    """A pointer argument: the backend writes the array's device address at `offset`.

    The offset is in `table`, the bytes of another buffer, or else in the arguments. Arrays may be
    strided views, may alias one another and may be read-only.
    """

    name: str
    array: Any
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

    `buffers` hold NumPy arrays. `borrowed` hold those that are already on a GPU, whose addresses
    are filled in.
    """

    data: bytes
    buffers: tuple[Buffer, ...]
    user_bytes: int
    tensor_maps: tuple[TensorMapField, ...] = ()
    borrowed: tuple[Buffer, ...] = ()

    @property
    def device(self) -> int | None:
        """The ordinal of the GPU that the borrowed arrays are on."""
        return int(self.borrowed[0].array.device) if self.borrowed else None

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
    """`seconds` are a GPU's, one for each repeat; `recording` is the emulator's.

    After an AMD GPU, `replay` gives a recording on demand.
    """

    backend: str
    device: str
    seconds: tuple[float, ...] | None = None
    recording: Any = None
    replay: Any = None
    on_emulated_gpu: bool = False

    @property
    def is_measured(self) -> bool:
        """Whether hardware ran it, which under `workbench exec` it did not."""
        return self.recording is None and not self.on_emulated_gpu

    @property
    def origin(self) -> str:
        """Of what the kernel itself wrote."""
        return "measured" if self.is_measured else "emulated"


class Backend(Protocol):
    name: str

    def launch(self, request: Request) -> Execution: ...
