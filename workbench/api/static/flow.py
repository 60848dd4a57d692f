"""A kernel's control-flow graph, its loops, and where each operand's value comes from."""

import heapq
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import networkx

from workbench.api.static.operations import Operation

State = TypeVar("State")
# The index of the instruction that wrote a value, and which of its results that is.
Definition = tuple[int, int]


@dataclass(frozen=True)
class Loop:
    """`blocks` and `body` (instruction indices) include those of inner loops."""

    header: int
    blocks: frozenset[int]
    body: tuple[int, ...]
    depth: int


class Flow:
    """A block is known by the index of its first instruction."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations
        starts = {0, len(operations)}
        for index, operation in enumerate(operations):
            if operation.target is not None:
                starts.add(operation.target)
            if operation.target is not None or not operation.falls_through:
                starts.add(index + 1)
        self.blocks = {low: range(low, high) for low, high in itertools.pairwise(sorted(starts))}
        self.graph = networkx.DiGraph()
        self.graph.add_nodes_from(self.blocks)
        for start, block in self.blocks.items():
            last = operations[block[-1]]
            successors = (last.target, block.stop if last.falls_through else None)
            self.graph.add_edges_from((start, to) for to in successors if to in self.blocks)

    @cached_property
    def loops(self) -> list[Loop]:
        """In the order of the code, an outer loop before those inside it."""
        return list(self._loops_in(self.graph, depth=1))

    @cached_property
    def innermost_loop(self) -> dict[int, int]:
        """For each instruction in a loop, that loop's position in `loops`."""
        return {index: number for number, loop in enumerate(self.loops) for index in loop.body}

    def _loops_in(self, graph: networkx.DiGraph, depth: int) -> Iterator[Loop]:
        # Unlike dominators, components also find hand-written loops that have two entries.
        for blocks in sorted(networkx.strongly_connected_components(graph), key=min):
            inner = networkx.DiGraph(graph.subgraph(blocks))
            if inner.number_of_edges():
                entries = [b for b in blocks if b == 0 or set(self.graph.pred[b]) - blocks]
                header = min(entries or blocks)
                body = tuple(index for start in sorted(blocks) for index in self.blocks[start])
                yield Loop(header, frozenset(blocks), body, depth)
                inner.remove_edges_from(list(inner.in_edges(header)))
                yield from self._loops_in(inner, depth + 1)

    def solve(
        self,
        blocks: Collection[int],
        entries: Mapping[int, State],
        through: Callable[[range, State], State],
        merge: Callable[[State, State], State],
    ) -> None:
        """Forward data flow to a fixed point: `through` sees each block's final state last."""
        states, pending = dict(entries), sorted(entries)
        while pending:
            start = heapq.heappop(pending)
            leaving = through(self.blocks[start], states[start])
            for successor in self.graph.succ[start]:
                if successor in blocks:
                    merged = merge(states[successor], leaving) if successor in states else leaving
                    if merged != states.get(successor):
                        states[successor] = merged
                        if successor not in pending:
                            heapq.heappush(pending, successor)

    def producers(self) -> dict[int, list[frozenset[Definition]]]:
        """For each register that an instruction reads, the results that may be in it."""
        Reaching = dict[int, frozenset[Definition]]
        found: dict[int, list[frozenset[Definition]]] = {}
        nothing: frozenset[Definition] = frozenset()

        def through(block: range, entering: Reaching) -> Reaching:
            state = dict(entering)
            for index in block:
                operation = self.operations[index]
                found[index] = [state.get(register, nothing) for register in operation.reads]
                for position, register in enumerate(operation.writes):
                    state[register] = frozenset([(index, position)])
            return state

        def merge(one: Reaching, other: Reaching) -> Reaching:
            return one | {r: one.get(r, nothing) | sources for r, sources in other.items()}

        roots = [start for start in self.blocks if start == 0 or not self.graph.pred[start]]
        entries: dict[int, Reaching] = {start: {} for start in roots}
        self.solve(self.blocks, entries, through, merge)
        return found
