"""Copies and fills, in one, two and three dimensions.

As in HIP, a pointer's address says where it points, whatever direction the program names.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.emulator import written
from workbench.programs.hip import gpu, header, host, memory, modules, streams
from workbench.programs.hip.calls import Handler, call, handlers
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.events import clock
from workbench.programs.hip.graph import Operation
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.memory import Kind
from workbench.programs.hip.ordering import ordering

Extent = tuple[int, int, int]  # bytes, rows and slices
DIRECTIONS = header.enums["hipMemcpyKind"]
ANY_DIRECTION = DIRECTIONS["hipMemcpyDefault"]


class Box(NamedTuple):
    """Rows `pitch` bytes apart, and slices of so many `rows`."""

    address: int
    pitch: int
    rows: int = 0

    def moved(self, x: int, y: int, z: int) -> "Box":
        return self._replace(address=self.address + x + (y + z * self.rows) * self.pitch)

    def span(self, extent: Extent) -> int:
        return self.moved(extent[0], extent[1] - 1, extent[2] - 1).address - self.address

    def check(self, extent: Extent) -> None:
        require(extent[0] <= self.pitch or extent[1:] == (1, 1), "InvalidPitchValue")
        require(extent[1] <= self.rows or extent[2] == 1)
        require(self.address)
        block = memory.find(self.address)
        if not block or block.kind == Kind.REGISTERED:
            host.check_end(self.address, self.span(extent))
        elif not block.allocation.holds(self.address, self.span(extent)):
            place = f"byte {self.address - block.address} of {block.allocation.name!r}"
            reason = f"{self.span(extent)} bytes from {place} go outside its {block.size} bytes"
            raise HipError("InvalidValue", reason)

    @property
    def kind(self) -> Kind:
        block = memory.find(self.address)
        return block.kind if block else Kind.REGISTERED

    def view(self, extent: Extent) -> NDArray[np.uint8]:
        content = gpu.emulation().device.view(self.address, self.span(extent))
        return np.lib.stride_tricks.as_strided(
            content, extent[::-1], (self.rows * self.pitch, self.pitch, 1)
        )

    def read(self, extent: Extent) -> NDArray[np.uint8]:
        if self.kind != Kind.REGISTERED:
            return self.view(extent)
        content = np.empty(extent[::-1], np.uint8)
        for z, rows in enumerate(content):
            host.read_rows(self.moved(0, 0, z).address, *extent[:2], self.pitch, rows)
        return content

    def write(self, extent: Extent, content: NDArray[np.uint8]) -> None:
        if self.kind != Kind.REGISTERED:
            self.view(extent)[:] = content
            written.stored(self.view(extent), content if content.ndim == 3 else None)
            return
        for z, rows in enumerate(np.broadcast_to(content, extent[::-1])):
            address = self.moved(0, 0, z).address
            host.write_rows(address, *extent[:2], self.pitch, np.ascontiguousarray(rows))


@dataclass(frozen=True)
class Copy(Operation):
    kind = "Memcpy"
    to: Box
    source: Box
    extent: Extent
    direction: int = ANY_DIRECTION

    def __post_init__(self) -> None:
        require(self.direction in DIRECTIONS.values(), "InvalidMemcpyDirection")
        if all(self.extent):
            self.to.check(self.extent)
            self.source.check(self.extent)

    def run(self) -> None:
        if Kind.REGISTERED in (self.to.kind, self.source.kind):  # The host's own pages.
            ordering.wait_for(ordering.current.clock)
        if size := math.prod(self.extent):
            self.to.write(self.extent, self.source.read(self.extent))
            on_device = [self.to.kind, self.source.kind].count(Kind.DEVICE)
            clock.add_traffic(size * on_device, size if on_device < 2 else 0)


@dataclass(frozen=True)
class Fill(Operation):
    kind = "Memset"
    to: Box
    extent: Extent
    value: int
    element: int = 1

    def __post_init__(self) -> None:
        if all(self.extent):
            require(
                memory.find(self.to.address), reason=f"no allocation holds {self.to.address:#x}"
            )
            require(self.extent[0] <= self.to.pitch)
            self.to.check(self.extent)

    def run(self) -> None:
        if size := math.prod(self.extent):
            pattern = np.uint64(self.value % 2**64).tobytes()[: self.element]
            repeats = self.extent[0] // self.element if self.element > 1 else 1
            self.to.write(self.extent, np.frombuffer(pattern * repeats, np.uint8))
            clock.add_traffic(size)


def copy_1d(to: int, source: int, size: int, direction: int = ANY_DIRECTION) -> Copy:
    return Copy(Box(to, size, 1), Box(source, size, 1), (size, 1, 1), direction)


def _copy_peer(to: int, to_device: int, source: int, source_device: int, size: int) -> Copy:
    require(to_device == source_device == 0, "InvalidDevice")
    return copy_1d(to, source, size)


def _copy_2d(
    to: int, to_pitch: int, source: int, source_pitch: int, width: int, height: int, direction: int
) -> Copy:
    require(width <= min(to_pitch, source_pitch), "InvalidPitchValue")
    return Copy(
        Box(to, to_pitch, height), Box(source, source_pitch, height), (width, height, 1), direction
    )


def copy_3d(parameters: Pointer) -> Copy:
    given = parameters.get()
    require(not given.srcArray and not given.dstArray)
    to, source = (
        Box(side.ptr, side.pitch, side.ysize).moved(corner.x, corner.y, corner.z)
        for side, corner in ((given.dstPtr, given.dstPos), (given.srcPtr, given.srcPos))
    )
    return Copy(to, source, _extent(given.extent), given.kind)


def _copy_described(parameters: Pointer) -> Copy:
    """By a hip_Memcpy2D, or by a HIP_MEMCPY3D, which adds the third axis."""
    given = parameters.get()
    extent = (given.WidthInBytes, given.Height, getattr(given, "Depth", 1))

    def box(side: str) -> Box:
        def field(name: str) -> int:
            return getattr(given, side + name, 0)

        is_host = field("MemoryType") == header.constants["hipMemoryTypeHost"]
        whole = Box(
            field("Host" if is_host else "Device"),
            field("Pitch") or extent[0],
            field("Height") or extent[1],
        )
        return whole.moved(field("XInBytes"), field("Y"), field("Z"))

    return Copy(box("dst"), box("src"), extent)


def _in_symbol(symbol: int, size: int, offset: int, direction: int, wrong: str) -> int:
    refused = DIRECTIONS["hipMemcpyHostToHost"], DIRECTIONS[f"hipMemcpy{wrong}"]
    require(direction not in refused, "InvalidMemcpyDirection")
    address, room = modules.variable(symbol)
    require(offset + size <= room, reason=f"the variable has only {room} bytes")
    return address + offset


def copy_to_symbol(symbol: int, source: int, size: int, offset: int, direction: int) -> Copy:
    return copy_1d(
        _in_symbol(symbol, size, offset, direction, "DeviceToHost"), source, size, direction
    )


def copy_from_symbol(to: int, symbol: int, size: int, offset: int, direction: int) -> Copy:
    return copy_1d(to, _in_symbol(symbol, size, offset, direction, "HostToDevice"), size, direction)


def _fill_1d(element: int, to: int, value: int, count: int) -> Fill:
    return _fill_2d(element, to, count * element, value, count, 1)


def _fill_2d(element: int, to: int, pitch: int, value: int, count: int, height: int) -> Fill:
    return Fill(Box(to, pitch), (count * element, height, 1), value, element)


def _fill_3d(to: Any, value: int, extent: Any) -> Fill:
    return Fill(Box(to.ptr, to.pitch, to.ysize), _extent(extent), value)


def _extent(given: Any) -> Extent:
    return given.width, given.height, given.depth


# Each has a twin whose name ends in Async, and which takes a stream last.
MAKERS: dict[str, Callable[..., Operation]] = {
    **dict.fromkeys(["hipMemcpy", "hipMemcpyHtoD", "hipMemcpyDtoH", "hipMemcpyDtoD"], copy_1d),
    **dict.fromkeys(["hipMemcpyParam2D", "hipDrvMemcpy3D"], _copy_described),
    "hipMemcpyPeer": _copy_peer,
    "hipMemcpy2D": _copy_2d,
    "hipMemcpy3D": copy_3d,
    "hipMemcpyToSymbol": copy_to_symbol,
    "hipMemcpyFromSymbol": copy_from_symbol,
    "hipMemset": functools.partial(_fill_1d, 1),
    "hipMemset2D": functools.partial(_fill_2d, 1),
    "hipMemset3D": _fill_3d,
    **{f"hipMemsetD{8 * size}": functools.partial(_fill_1d, size) for size in (1, 2, 4)},
    **{f"hipMemsetD2D{8 * size}": functools.partial(_fill_2d, size) for size in (1, 2, 4)},
}


def _now(make: Callable[..., Operation], *arguments: Any) -> None:
    streams.submit(0, make(*arguments))
    ordering.wait_for(ordering.current.clock)


def _in_stream(make: Callable[..., Operation], *arguments: Any) -> None:
    streams.submit(arguments[-1], make(*arguments[:-1]))


for _name, _make in MAKERS.items():
    handlers[_name] = Handler(functools.partial(_now, _make))
    handlers[f"{_name}Async"] = Handler(functools.partial(_in_stream, _make))
handlers["hipDrvMemcpy2DUnaligned"] = handlers["hipMemcpyParam2D"]


@call()
def hipMemcpyWithStream(*arguments: int) -> None:
    _in_stream(copy_1d, *arguments)
    ordering.wait_for(ordering.current.clock)


@call()
def hipStreamWriteValue32(stream: int, address: int, value: int, flags: int) -> None:
    streams.submit(stream, _fill_1d(4, address, value, 1))


@call()
def hipStreamWriteValue64(stream: int, address: int, value: int, flags: int) -> None:
    streams.submit(stream, _fill_1d(8, address, value, 1))
