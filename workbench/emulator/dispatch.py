"""Sets up what a GPU's command processor would: memory, and each wave's first registers.

The kernel descriptor and the initial state are those of LLVM's AMDGPU usage guide.
"""

import math
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.emulator.address_space import AddressSpace, Region, base_address
from workbench.emulator.program import Program, program_of
from workbench.emulator.sampling import Extent
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.toolchain.code_object import CodeObject, KernelInfo

CODE, ARGUMENTS, PACKET, FIRST_BUFFER = range(4)  # the regions
ARGUMENT_PADDING = 64  # compilers widen their loads past the last argument
PRELOAD_PROLOGUE_BYTES = 256
DYNAMIC_STACK_BYTES = 16 * 1024
MOST_SCRATCH_BYTES = 256 * 1024
DEFAULT_PATIENCE_SECONDS = 14.0
LANDINGS: dict[str | int, int] = {"early": 0, "late": 1}
SEEDED = 2


class Descriptor(NamedTuple):
    rsrc1: int
    rsrc2: int
    properties: int
    preload: int

    @classmethod
    def of(cls, kernel: KernelInfo) -> "Descriptor":
        return cls(*struct.unpack_from("<IIHH", kernel.descriptor, 48))

    @property
    def preloaded_dwords(self) -> range:
        first = self.preload >> 7
        return range(first, first + (self.preload & 0x7F))

    @property
    def mode(self) -> int:
        """The MODE register: rounding and denormals, and FP16_OVFL."""
        return (self.rsrc1 >> 12 & 0xFF) | (self.rsrc1 >> 26 & 1) << 23

    @property
    def uses_dynamic_stack(self) -> bool:
        return bool(self.properties >> 11 & 1)


@dataclass(frozen=True)
class Dispatch:
    """One launch. Each pointer is a name, an array and its offset among the arguments."""

    code: CodeObject
    kernel: KernelInfo
    grid: Extent
    block: Extent
    dynamic_lds: int
    arguments: bytes
    pointers: Sequence[tuple[str, NDArray[Any], int]]
    schedule: str | int

    @property
    def program(self) -> Program:
        return program_of(self.code, self.kernel)

    @property
    def lds_bytes(self) -> int:
        return self.kernel.lds_bytes + self.dynamic_lds

    @cached_property
    def memory(self) -> AddressSpace:
        image = np.frombuffer(bytearray(self.code.image(base_address(CODE))), np.uint8)
        arguments = np.frombuffer(bytearray(self.arguments + bytes(ARGUMENT_PADDING)), np.uint8)
        memory = AddressSpace(
            [
                Region("code object", image),
                Region("kernel arguments", arguments),
                Region("dispatch packet", np.frombuffer(self._packet(), np.uint8)),
                *(Region(name, array) for name, array, _ in self.pointers),
            ]
        )
        for index, (_, _, offset) in enumerate(self.pointers, FIRST_BUFFER):
            struct.pack_into("<Q", arguments.data, offset, memory.pointer(index))
        arguments.flags.writeable = False
        return memory

    def for_core(self) -> dict[str, Any]:
        descriptor, target = Descriptor.of(self.kernel), self.code.target
        is_gfx9 = target.name != "gfx1250"
        # Hardware that preloads arguments skips the code that would load them.
        skipped = PRELOAD_PROLOGUE_BYTES if descriptor.preloaded_dwords and is_gfx9 else 0
        entry = self.program.index_of.get(self.kernel.entry + skipped)
        if entry is None:
            raise WorkbenchError(f"{self.kernel.name} has no instruction at its entry")
        return {
            "regions": self.memory.for_core(),
            "code_base": base_address(CODE),
            "entry": entry,
            "grid": self.grid,
            "block": self.block,
            "lds_declared": self.lds_bytes,
            "lds_allocated": target.lds_allocation(self.lds_bytes),
            "scratch_bytes": self._scratch_bytes(),
            "user_sgprs": self._user_sgprs(descriptor),
            "id_sgprs": _id_sgprs(descriptor) if is_gfx9 else [-1] * 3,
            "id_dimensions": min((descriptor.rsrc2 >> 11 & 3) + 1, 3),
            "mode": descriptor.mode,
            "landing": LANDINGS.get(self.schedule, SEEDED),
            "seed": self.schedule % 2**64 if isinstance(self.schedule, int) else 0,
            "patience": _patience(),
        }

    def _scratch_bytes(self) -> int:
        stack = DYNAMIC_STACK_BYTES if Descriptor.of(self.kernel).uses_dynamic_stack else 0
        if self.kernel.scratch_bytes > MOST_SCRATCH_BYTES:
            raise Unsupported(
                f"{self.kernel.name} asks for more scratch memory than a lane can have"
            )
        return self.kernel.scratch_bytes + stack

    def _packet(self) -> bytes:
        """An HSA kernel dispatch packet."""
        items = [min(a * b, 2**32 - 1) for a, b in zip(self.grid, self.block, strict=True)]
        sizes = (self._scratch_bytes(), self.lds_bytes)
        addresses = (base_address(CODE) + self.kernel.descriptor_address, base_address(ARGUMENTS))
        return struct.pack("<HH3H2x3I2I2Q16x", 2, 3, *self.block, *items, *sizes, *addresses)

    def _user_sgprs(self, descriptor: Descriptor) -> list[int]:
        def pointer(region: int) -> list[int]:
            return [base_address(region) % 2**32, base_address(region) >> 32]

        # Scratch descriptor, packet, queue, arguments, dispatch id, flat scratch, scratch size.
        offered = [[0] * 4, pointer(PACKET), [0, 0], pointer(ARGUMENTS), [0, 0], [0, 0]]
        offered.append([self._scratch_bytes()])
        values = [
            value
            for bit, group in enumerate(offered)
            if descriptor.properties >> bit & 1
            for value in group
        ]
        arguments = self.memory.regions[ARGUMENTS].array.tobytes()
        for dword in descriptor.preloaded_dwords:
            values.append(int.from_bytes(arguments[4 * dword : 4 * dword + 4], "little"))
        return values[:32]


def _id_sgprs(descriptor: Descriptor) -> list[int]:
    """The workgroup's x, y and z follow the user's registers, each only if it is enabled."""
    enabled = [descriptor.rsrc2 >> bit & 1 for bit in (7, 8, 9)]
    first = descriptor.rsrc2 >> 1 & 31
    return [first + sum(enabled[:axis]) if enabled[axis] else -1 for axis in range(3)]


def _patience() -> float:
    text = os.environ.get("WORKBENCH_PATIENCE", "")
    try:
        seconds = float(text or DEFAULT_PATIENCE_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise WorkbenchError(f"WORKBENCH_PATIENCE is {text!r}; give seconds, or 0 for no limit")
    return seconds
