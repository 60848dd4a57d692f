"""The program's process, as the server sees it: its memory and its stdio.

Each of its threads has a socket, and a thread here. core/connection.cpp is the other end.
"""

import ctypes
import functools
import mmap
import os
import socket
import struct
import threading
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from workbench.programs.hip import header
from workbench.programs.hip.errors import HipError, require

MESSAGE = struct.Struct("<128s48s112s")
LARGE = 1 << 20
ORDER = struct.Struct("<5Q")
Order = IntEnum(
    "Order", "FINISH READ WRITE LENGTH ALLOCATE MAP UNMAP PRINT LOOK_UP FOLDER CALL", start=0
)

_thread = threading.local()


class Message(NamedTuple):
    """A call, with its arguments as they lay in the registers and on the stack."""

    name: str
    registers: bytes
    stack: bytes


class ProgramEnded(BaseException):
    """The other end has closed."""


def attach(line: socket.socket) -> None:
    _thread.line = line


def is_attached() -> bool:
    return hasattr(_thread, "line")


def next_message() -> Message:
    name, registers, stack = MESSAGE.unpack(_receive(bytearray(MESSAGE.size)))
    return Message(name.rstrip(b"\0").decode(), registers, stack)


def order(kind: Order, *words: int) -> None:
    _send(_packed(kind, *words))


def read_rows(address: int, width: int, rows: int, pitch: int, into: Any) -> None:
    """Fills a contiguous buffer."""
    order(Order.READ, address, width, rows, pitch)
    _receive(into)
    _check(_word(), address)


def write_rows(address: int, width: int, rows: int, pitch: int, content: Any) -> None:
    order(Order.WRITE, address, width, rows, pitch)
    _send(content)
    _check(_word(), address)


def check_end(address: int, size: int) -> None:
    """Refuses a wild size before that much is set aside and sent."""
    if size > LARGE:
        _check(address + size < 1 << 57, address)
        read(address + size - 1, 1)


def read(address: int, size: int) -> bytearray:
    check_end(address, size)
    content = bytearray(size)
    read_rows(address, size, 1, 0, content)
    return content


def gather(places: Sequence[tuple[int, int]]) -> list[bytearray]:
    """Reads at each address so many bytes, all in one exchange."""
    _send(b"".join(_packed(Order.READ, address, size, 1) for address, size in places))
    answers = _receive(bytearray(sum(size + 8 for _, size in places)))
    pieces, start = [], 0
    for address, size in places:
        _check(answers[start + size], address)
        pieces.append(answers[start : start + size])
        start += size + 8
    return pieces


def write(address: int, content: bytes) -> None:
    write_rows(address, len(content), 1, 0, content)


def place(content: bytes) -> int:
    """The address of a lasting copy in the program."""
    order(Order.ALLOCATE, len(content) + 1)
    require(address := _word(), "OutOfMemory")
    write(address, content + b"\0")
    return address


@functools.cache
def text(content: str) -> int:
    return place(content.encode())


def share(size: int) -> tuple[int, mmap.mmap]:
    """New memory that both processes have: its address in the program, and our view of it."""
    order(Order.MAP, size)
    word, files, _, _ = socket.recv_fds(_thread.line, 8, 1)
    require(files, "OutOfMemory")
    try:
        return int.from_bytes(word, "little"), mmap.mmap(files[0], size)
    finally:
        os.close(files[0])


def print_to(descriptor: int, content: bytes) -> None:
    _send(_packed(Order.PRINT, descriptor, len(content)) + content)


def look_up(name: str) -> int:
    """The address of one of the library's functions, or 0."""
    order(Order.LOOK_UP, text(name))
    return _word()


def working_folder() -> str:
    """The program's, which may have changed since this process began."""
    order(Order.FOLDER)
    return Pointer(_word()).text()


class Pointer(int):
    """An address in the program, with the ctypes type of what lies there."""

    type: Any

    @classmethod
    def to(cls, kind: Any, address: int) -> "Pointer":
        pointer = cls(address)
        pointer.type = header.types[kind] if isinstance(kind, str) else kind
        return pointer

    def get(self) -> Any:
        return self.items(1)[0]

    def items(self, count: int) -> list[Any]:
        require(0 <= count <= LARGE and (self or not count))
        array = self.type * count
        return list(array.from_buffer(read(self, ctypes.sizeof(array))))

    def set(self, value: Any) -> None:
        self.set_items([value])

    def set_if_given(self, value: Any) -> None:
        if self:
            self.set(value)

    def set_items(self, values: Sequence[Any]) -> None:
        require(self)
        write(self, bytes((self.type * len(values))(*values)))

    def set_fields(self, **fields: Any) -> None:
        self.set(self.type(**fields))

    def text(self) -> str:
        require(self)
        order(Order.LENGTH, self)
        return os.fsdecode(bytes(read(self, _word())))

    def set_text(self, content: str, room: int) -> None:
        require(self and room > 0)
        write(self, content.encode()[: room - 1] + b"\0")


def _packed(kind: Order, *words: int) -> bytes:
    return ORDER.pack(kind, *(word % 2**64 for word in (*words, 0, 0, 0, 0)[:4]))


def _check(is_good: int, address: int) -> None:
    if not is_good:
        reason = f"the memory at {address:#x} is not all the program's, nor of a live allocation"
        raise HipError("InvalidValue", reason)


def _word() -> int:
    return int.from_bytes(_receive(bytearray(8)), "little")


def _send(content: Any) -> None:
    try:
        _thread.line.sendall(content)
    except ConnectionError:
        raise ProgramEnded from None


def _receive(buffer: Any) -> Any:
    rest = memoryview(buffer).cast("B")
    try:
        while rest and (count := _thread.line.recv_into(rest)):
            rest = rest[count:]
    except ConnectionError:
        raise ProgramEnded from None
    if rest:
        raise ProgramEnded
    return buffer
