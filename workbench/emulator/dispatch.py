"""Sets up what a GPU's command processor would: the arguments, and each wave's first registers.

The kernel descriptor and the initial state are those of LLVM's AMDGPU usage guide.
"""

import math
import os
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.emulator import console
from workbench.emulator.address_space import Region
from workbench.emulator.program import Program, program_of
from workbench.emulator.sampling import Extent
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import Feature
from workbench.toolchain.code_object import CodeObject, KernelInfo

ARGUMENTS, PACKET = 5 << 37, 7 << 37  # their addresses, below the zones of all other memory
ARGUMENT_PADDING = 64  # compilers widen their loads past the last argument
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
    """One launch. `cap` is the most wave-instructions that it may take."""

    code: CodeObject
    kernel: KernelInfo
    grid: Extent
    block: Extent
    dynamic_lds: int
    arguments: bytes
    code_address: int
    schedule: str | int
    cap: int | None = None
    keeps_footprint: bool = False

    @property
    def program(self) -> Program:
        return program_of(self.code, self.kernel)

    @property
    def lds_bytes(self) -> int:
        return self.kernel.lds_bytes + self.dynamic_lds

    def regions(self) -> list[Region]:
        arguments = np.frombuffer(self.arguments + bytes(ARGUMENT_PADDING), np.uint8)
        return [
            Region("kernel arguments", arguments, ARGUMENTS),
            Region("dispatch packet", np.frombuffer(self._packet(), np.uint8), PACKET),
        ]

    def for_core(self) -> dict[str, Any]:
        descriptor, target = Descriptor.of(self.kernel), self.code.target
        ids_follow = not target.has(Feature.IDS_IN_TRAP_REGISTERS)
        # Hardware that preloads arguments skips the code that would load them.
        skipped = target.isa.preload_prologue_bytes if descriptor.preloaded_dwords else 0
        entry = self.program.index_of.get(self.kernel.entry + skipped)
        if entry is None:
            raise WorkbenchError(f"{self.kernel.name} has no instruction at its entry")
        resident = self.code.occupancy(self.kernel, math.prod(self.block), self.dynamic_lds)
        return {
            "code_base": self.code_address,
            "entry": entry,
            "grid": self.grid,
            "block": self.block,
            "lds_declared": self.lds_bytes,
            "lds_allocated": target.lds_allocation(self.lds_bytes),
            "scratch_bytes": self._scratch_bytes(),
            "user_sgprs": self._user_sgprs(descriptor),
            "id_sgprs": _id_sgprs(descriptor) if ids_follow else [-1] * 3,
            "id_dimensions": min((descriptor.rsrc2 >> 11 & 3) + 1, 3),
            "capacity": resident.workgroups * target.compute_units,
            "mode": descriptor.mode,
            "landing": LANDINGS.get(self.schedule, SEEDED),
            "seed": self.schedule % 2**64 if isinstance(self.schedule, int) else 0,
            "patience": _patience(),
            **console.for_core(self.code),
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
        addresses = (self.code_address + self.kernel.descriptor_address, ARGUMENTS)
        return struct.pack("<HH3H2x3I2I2Q16x", 2, 3, *self.block, *items, *sizes, *addresses)

    def _user_sgprs(self, descriptor: Descriptor) -> list[int]:
        def pointer(address: int) -> list[int]:
            return [address % 2**32, address >> 32]

        # Scratch descriptor, packet, queue, arguments, dispatch id, flat scratch, scratch size.
        offered = [[0] * 4, pointer(PACKET), [0, 0], pointer(ARGUMENTS), [0, 0], [0, 0]]
        offered.append([self._scratch_bytes()])
        values = [
            value
            for bit, group in enumerate(offered)
            if descriptor.properties >> bit & 1
            for value in group
        ]
        for dword in descriptor.preloaded_dwords:
            values.append(int.from_bytes(self.arguments[4 * dword : 4 * dword + 4], "little"))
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
