"""Groups pointer arguments by the host memory that they cover, so that aliases stay aliases."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from workbench.backends.interface import Buffer


@dataclass
class Span:
    """The host addresses from `low` up to `high`, and the buffers that lie in them."""

    low: int
    high: int
    buffers: list[Buffer]

    @property
    def size(self) -> int:
        return self.high - self.low

    @property
    def is_writable(self) -> bool:
        return any(buffer.array.flags.writeable for buffer in self.buffers)

    def position(self, buffer: Buffer) -> int:
        """Where the buffer's first element lies in the span."""
        return buffer.array.ctypes.data - self.low

    def update_arrays(self, content: NDArray[np.uint8]) -> None:
        """Copies each writable array's own elements, and never the gaps between them."""
        for buffer in self.buffers:
            array = buffer.array
            if array.flags.writeable and array.size:
                array[...] = np.ndarray(
                    array.shape, array.dtype, content, self.position(buffer), array.strides
                )


def merge_spans(buffers: Iterable[Buffer]) -> list[Span]:
    spans: list[Span] = []
    for buffer in sorted(buffers, key=_bounds):
        low, high = _bounds(buffer)
        if spans and low < spans[-1].high:
            spans[-1].high = max(spans[-1].high, high)
            spans[-1].buffers.append(buffer)
        else:
            spans.append(Span(low, high, [buffer]))
    return spans


def _bounds(buffer: Buffer) -> tuple[int, int]:
    array = buffer.array
    return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)
