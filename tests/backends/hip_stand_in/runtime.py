"""What the stand-in does: HIP's documented behaviour, with the emulator as its GPU.

Device addresses are not host addresses and fresh memory holds garbage, so a missing copy shows.
"""

import ctypes
import inspect
import itertools
import struct
import traceback

import numpy as np
from hip import hip

from workbench.backends.arguments import pack_arguments
from workbench.backends.emulator import EmulatorBackend
from workbench.backends.interface import Request
from workbench.backends.options import LaunchOptions
from workbench.emulator.address_space import Region
from workbench.emulator.device import Device
from workbench.support.errors import KernelFault, WorkbenchError
from workbench.toolchain.code_object import CodeObject

HANDLER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
GPUS = [
    ("Stand-in MI300X", "gfx942:sramecc+:xnack-"),
    ("Stand-in MI355X", "gfx950:sramecc+:xnack-"),
]
ADDRESS_STEP = 1 << 34
MEMORY_BYTES = 1 << 28


class Refusal(Exception):
    """Holds the name of the status to return."""


def store(pointer, value, kind=ctypes.c_uint64):
    kind.from_address(pointer).value = value


class Runtime:
    def __init__(self, library):
        self.gpus = GPUS
        self.device = 0
        self.calls = []
        self.failures = {}  # position in `calls` -> status
        self.sticky = None
        self.launches = 0  # the nth launch takes n milliseconds
        self.milliseconds = 0.0
        self.handles = {}
        self.queued = []  # events, in the order of the stream
        self._next_handle = itertools.count(0x100 * ADDRESS_STEP, ADDRESS_STEP)
        self._handler = HANDLER(self._dispatch)
        slot = ctypes.c_void_p.in_dll(ctypes.CDLL(library), "stand_in_handler")
        slot.value = ctypes.cast(self._handler, ctypes.c_void_p).value

    def _dispatch(self, name, arguments):
        method = getattr(self, name.decode())
        status = self.sticky or self.failures.get(len(self.calls))
        self.calls.append(name.decode())
        try:
            if not status:
                method(*arguments[: len(inspect.signature(method).parameters)])
        except Refusal as refusal:
            status = refusal.args[0]
        except Exception:
            traceback.print_exc()
            status = "hipErrorUnknown"
        return status if isinstance(status, int) else hip.hipError_t[status or "hipSuccess"].value

    def _create(self, pointer, value):
        handle = next(self._next_handle)
        self.handles[handle] = value
        store(pointer, handle)

    def _lookup(self, handle):
        if handle not in self.handles:
            raise Refusal("hipErrorInvalidHandle")
        return self.handles[handle]

    def _destroy(self, handle):
        self._lookup(handle)
        del self.handles[handle]

    def _memory_from(self, address):
        block = self.handles.get(address - address % ADDRESS_STEP)
        return block[address % ADDRESS_STEP :] if isinstance(block, np.ndarray) else None

    hipFree = hipModuleUnload = hipEventDestroy = _destroy

    def hipGetDeviceCount(self, count):
        store(count, len(self.gpus), ctypes.c_int)
        if not self.gpus:
            raise Refusal("hipErrorNoDevice")

    def hipGetDevice(self, device):
        store(device, self.device, ctypes.c_int)

    def hipSetDevice(self, device):
        if device >= len(self.gpus):
            raise Refusal("hipErrorInvalidDevice")
        self.device = device

    def hipGetDevicePropertiesR0600(self, name, architecture, device):
        for field, text in zip((name, architecture), self.gpus[device], strict=True):
            ctypes.memmove(field, text.encode(), len(text))

    def hipMalloc(self, pointer, size):
        if size > MEMORY_BYTES:
            raise Refusal("hipErrorOutOfMemory")
        if size:
            self._create(pointer, np.full(size, 0xCD, np.uint8))
        else:
            store(pointer, 0)

    def hipMemcpy(self, to, source, size, to_device, to_host):
        memory = self._memory_from(to if to_device else source)
        if not (to_device or to_host) or memory is None or size > memory.size:
            raise Refusal("hipErrorInvalidValue")
        device = memory.ctypes.data
        ctypes.memmove(device if to_device else to, source if to_device else device, size)

    def hipModuleLoadData(self, module, image):
        # The call has no size, so the runtime finds the end from the ELF header.
        table, entry_size, entries = struct.unpack("<40xQ10xHH", ctypes.string_at(image, 62))
        code = CodeObject(ctypes.string_at(image, table + entry_size * entries))
        if not self.gpus[self.device][1].startswith(code.target.name):
            raise Refusal("hipErrorNoBinaryForGpu")
        self._create(module, code)

    def hipModuleGetFunction(self, function, module, name):
        names = list(self._lookup(module).kernels)
        if ctypes.string_at(name).decode() not in names:
            raise Refusal("hipErrorNotFound")
        store(function, module + 1 + names.index(ctypes.string_at(name).decode()))

    def hipModuleLaunchKernel(self, function, gx, gy, gz, bx, by, bz, lds, kernarg, size):
        code = self._lookup(function - function % ADDRESS_STEP)
        kernel = list(code.kernels.values())[function % ADDRESS_STEP - 1]
        grid, block = (gx, gy, gz), (bx, by, bz)
        data = ctypes.string_at(kernarg, size) if kernel.kernarg_bytes else b""
        device = Device()
        for address, memory in self.handles.items():
            if isinstance(memory, np.ndarray):
                device.add(Region("allocation", memory, address))
        try:
            arguments = pack_arguments(kernel, data, grid, block, lds)
            EmulatorBackend(device).launch(
                Request(
                    code, kernel, grid, block, lds, arguments, LaunchOptions("auto", False, False)
                )
            )
        except KernelFault:
            self.sticky = (
                "hipErrorIllegalAddress"  # a launch is asynchronous: later calls report it
            )
        except WorkbenchError:
            raise Refusal("hipErrorInvalidValue") from None
        self.launches += 1
        self.milliseconds += self.launches

    def hipEventCreateWithFlags(self, event):
        self._create(event, None)

    def hipEventRecord(self, event):
        self._lookup(event)
        self.handles[event] = self.milliseconds
        self.queued.append(event)

    def hipEventSynchronize(self, event):
        self._lookup(event)
        if event in self.queued:
            del self.queued[: self.queued.index(event) + 1]

    def hipEventElapsedTime(self, milliseconds, start, stop):
        if None in (self._lookup(start), self._lookup(stop)):
            raise Refusal("hipErrorInvalidHandle")
        if start in self.queued or stop in self.queued:
            raise Refusal("hipErrorNotReady")
        store(milliseconds, self.handles[stop] - self.handles[start], ctypes.c_float)
