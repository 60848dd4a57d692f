"""Calls that launch a kernel."""

import math
from dataclasses import dataclass
from typing import Any

from workbench.backends.interface import Extent
from workbench.programs.emulation import process_emulation
from workbench.programs.hip import events, gpu, header, host, memory, modules, streams
from workbench.programs.hip.calls import call, say_once
from workbench.programs.hip.errors import require
from workbench.programs.hip.functions import resident
from workbench.programs.hip.graph import Operation
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.ordering import ordering
from workbench.support.errors import KernelFault, WorkbenchError
from workbench.toolchain.names import demangle

# What the emulator's message says, and the status that HIP has for it.
FAULTS = {
    "assertion": "Assert",
    "loop for ever": "LaunchTimeOut",
    "deadlock": "LaunchTimeOut",
    " bytes at ": "IllegalAddress",
}
END = header.constants["HIP_LAUNCH_PARAM_END"]


@dataclass(frozen=True)
class Launch(Operation):
    """`handle` is the function as the program named it."""

    kind = "Kernel"
    handle: int
    function: modules.Function
    grid: Extent
    block: Extent
    lds: int
    arguments: bytes

    def run(self) -> None:
        """As on a GPU, a launch that goes wrong is seen in the calls that follow it."""
        require(self.function.module.is_loaded, "InvalidHandle", "its module was unloaded")
        kernel = self.function.kernel
        try:
            with memory.mirrored():
                shape, order = (self.grid, self.block), ordering.of_launch()
                gpu.emulation().launch(kernel, *shape, self.arguments, self.lds, order)
        except WorkbenchError as error:
            statuses = (status for sign, status in FAULTS.items() if sign in str(error))
            is_fault = isinstance(error, KernelFault)
            gpu.state.fault = next(statuses, "LaunchFailure") if is_fault else "NotSupported"
            if not process_emulation():  # `workbench exec` reports it, from the capture.
                say_once(f"{demangle(kernel.name)}: {error}")


def extent(size: Any) -> Extent:
    return size.x, size.y, size.z


def prepare(
    handle: int, grid: Extent, block: Extent, lds: int, pointers: int, extra: int = 0
) -> Launch:
    """The arguments are copied now: from where `pointers` lead, or from a buffer in `extra`."""
    function = modules.function(handle)
    info, target = function.kernel.info, function.kernel.code.target
    lanes = math.prod(block)
    misshapen = "InvalidValue" if handle == function.handle else "InvalidConfiguration"
    shape = f"a grid of {grid} workgroups of {block} lanes"
    is_possible = 0 < lanes <= target.max_block and all(
        0 < groups * size < 2**32 for groups, size in zip(grid, block, strict=True)
    )
    require(is_possible, misshapen, f"no GPU runs {shape}")
    fits = lanes <= info.max_block and info.required_block in (None, block)
    require(fits, "LaunchFailure", f"{shape} is outside the kernel's launch bounds")
    needed = info.lds_bytes + lds
    require(needed <= target.lds_bytes, reason=f"{needed} bytes of LDS exceed {target.lds_bytes}")
    require(not (pointers and extra))
    return Launch(handle, function, grid, block, lds, _arguments(function, pointers, extra))


def _arguments(function: modules.Function, pointers: int, extra: int) -> bytes:
    declared = function.arguments
    if not declared:
        return b""
    if extra:
        first, start, second, _, end = Pointer.to(header.ADDRESS, extra).items(5)
        require((first, second, end) == (1, 2, END))  # the buffer, its size and the end
        addresses = [start + argument.offset for argument in declared]
    else:
        addresses = Pointer.to(header.ADDRESS, pointers).items(len(declared))
    data = bytearray(max(argument.offset + argument.size for argument in declared))
    pieces = host.gather([(at, one.size) for at, one in zip(addresses, declared, strict=True)])
    for argument, piece in zip(declared, pieces, strict=True):
        data[argument.offset : argument.offset + argument.size] = piece
    return bytes(data)


def _submit(stream: int, launch: Launch, start: int = 0, stop: int = 0) -> None:
    require(all(event in events.events for event in (start, stop) if event))
    if start:
        events.hipEventRecord(start, stream)
    streams.submit(stream, launch)
    if stop:
        events.hipEventRecord(stop, stream)


def _cooperative(launch: Launch) -> Launch:
    room = resident(launch.handle, math.prod(launch.block), launch.lds) * gpu.model().compute_units
    require(math.prod(launch.grid) <= room, "CooperativeLaunchTooLarge")
    kinds = [argument.kind for argument in launch.function.kernel.info.arguments]
    reason = "the runtime lacks the state that a cooperative group's grid barrier needs"
    require("hidden_multigrid_sync_arg" not in kinds, "NotSupported", reason)
    return launch


def _with_attributes(launch: Launch, configuration: Any) -> Launch:
    attributes = Pointer.to("hipLaunchAttribute", configuration.attrs)
    for attribute in attributes.items(configuration.numAttrs):
        is_known = attribute.id in header.enums["hipLaunchAttributeID"].values()
        require(is_known, "NotSupported", f"the emulator lacks launch attribute {attribute.id}")
        is_cooperative = attribute.id == header.constants["hipLaunchAttributeCooperative"]
        if is_cooperative and attribute.val.cooperative:
            _cooperative(launch)
    return launch


@call("hipExtLaunchKernel")
def hipLaunchKernel(
    function: int,
    grid: Any,
    block: Any,
    pointers: int,
    lds: int,
    stream: int,
    *events_and_flags: int,
) -> None:
    _submit(
        stream, prepare(function, extent(grid), extent(block), lds, pointers), *events_and_flags[:2]
    )


@call()
def hipLaunchCooperativeKernel(
    function: int, grid: Any, block: Any, pointers: int, lds: int, stream: int
) -> None:
    _submit(stream, _cooperative(prepare(function, extent(grid), extent(block), lds, pointers)))


@call()
def hipLaunchKernelExC(configuration: Pointer, function: int, pointers: int) -> None:
    given = configuration.get()
    sizes = extent(given.gridDim), extent(given.blockDim), given.dynamicSmemBytes
    _submit(given.stream, _with_attributes(prepare(function, *sizes, pointers), given))


@call()
def hipModuleLaunchKernel(function: int, *words: int) -> None:
    x, y, z, width, height, depth, lds, stream, pointers, extra = words
    require(function in modules.functions, "InvalidHandle")
    _submit(stream, prepare(function, (x, y, z), (width, height, depth), lds, pointers, extra))


@call()
def hipModuleLaunchCooperativeKernel(function: int, *words: int) -> None:
    x, y, z, width, height, depth, lds, stream, pointers = words
    _submit(
        stream, _cooperative(prepare(function, (x, y, z), (width, height, depth), lds, pointers))
    )


@call()
def hipExtModuleLaunchKernel(function: int, *words: int) -> None:
    """Its grid counts lanes."""
    x, y, z, width, height, depth, lds, stream, pointers, extra, start, stop, _ = words
    require(width and height and depth, "InvalidConfiguration")
    is_whole = x % width == y % height == z % depth == 0
    require(is_whole, "NotSupported", "the emulator runs only whole workgroups")
    grid, block = (x // width, y // height, z // depth), (width, height, depth)
    _submit(stream, prepare(function, grid, block, lds, pointers, extra), start, stop)


@call()
def hipDrvLaunchKernelEx(configuration: Pointer, function: int, pointers: int, extra: int) -> None:
    given = configuration.get()
    grid = given.gridDimX, given.gridDimY, given.gridDimZ
    block = given.blockDimX, given.blockDimY, given.blockDimZ
    launch = prepare(function, grid, block, given.sharedMemBytes, pointers, extra)
    _submit(given.hStream, _with_attributes(launch, given))
