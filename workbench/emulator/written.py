"""Memory that begins unwritten, with a mark for each byte.

The core marks what kernels store. NumPy and torch do not say what they store, so new memory is
also filled with poison, and an element counts as unwritten only while it still holds its own.
Marks go by host address, so every view of an array has them.
"""

import bisect
import hashlib
import itertools
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from operator import attrgetter
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the names of the narrow floats)
import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.support.errors import WorkbenchError

Bytes = NDArray[np.uint8]

# As in core/monitor/written_marks.cpp. A byte that a kernel made from unwritten ones has DERIVED
# and the rest of its value.
POISONED, WRITTEN, DERIVED = 0, 1, 0x80
PERIOD = 1 << 14
CHUNK = 64 * PERIOD


@cache
def _pattern(is_nan: bool) -> Bytes:
    """Two periods of random bits, or of random quiet NaNs in f16, bf16, f32 and f64 at once."""
    halves = np.frombuffer(hashlib.shake_128(b"unwritten").digest(PERIOD), "<u2")
    if is_nan:
        least = np.resize(np.array([0xFFC1, 0xFFC1, 0xFFC1, 0xFFF8], "<u2"), len(halves))
        halves = least + halves % (0xFFFF - least)
    return np.tile(halves.view(np.uint8), 2)


@dataclass(frozen=True)
class Poison:
    """Its first byte is byte `phase` of the pattern, and `element` bytes are compared together.

    With `is_narrow`, elements are so short that the host's data would often equal it. Then one
    change by the host makes the whole array count as written.
    """

    phase: int
    element: int = 4
    is_nan: bool = True
    is_narrow: bool = False

    def __post_init__(self) -> None:
        if self.element not in (2, 4, 8) or self.phase not in range(PERIOD):
            raise ValueError(self)

    @classmethod
    def for_elements(cls, dtype: np.dtype[Any] | None) -> "Poison":
        """Each allocation has its own, so what the host copies from one to another is data."""
        phase = next(_allocations) * 8 * 331 % PERIOD
        if dtype is None:
            return cls(phase)
        if dtype.kind in "iu" and dtype.itemsize >= 4:
            return cls(phase, dtype.itemsize, is_nan=False)
        if dtype.name in ("float16", "bfloat16") and dtype.isnative:
            return cls(phase, 2)
        if dtype.kind in "fc" and dtype.itemsize >= 4:
            return cls(phase, 8 if dtype.name in ("float64", "complex128") else 4)
        return cls(phase, is_narrow=True)

    def after(self, offset: int) -> "Poison":
        return replace(self, phase=(self.phase + offset) % PERIOD)

    def bytes(self, size: int) -> Bytes:
        period = _pattern(self.is_nan)[self.phase : self.phase + PERIOD]
        return np.tile(period, -(-size // PERIOD))[:size] if size > PERIOD else period[:size]


@dataclass(frozen=True, eq=False)
class Marks:
    """`states` has one for each byte from the host address `host`. A workspace is no output."""

    host: int
    states: Bytes = field(repr=False)
    poison: Poison
    is_workspace: bool = False

    @property
    def end(self) -> int:
        return self.host + len(self.states)

    def part(self, memory: Bytes) -> "Marks":
        offset = memory.ctypes.data - self.host
        states = self.states[offset : offset + len(memory)]
        return Marks(self.host + offset, states, self.poison.after(offset), self.is_workspace)

    def for_core(self) -> tuple[int, ...]:
        poison = self.poison
        pointers = self.states.ctypes.data, _pattern(poison.is_nan).ctypes.data
        return (*pointers, poison.phase, poison.element, int(poison.is_nan), int(self.is_workspace))

    def fields(self) -> dict[str, Any]:
        return asdict(self.poison) | {"is_workspace": self.is_workspace}


class _Registry:
    def __init__(self) -> None:
        self._marks: list[Marks] = []  # by address
        # A finalizer may interrupt anything, so it only leaves word.
        self._dead: deque[weakref.ref[Marks]] = deque()
        self._lock = threading.RLock()

    def add(self, marks: Marks, owner: object) -> None:
        with self._lock:
            # What overlaps it was freed while its owner lived, as by torch's resize_.
            self._marks[self._overlapping(marks.host, marks.end)] = [marks]
        weakref.finalize(owner, self._dead.append, weakref.ref(marks)).atexit = False

    def find(self, memory: Bytes) -> Marks | None:
        low, high = memory.ctypes.data, memory.ctypes.data + len(memory)
        with self._lock:
            found = self._marks[self._overlapping(low, high)]
        return next((one for one in found if one.host <= low < high <= one.end), None)

    def remove(self, marks: Marks) -> None:
        with self._lock:
            index = bisect.bisect_left(self._marks, marks.host, key=attrgetter("host"))
            if self._marks[index : index + 1] == [marks]:
                del self._marks[index]

    def _overlapping(self, low: int, high: int) -> slice:
        while self._dead:
            if marks := self._dead.pop()():
                self.remove(marks)
        first = bisect.bisect_right(self._marks, low, key=attrgetter("end"))
        return slice(first, bisect.bisect_left(self._marks, high, key=attrgetter("host")))


_registry, _allocations = _Registry(), itertools.count()


def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A NumPy array whose bytes count as unwritten until a kernel or the host writes them.

    A launch reports `global_uninitialized` if it stores a value that is made from them.
    """
    return _new(shape, dtype, is_workspace=False)


def workspace(shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """As `empty`, for memory that only hands results from one launch to another."""
    return _new(shape, dtype, is_workspace=True)


def _new(shape: int | Sequence[int], dtype: DTypeLike, is_workspace: bool) -> NDArray[Any]:
    try:
        array = np.empty(shape, dtype)
    except (MemoryError, TypeError, ValueError) as error:
        raise WorkbenchError(f"cannot make an array of {shape!r} and {dtype!r}: {error}") from None
    if array.dtype.hasobject:
        raise WorkbenchError("a kernel cannot use an array of Python objects")
    if array.nbytes:
        leave_unwritten(array.reshape(-1).view(np.uint8), array, array.dtype, is_workspace)
    return array


def leave_unwritten(
    memory: Bytes, owner: object, dtype: np.dtype[Any] | None = None, is_workspace: bool = False
) -> None:
    """Marks last as long as `owner`. With no `dtype`, the host's writes must come to `stored`."""
    if not len(memory):
        return
    poison = Poison.for_elements(dtype)
    chunk = poison.bytes(min(len(memory), CHUNK))
    for start in range(0, len(memory), CHUNK):
        memory[start : start + CHUNK] = chunk[: len(memory) - start]
    states = np.zeros(len(memory), np.uint8)  # Its pages cost nothing until they are written.
    _registry.add(Marks(memory.ctypes.data, states, poison, is_workspace), owner)


def marks_of(memory: Bytes) -> Marks | None:
    """Those of just these bytes, or None if they all count as written."""
    whole = _registry.find(memory)
    if whole is None:
        return None
    marks = whole.part(memory)
    if marks.poison.is_narrow and _has_changed(marks, memory):
        _registry.remove(whole)
        return None
    return marks


def _has_changed(marks: Marks, memory: Bytes) -> bool:
    chunk = marks.poison.bytes(min(len(memory), CHUNK))
    for start in range(0, len(memory), CHUNK):
        part = slice(start, start + CHUNK)
        differs = memory[part] != chunk[: len(memory) - start]
        if (differs & (marks.states[part] == POISONED)).any():
            return True
    return False


def forget(memory: Bytes) -> None:
    """The whole allocation counts as written from now on."""
    if marks := _registry.find(memory):
        _registry.remove(marks)


def copy_marks(original: Bytes, copy: Bytes) -> None:
    """`copy` is a new array with the same content."""
    if marks := marks_of(original):
        _registry.add(replace(marks, host=copy.ctypes.data, states=marks.states.copy()), copy)


def restore_marks(memory: Bytes, states: Bytes, is_workspace: bool, **poison: Any) -> None:
    """From `Marks.states` and `Marks.fields`."""
    if states.shape != memory.shape:
        raise ValueError("the marks do not fit their memory")
    _registry.add(Marks(memory.ctypes.data, states, Poison(**poison), bool(is_workspace)), memory)


def stored(to: Bytes, source: Bytes | None = None) -> None:
    """Says that the host has filled the view `to`, or has copied the like view `source` to it."""
    marks = _marks_around(to)
    if marks is None:
        return
    states = _strided_like(to, marks.states)
    given = None if source is None else _marks_around(source)
    if source is None or given is None:
        states[...] = WRITTEN
        return
    # The core will compare the copied bytes with what unwritten ones would be.
    poison = _strided_like(source, given.poison.bytes(len(given.states)))
    before = _strided_like(source, given.states)
    states[...] = np.where(before == POISONED, poison | DERIVED, before)


def _marks_around(view: Bytes) -> Marks | None:
    """A view's strides must not be negative."""
    size = 1 + sum(
        (length - 1) * step for length, step in zip(view.shape, view.strides, strict=True)
    )
    return marks_of(np.lib.stride_tricks.as_strided(view, (size,), (1,))) if view.size else None


def _strided_like(view: Bytes, flat: Bytes) -> Bytes:
    return np.lib.stride_tricks.as_strided(flat, view.shape, view.strides)
