"""A graph of operations, as a stream captures it or as a program builds it."""

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from workbench.programs.hip import gpu
from workbench.programs.hip.errors import HipError, require


class Operation:
    """What a stream or a graph's node does. `kind` ends its hipGraphNodeType."""

    kind: ClassVar[str] = "Empty"

    def run(self) -> None:
        pass


class Node:
    """`original` is the handle of the node that this is a clone of."""

    def __init__(self, graph: "Graph", operation: Operation, after: list["Node"]) -> None:
        self.graph, self.operation, self.after = graph, operation, after
        self.handle = nodes.add(self)
        self.original = 0


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.handle = graphs.add(self)

    def add(self, operation: Operation, after: Iterable[Node]) -> Node:
        after = list(after)
        require(all(node.graph is self for node in after) and len(set(after)) == len(after))
        self.nodes.append(Node(self, operation, after))
        return self.nodes[-1]

    def remove(self, node: Node) -> None:
        self.nodes.remove(node)
        for other in self.nodes:
            other.after = [earlier for earlier in other.after if earlier is not node]
        _release(node)

    def leaves(self) -> set[Node]:
        return set(self.nodes).difference(*(node.after for node in self.nodes))

    def in_order(self) -> list[Node]:
        try:
            sorter = graphlib.TopologicalSorter({node: node.after for node in self.nodes})
            return list(sorter.static_order())
        except graphlib.CycleError:
            raise HipError("InvalidValue", "the graph's dependencies form a circle") from None

    def clone(self) -> "Graph":
        clone = Graph()
        twins = {node: clone.add(_cloned(node.operation), []) for node in self.nodes}
        for node, twin in twins.items():
            twin.after, twin.original = [twins[earlier] for earlier in node.after], node.handle
        return clone

    def destroy(self) -> None:
        del graphs[self.handle]
        for node in self.nodes:
            _release(node)
        self.nodes = []


@dataclass(frozen=True)
class Child(Operation):
    """It becomes a sequence of operations when its parent is instantiated."""

    kind = "Graph"
    graph: Graph


def _cloned(operation: Operation) -> Operation:
    return Child(operation.graph.clone()) if isinstance(operation, Child) else operation


def _release(node: Node) -> None:
    del nodes[node.handle]
    if isinstance(node.operation, Child):
        node.operation.graph.destroy()


graphs = gpu.Handles[Graph]()
nodes = gpu.Handles[Node]()
