"""A tensor whose `data_ptr()` the program has asked for is mapped at that address while it lives.

The program may have put the address in a table, or given it to HIP.
"""

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numpy.typing import NDArray

from workbench.backends.tensors import storage_bytes
from workbench.emulator.device import Allocation, Device
from workbench.programs.hip.library import library_path
from workbench.support.errors import WorkbenchError

_lock = threading.RLock()
_hip_path = cache(library_path)


class _State(threading.local):
    is_in_triton = False


_state = _State()


@contextmanager
def inside_triton() -> Iterator[None]:
    """Triton asks every argument for its address, only to see how it is aligned."""
    before, _state.is_in_triton = _state.is_in_triton, True
    try:
        yield
    finally:
        _state.is_in_triton = before


class _Exposure:
    def __init__(self, storage: Any) -> None:
        self.array, self.span = storage_bytes(storage), _span(storage)
        self.mapped: weakref.WeakKeyDictionary[Device, Allocation] = weakref.WeakKeyDictionary()
        self.is_registered = False
        self.end = weakref.finalize(storage, _unmap, id(storage))
        self.end.atexit = False

    def map_into(self, device: Device) -> None:
        first, size = self.span
        # Two storages have the same memory if both were made from one NumPy array.
        if size and not device.find(first) and not device.find(first + size - 1):
            name = f"the tensor at {first:#x}"
            self.mapped[device] = device.adopt(self.array, name, at_host_address=True)

    def register_with_hip(self) -> None:
        """Our libamdhip64 has its GPU in another process, which copies registered memory."""
        if not self.is_registered and self.span[1] and (hip := _loaded_hip()):
            first, size = self.span
            status = hip.hipHostRegister(ctypes.c_void_p(first), ctypes.c_size_t(size), 0)
            self.is_registered = not status


_exposures: dict[int, _Exposure] = {}  # by the id of the storage


def expose(device: Device, storage: Any) -> None:
    if _state.is_in_triton:
        return
    with _lock:
        if id(storage) not in _exposures:
            _exposures[id(storage)] = _Exposure(storage)
        _exposures[id(storage)].map_into(device)
        _exposures[id(storage)].register_with_hip()


def unmap_if_moved(storage: Any) -> None:
    """`resize_` and `share_memory_` free the memory under a storage."""
    if (exposure := _exposures.get(id(storage))) and exposure.span != _span(storage):
        exposure.end()


def map_exposed(device: Device) -> list[tuple[Any, NDArray[Any]]]:
    """Also those of an earlier emulation. Gives each storage, to keep it alive, and its bytes."""
    found = []
    with _lock:
        for exposure in list(_exposures.values()):
            if alive := exposure.end.peek():
                unmap_if_moved(alive[0])
            if alive and exposure.end.alive:
                exposure.map_into(device)
                found.append((alive[0], exposure.array))
    return found


def _unmap(key: int) -> None:
    exposure = _exposures.pop(key)
    for device, allocation in list(exposure.mapped.items()):
        device.free(allocation)
    if exposure.is_registered and (hip := _loaded_hip()):
        hip.hipHostUnregister(ctypes.c_void_p(exposure.span[0]))


def _loaded_hip() -> ctypes.CDLL | None:
    """Ours, if the program has loaded it."""
    try:
        return ctypes.CDLL(_hip_path(), os.RTLD_NOLOAD)
    except (OSError, WorkbenchError):
        return None


def _span(storage: Any) -> tuple[int, int]:
    return storage.data_ptr(), storage.nbytes()
