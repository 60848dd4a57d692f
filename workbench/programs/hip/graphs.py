"""Calls that shape, instantiate and launch graphs."""

from dataclasses import dataclass
from typing import Any

from workbench.programs.hip import gpu, header, host, streams
from workbench.programs.hip.calls import call
from workbench.programs.hip.errors import HipError, require
from workbench.programs.hip.graph import Child, Graph, Node, Operation, graphs, nodes
from workbench.programs.hip.host import Pointer


@dataclass(frozen=True)
class Sequence(Operation):
    """A child graph, as it was at one moment."""

    kind = "Graph"
    operations: list[Operation]

    def run(self) -> None:
        for operation in self.operations:
            if not gpu.state.fault:
                operation.run()


class Executable:
    """A graph as it was when instantiated. Its steps are known by the handles of its nodes."""

    def __init__(self, graph: Graph, flags: int) -> None:
        self.flags = flags
        self.handles = [node.handle for node in graph.nodes]
        self.shape = _shape(graph)
        self.steps = {node.handle: frozen(node.operation) for node in graph.in_order()}
        self.disabled: set[int] = set()

    def replace(self, handle: int, operation: Operation) -> None:
        require(handle in self.steps and self.steps[handle].kind == operation.kind)
        self.steps[handle] = frozen(operation)


executables = gpu.Handles[Executable]()


def frozen(operation: Operation) -> Operation:
    if isinstance(operation, Child):
        return Sequence([frozen(node.operation) for node in operation.graph.in_order()])
    return operation


def _shape(graph: Graph) -> list[set[int]]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    return [{positions[earlier] for earlier in node.after} for node in graph.nodes]


@call()
def hipGraphCreate(result: Pointer, flags: int) -> None:
    require(result and not flags)
    result.set(Graph().handle)


@call()
def hipGraphClone(result: Pointer, graph: int) -> None:
    require(result)
    result.set(graphs[graph].clone().handle)


@call()
def hipGraphNodeFindInClone(result: Pointer, original: int, clone: int) -> None:
    twins = [node.handle for node in graphs[clone].nodes if node.original == original != 0]
    require(twins)
    result.set(twins[0])


@call()
def hipGraphDestroy(graph: int) -> None:
    graphs[graph].destroy()


@call()
def hipGraphDestroyNode(node: int) -> None:
    nodes[node].graph.remove(nodes[node])


def _edges(graph: int, starts: Pointer, ends: Pointer, count: int) -> list[tuple[Node, Node]]:
    pairs = zip(starts.items(count), ends.items(count), strict=True)
    edges = [(nodes[start], nodes[end]) for start, end in pairs]
    owner = graphs[graph]
    require(all(start.graph is end.graph is owner and start is not end for start, end in edges))
    return edges


@call()
def hipGraphAddDependencies(*arguments: Any) -> None:
    for start, end in _edges(*arguments):
        require(start not in end.after)
        end.after.append(start)


@call()
def hipGraphRemoveDependencies(*arguments: Any) -> None:
    for start, end in _edges(*arguments):
        require(start in end.after)
        end.after.remove(start)


def _give(count: Pointer, *lists: tuple[Pointer, list[Node]]) -> None:
    """A program asks first for the count alone, and then for as many as it has room for."""
    length = len(lists[0][1])
    if any(result for result, _ in lists):
        require((room := count.get()) <= host.LARGE)
        length = min(length, room)
        for result, found in lists:
            result.set_items([node.handle for node in found[:length]] + [0] * (room - length))
    count.set(length)


@call()
def hipGraphGetNodes(graph: int, result: Pointer, count: Pointer) -> None:
    _give(count, (result, graphs[graph].nodes))


@call()
def hipGraphGetRootNodes(graph: int, result: Pointer, count: Pointer) -> None:
    _give(count, (result, [node for node in graphs[graph].nodes if not node.after]))


@call()
def hipGraphGetEdges(graph: int, starts: Pointer, ends: Pointer, count: Pointer) -> None:
    edges = [(start, end) for end in graphs[graph].nodes for start in end.after]
    _give(count, (starts, [start for start, _ in edges]), (ends, [end for _, end in edges]))


@call()
def hipGraphNodeGetDependencies(node: int, result: Pointer, count: Pointer) -> None:
    _give(count, (result, nodes[node].after))


@call()
def hipGraphNodeGetDependentNodes(handle: int, result: Pointer, count: Pointer) -> None:
    node = nodes[handle]
    _give(count, (result, [other for other in node.graph.nodes if node in other.after]))


@call()
def hipGraphNodeGetType(node: int, result: Pointer) -> None:
    result.set(header.constants[f"hipGraphNodeType{nodes[node].operation.kind}"])


@call()
def hipGraphInstantiateWithFlags(result: Pointer, graph: int, flags: int) -> None:
    require(result and flags < 16)
    result.set(executables.add(Executable(graphs[graph], flags)))


@call()
def hipGraphInstantiate(result: Pointer, graph: int, *error_log: int) -> None:
    hipGraphInstantiateWithFlags(result, graph, 0)


@call()
def hipGraphInstantiateWithParams(result: Pointer, graph: int, parameters: Pointer) -> None:
    given = parameters.get()
    hipGraphInstantiateWithFlags(result, graph, given.flags)
    given.errNode_out = given.result_out = 0
    parameters.set(given)


@call()
def hipGraphUpload(executable: int, stream: int) -> None:
    require(executable in executables)
    streams.find(stream)


@call()
def hipGraphLaunch(handle: int, stream: int) -> None:
    executable = executables[handle]
    enabled = [step for node, step in executable.steps.items() if node not in executable.disabled]
    streams.submit(stream, Sequence(enabled))


@call()
def hipGraphExecUpdate(handle: int, graph_handle: int, culprit: Pointer, outcome: Pointer) -> None:
    executable, graph = executables[handle], graphs[graph_handle]

    def report(result: str, node: int = 0) -> None:
        culprit.set(node)
        outcome.set(header.constants[f"hipGraphExecUpdate{result}"])
        if result != "Success":
            raise HipError("GraphExecUpdateFailure")

    if len(graph.nodes) != len(executable.handles):
        report("ErrorTopologyChanged")
    pairs = list(zip(executable.handles, graph.nodes, strict=True))
    for (old, node), before, now in zip(pairs, executable.shape, _shape(graph), strict=True):
        step, operation = executable.steps[old], node.operation
        if step.kind != operation.kind:
            report("ErrorNodeTypeChanged", node.handle)
        if getattr(step, "direction", None) != getattr(operation, "direction", None):
            report("ErrorParametersChanged", node.handle)
        if before != now:
            report("ErrorTopologyChanged", node.handle)
    report("Success")
    for old, node in pairs:
        executable.replace(old, node.operation)


@call()
def hipGraphExecGetFlags(executable: int, flags: Pointer) -> None:
    flags.set(executables[executable].flags)


@call()
def hipGraphExecDestroy(executable: int) -> None:
    executables.remove(executable)


def _disabled(handle: int, node: int) -> set[int]:
    executable = executables[handle]
    require(executable.steps.get(node, Operation).kind in ("Kernel", "Memcpy", "Memset"))
    return executable.disabled


@call()
def hipGraphNodeGetEnabled(executable: int, node: int, result: Pointer) -> None:
    result.set(node not in _disabled(executable, node))


@call()
def hipGraphNodeSetEnabled(executable: int, node: int, is_enabled: int) -> None:
    disabled = _disabled(executable, node)
    (disabled.discard if is_enabled else disabled.add)(node)
