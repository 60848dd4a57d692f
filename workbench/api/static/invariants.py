"""Finds work in a loop that gives the same result on every trip."""

from workbench.api.static.flow import Flow, Loop
from workbench.api.static.operations import EXEC, M0, is_vector

# Registers that the loop writes but whose value is the same on every trip, and who wrote each.
Settled = dict[int, int]


def invariant_work(flow: Flow, loop: Loop) -> list[int] | None:
    """The instructions' indices; None if the loop writes registers that cannot be told.

    Copies and writes to M0 or EXEC are left out: they put a value where it is needed.
    """
    operations = flow.operations
    if any(operations[index].is_opaque for index in loop.body):
        return None
    written = {register for index in loop.body for register in operations[index].writes}
    is_invariant: dict[int, bool] = {}

    def through(block: range, entering: Settled) -> Settled:
        settled = dict(entering)
        for index in block:
            operation = operations[index]
            steady = all(r in settled or r not in written for r in operation.reads)
            is_invariant[index] = operation.is_arithmetic and steady
            for register in operation.writes:
                settled.pop(register, None)
            if is_invariant[index]:
                settled.update(dict.fromkeys(operation.writes, index))
            if not EXEC.isdisjoint(operation.writes):
                # Lanes that were off during a write still hold whatever they held before.
                settled = {r: writer for r, writer in settled.items() if not is_vector(r)}
        return settled

    def merge(one: Settled, other: Settled) -> Settled:
        return dict(one.items() & other.items())

    entries = [b for b in loop.blocks if b == loop.header or set(flow.graph.pred[b]) - loop.blocks]
    at_entry: dict[int, Settled] = {entry: {} for entry in entries}
    flow.solve(loop.blocks, at_entry, through, merge)
    return [
        index
        for index in loop.body
        if is_invariant.get(index)
        and not operations[index].is_copy
        and {M0, *EXEC}.isdisjoint(operations[index].writes)
    ]
