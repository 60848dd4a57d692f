"""The one GPU of this process, and the handles to what a program has made on it."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from workbench.model.devices import Device, device_for
from workbench.programs.emulation import Emulation, Settings, process_emulation
from workbench.programs.hip.errors import HipError

Thing = TypeVar("Thing")


@dataclass
class State:
    """`fault` is the status of a kernel that went wrong. It stays until the device is reset."""

    target: str = ""
    fault: str | None = None


state = State()
resets: list[Callable[[], None]] = []  # what hipDeviceReset does
# No two handles are ever equal, and none is the address of a kernel's stub.
_numbers = itertools.count(1 << 44, 16)


@functools.cache
def model() -> Device:
    return device_for(state.target)


@functools.cache
def emulation() -> Emulation:
    return process_emulation() or Emulation(Settings(target=state.target))


class Handles(dict[int, Thing], Generic[Thing]):
    """A handle that is not here ends the call with `status`."""

    def __init__(self, status: str = "InvalidValue") -> None:
        self.status = status

    def __missing__(self, handle: int) -> Thing:
        raise HipError(self.status)

    def add(self, thing: Thing) -> int:
        handle = next(_numbers)
        self[handle] = thing
        return handle

    def remove(self, handle: int) -> Thing:
        thing = self[handle]
        del self[handle]
        return thing
