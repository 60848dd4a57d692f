"""Lends a launch the memory behind its arrays and tensors."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.backends.tensors import borrowed, is_host_tensor
from workbench.emulator.address_space import Region
from workbench.emulator.device import Device
from workbench.programs.torch.exposure import map_exposed
from workbench.support.errors import Unsupported

_lock = threading.RLock()


class Pointing(NamedTuple):
    """Bytes that hold the host address of `base`."""

    content: bytes
    base: Any


class Loan:
    """`args` are those of `Kernel.launch`."""

    def __init__(self, device: Device, values: dict[str, Any], undo: ExitStack) -> None:
        self._device, self._undo = device, undo
        self._at_host: set[int] = set()
        self._exposed = map_exposed(device)
        self._memory = [array for _, array in self._exposed]
        self.args = {name: self._argument(name, value) for name, value in values.items()}

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Whatever a kernel writes within it is undone."""
        spans = [Region("", array).bytes for array in self._memory if array.flags.writeable]
        saved = [span.copy() for span in spans]
        try:
            yield
        finally:
            for span, content in zip(spans, saved, strict=True):
                span[:] = content

    def _argument(self, name: str, value: Any) -> Any:
        if isinstance(value, Pointing):
            self._map_at_host_address(Region(name, _arrays(name, value.base)[1]))
            return value.content
        if value is None or isinstance(value, np.generic):
            return value
        if not isinstance(value, np.ndarray) and not is_host_tensor(value):
            return self._address(name, value)
        view, whole = _arrays(name, value)
        if not view.size:
            return view
        part, region = Region(name, view), Region(name, whole)
        if part.size == region.size:
            region = part
        start = view.ctypes.data
        if (mapped := self._device.find(region.host)) and mapped.holds(region.host, region.size):
            self._map_at_host_address(region)
            return np.uint64(start)
        self._memory.append(region.array)
        if region is part:
            return view
        # A kernel may reach from a view into the rest of its storage, as it may on a GPU.
        allocation = self._device.adopt(whole, name)
        self._undo.callback(self._device.free, allocation)
        return np.uint64(allocation.address + start - region.host)

    def _address(self, name: str, value: Any) -> np.uint64:
        """Triton takes anything that has a `data_ptr`, such as a wrapper of `hipMalloc`'s."""
        address = value.data_ptr()
        allocation = self._device.find(address)
        if allocation is None and address:
            raise Unsupported(
                f"{name} is a {type(value).__name__} outside the emulated GPU's memory; give a "
                "NumPy array, or a tensor that is on the host or was made under emulation"
            )
        self._memory += [allocation.array] if allocation else []
        return np.uint64(address)

    def _map_at_host_address(self, region: Region) -> None:
        """Under the argument's name, for this launch, where it is mapped already."""
        device, mapped = self._device, self._device.find(region.host)
        if mapped and (mapped.address in self._at_host or mapped.size != region.size):
            return
        if mapped:
            device.free(mapped)
            self._undo.callback(device.add, mapped)
        self._undo.callback(device.free, device.adopt(region.array, region.name, True))
        self._at_host.add(region.host)
        self._memory.append(region.array)


@contextmanager
def lent(device: Device, values: dict[str, Any]) -> Iterator[Loan]:
    with _lock, ExitStack() as undo:
        yield Loan(device, values, undo)


def _arrays(name: str, value: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The array, and the one that it is a view of."""
    if is_host_tensor(value):
        return borrowed(name, value)
    whole = value
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    return np.asarray(value), np.asarray(whole)
