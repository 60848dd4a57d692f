"""Groups arrays by the host memory that they cover, so that aliases stay aliases."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray


class HasArray(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def array(self) -> NDArray[Any]: ...


Member = TypeVar("Member", bound=HasArray)


@dataclass
class Span(Generic[Member]):
    """The host addresses from `low` up to `high`, and the buffers that lie in them."""

    low: int
    high: int
    buffers: list[Member]

    @property
    def size(self) -> int:
        return self.high - self.low

    @property
    def is_writable(self) -> bool:
        return any(buffer.array.flags.writeable for buffer in self.buffers)

    @property
    def content(self) -> NDArray[np.uint8]:
        """Not a copy: the span must outlive it."""
        return np.frombuffer((ctypes.c_ubyte * self.size).from_address(self.low), np.uint8)

    def position(self, buffer: Member) -> int:
        """Where the buffer's first element lies in the span."""
        return buffer.array.ctypes.data - self.low

    def moved(self, buffer: Member, content: NDArray[np.uint8]) -> NDArray[Any]:
        """The buffer's array, in a copy of the span."""
        array = buffer.array
        if not array.size:
            return array
        copy = np.ndarray(array.shape, array.dtype, content, self.position(buffer), array.strides)
        copy.flags.writeable &= array.flags.writeable
        return copy

    def update_arrays(self, content: NDArray[np.uint8]) -> None:
        """Copies each writable array's own elements, and never the gaps between them."""
        for buffer in self.buffers:
            if buffer.array.flags.writeable:
                buffer.array[...] = self.moved(buffer, content)


def merge_spans(buffers: Iterable[Member]) -> list[Span[Member]]:
    spans: list[Span[Member]] = []
    for (low, high), buffer in sorted(((_bounds(b), b) for b in buffers), key=lambda one: one[0]):
        if spans and low < spans[-1].high:
            spans[-1].high = max(spans[-1].high, high)
            spans[-1].buffers.append(buffer)
        else:
            spans.append(Span(low, high, [buffer]))
    return spans


def _bounds(buffer: HasArray) -> tuple[int, int]:
    array: Any = buffer.array
    if not isinstance(array, np.ndarray):  # It is on a GPU, so only its span's addresses serve.
        low, high = array.bounds
        return low, high
    return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)
