"""Calls that add a node to a graph, and that read or change what it does."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from workbench.programs.hip import copies, events, host, launches, pools
from workbench.programs.hip.calls import Handler, call, handlers
from workbench.programs.hip.copies import Box, Copy, Fill
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Child, Operation, graphs, nodes
from workbench.programs.hip.graphs import executables
from workbench.programs.hip.host import Pointer
from workbench.programs.hip.streams import HostCall

Kind = TypeVar("Kind", bound=Operation)
Maker = Callable[..., Operation]


def _kernel(parameters: Pointer) -> Operation:
    given = parameters.get()
    sizes = launches.extent(given.gridDim), launches.extent(given.blockDim), given.sharedMemBytes
    return launches.prepare(given.func, *sizes, given.kernelParams, given.extra)


def _fill(parameters: Pointer) -> Operation:
    given = parameters.get()
    require(given.elementSize in (1, 2, 4) and given.width and given.height)
    width = given.width * given.elementSize
    box = Box(given.dst, given.pitch if given.height > 1 else width)
    return Fill(box, (width, given.height, 1), given.value, given.elementSize)


def _host_call(parameters: Pointer) -> Operation:
    given = parameters.get()
    return HostCall(given.fn, (given.userData,))


def _allocation(parameters: Pointer) -> Operation:
    given = parameters.get()
    require(given.bytesize)
    operation = pools.Allocate(given.bytesize)
    given.dptr = operation.block.address
    parameters.set(given)
    return operation


# What makes an operation from a call's last arguments. Then the call that adds it as a node, and
# the one that sets it: hipGraph... for a graph, and hipGraphExec... for an executable.
MAKERS: list[tuple[Maker, str, str | None]] = [
    (Operation, "EmptyNode", None),
    (_kernel, "KernelNode", "KernelNodeSetParams"),
    (copies.copy_3d, "MemcpyNode", "MemcpyNodeSetParams"),
    (copies.copy_1d, "MemcpyNode1D", "MemcpyNodeSetParams1D"),
    (copies.copy_from_symbol, "MemcpyNodeFromSymbol", "MemcpyNodeSetParamsFromSymbol"),
    (copies.copy_to_symbol, "MemcpyNodeToSymbol", "MemcpyNodeSetParamsToSymbol"),
    (_fill, "MemsetNode", "MemsetNodeSetParams"),
    (_host_call, "HostNode", "HostNodeSetParams"),
    (events.Record, "EventRecordNode", "EventRecordNodeSetEvent"),
    (events.Wait, "EventWaitNode", "EventWaitNodeSetEvent"),
    (lambda graph: Child(graphs[graph].clone()), "ChildGraphNode", None),
    (_allocation, "MemAllocNode", None),
    (pools.Free, "MemFreeNode", None),
]


def _add(make: Maker, result: Pointer, graph: int, after: Pointer, count: int, *rest: Any) -> None:
    require(result)
    earlier = [nodes[handle] for handle in after.items(count)]
    result.set(graphs[graph].add(make(*rest), earlier).handle)


def _set(make: Maker, node: int, *rest: Any) -> None:
    operation = make(*rest)
    require(nodes[node].operation.kind == operation.kind)
    nodes[node].operation = operation


def _set_in_executable(make: Maker, executable: int, node: int, *rest: Any) -> None:
    executables[executable].replace(node, make(*rest))


for _make, _noun, _setter in MAKERS:
    handlers[f"hipGraphAdd{_noun}"] = Handler(functools.partial(_add, _make))
    if _setter:
        handlers[f"hipGraph{_setter}"] = Handler(functools.partial(_set, _make))
        handlers[f"hipGraphExec{_setter}"] = Handler(functools.partial(_set_in_executable, _make))


@call()
def hipGraphExecChildGraphNodeSetParams(executable: int, node: int, graph: int) -> None:
    executables[executable].replace(node, Child(graphs[graph]))


def _operation(node: int, kind: type[Kind]) -> Kind:
    operation = nodes[node].operation
    if not isinstance(operation, kind) or operation.kind != kind.kind:
        raise HipError("InvalidValue")
    return operation


@call()
def hipGraphKernelNodeGetParams(node: int, result: Pointer) -> None:
    launch = _operation(node, launches.Launch)
    start = host.place(launch.arguments)
    addresses = (start + argument.offset for argument in launch.function.arguments)
    result.set_fields(
        func=launch.handle,
        gridDim=launch.grid,
        blockDim=launch.block,
        sharedMemBytes=launch.lds,
        kernelParams=host.place(b"".join(one.to_bytes(8, "little") for one in addresses)),
    )


@call()
def hipGraphMemcpyNodeGetParams(node: int, result: Pointer) -> None:
    copy = _operation(node, Copy)
    to, source = (
        (box.address, box.pitch, copy.extent[0], box.rows) for box in (copy.to, copy.source)
    )
    result.set_fields(dstPtr=to, srcPtr=source, extent=copy.extent, kind=copy.direction)


@call()
def hipGraphMemsetNodeGetParams(node: int, result: Pointer) -> None:
    fill = _operation(node, Fill)
    result.set_fields(
        dst=fill.to.address,
        pitch=fill.to.pitch,
        value=fill.value,
        elementSize=fill.element,
        width=fill.extent[0] // fill.element,
        height=fill.extent[1],
    )


@call()
def hipGraphHostNodeGetParams(node: int, result: Pointer) -> None:
    host_call = _operation(node, HostCall)
    result.set_fields(fn=host_call.function, userData=host_call.arguments[0])


@call()
def hipGraphChildGraphNodeGetGraph(node: int, result: Pointer) -> None:
    result.set(_operation(node, Child).graph.handle)


@call()
def hipGraphEventRecordNodeGetEvent(node: int, result: Pointer) -> None:
    result.set(_operation(node, events.Record).handle)


@call()
def hipGraphEventWaitNodeGetEvent(node: int, result: Pointer) -> None:
    result.set(_operation(node, events.Wait).handle)
