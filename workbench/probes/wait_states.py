"""Finds dependent instructions that stand closer together than the ISA allows.

The hardware does not interlock these pairs. A compiler pads them, but cannot see into inline
assembly. Each target states its own rules.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from workbench.emulator.decoder import Decoded
from workbench.emulator.operands import register_name
from workbench.emulator.program import Program
from workbench.probes.register_roles import LANE_SWAPS, Roles, roles_of
from workbench.targets import Target
from workbench.targets.hazards import MatrixWaits, Role, Rule

VALU_PIPES = ("valu", "trans", "matrix")
LONGEST_S_NOP = 16
NO_MATRIX = MatrixWaits(0, 0, 0, 0)


class Hazard(NamedTuple):
    """Two instructions, by index, and the fewest wait states on any path between them."""

    first: int
    second: int
    pattern: str
    register: str
    needed: int
    found: int
    copies: int  # to or from LDS, on that path
    is_mended: bool = False  # by no-ops that the workbench added, and `found` leaves out

    def missing(self) -> int:
        return self.needed - self.found


def _is_copy(decoded: Decoded) -> bool:
    return decoded.definition is not None and decoded.definition.access.startswith("copy")


def _drains_valu(text: str) -> bool:
    return text == "s_wait_idle" or "depctr_va_vdst(0)" in text


def padding(target: Target, missing: int) -> str:
    """The instructions that supply `missing` wait states."""
    if target.isa.hazards.counts_only_vector:
        return f"{missing} more `{target.isa.hazards.no_op}`"
    left = range(missing, 0, -LONGEST_S_NOP)
    return " and ".join(f"`s_nop {min(states, LONGEST_S_NOP) - 1}`" for states in left)


_on_any_path: "WeakKeyDictionary[Program, list[Hazard]]" = WeakKeyDictionary()


def hazards_in(program: Program, executed: Sequence[bool]) -> list[Hazard]:
    """Those on the paths through the instructions that ran, as the compiler left them."""
    if program not in _on_any_path:
        _on_any_path[program] = _as_compiled(program, [True] * len(executed))
    if all(executed) or not _on_any_path[program]:
        return _on_any_path[program]
    return _as_compiled(program, executed)


def _as_compiled(program: Program, executed: Sequence[bool]) -> list[Hazard]:
    search = _Search(program, executed)
    remaining = list(search.hazards())
    if not program.added_no_ops:
        return remaining
    pairs = {(hazard.first, hazard.second) for hazard in remaining}
    for index in program.added_no_ops:
        search.states[index] = 0
    return [
        one._replace(is_mended=(one.first, one.second) not in pairs) for one in search.hazards()
    ]


class _Demand(NamedTuple):
    """A rule that starts at an instruction, with the registers that it covers there."""

    rule: Rule
    registers: int
    needed: int


class _Arrival(NamedTuple):
    """Wait states until an instruction is next, and until it issues."""

    instruction: int
    reached: int
    issued: int
    rewritten: int  # the registers that scalar instructions wrote on the way
    copies: int


class _Search:
    def __init__(self, program: Program, executed: Sequence[bool]) -> None:
        self.program = program
        self.table = program.target.isa.hazards
        self.rules: dict[Role, list[Rule]] = defaultdict(list)
        for rule in self.table.rules:
            self.rules[rule.first].append(rule)
        self.roles: list[Roles] = [roles_of(decoded) for decoded in program.decoded]
        self.states = [self._wait_states(decoded) for decoded in program.decoded]
        ops = [decoded.matrix for decoded in program.decoded]
        waits = {op: self.table.matrix_waits(op) if op else NO_MATRIX for op in set(ops)}
        self.matrix = [waits[op] for op in ops]
        passable = [
            ran and not _drains_valu(text)
            for ran, (_, _, text) in zip(executed, program.instructions, strict=True)
        ]
        self.successors = [
            [following for following in program.successors(index) if ran and passable[following]]
            for index, ran in enumerate(executed)
        ]

    def _wait_states(self, decoded: Decoded) -> int:
        if self.table.counts_only_vector:
            pipe = decoded.definition.pipe if decoded.definition else "valu"
            return pipe in VALU_PIPES or decoded.mnemonic == "v_nop"
        if decoded.mnemonic == "s_nop":
            return decoded.immediate % LONGEST_S_NOP + 1
        return 2 if decoded.mnemonic in LANE_SWAPS else 1  # These issue at half rate.

    def hazards(self) -> Iterator[Hazard]:
        for first in range(len(self.roles)):
            demands = list(self._demands(first))
            horizon = max((demand.needed for demand in demands), default=0)
            worst: dict[int, Hazard] = {}
            for arrival in self._within(first, horizon):
                for hazard in self._broken(demands, first, arrival):
                    known = worst.get(hazard.second, hazard)
                    worst[hazard.second] = max(known, hazard, key=Hazard.missing)
            yield from worst.values()

    def _demands(self, first: int) -> Iterator[_Demand]:
        for role, registers in self.roles[first].items():
            for rule in self.rules.get(role, ()):
                waits = rule.waits
                needed = waits if isinstance(waits, int) else getattr(self.matrix[first], waits)
                yield _Demand(rule, registers, needed)

    def _within(self, first: int, horizon: int) -> Iterator[_Arrival]:
        """The instructions that can issue after fewer than `horizon` wait states."""
        seen, busy = set(), self.matrix[first].next_matrix - 1
        pending = [(index, 0, busy, 0, 0) for index in self.successors[first]]
        while pending:
            index, reached, pipe_free, rewritten, copies = state = pending.pop()
            issued = reached
            # A matrix operation cannot issue while the one before it is in the pipe.
            if passes := self.matrix[index].next_matrix:
                issued = max(reached, pipe_free)
                pipe_free = issued + passes
            if issued >= horizon or state in seen:
                continue
            seen.add(state)
            yield _Arrival(index, reached, issued, rewritten, copies)
            copies = min(horizon, copies + _is_copy(self.program.decoded[index]))
            rewritten |= self.roles[index].get(Role.SALU_RESULT, 0)
            after = (issued + self.states[index], pipe_free, rewritten, copies)
            pending += [(following, *after) for following in self.successors[index]]

    def _broken(self, demands: list[_Demand], first: int, arrival: _Arrival) -> Iterator[Hazard]:
        second, reached, issued, rewritten, copies = arrival
        for rule, mask, needed in demands:
            for role in rule.seconds if issued < needed else ():
                shared = mask & self.roles[second].get(role, 0) & ~rewritten
                left = self._after_forwarding(rule, role, first, second, needed) if shared else 0
                if issued < left:
                    name = register_name((shared & -shared).bit_length() - 1, self.program.target)
                    yield Hazard(first, second, rule.pattern, name, left, reached, copies)

    def _after_forwarding(
        self, rule: Rule, role: Role, first: int, second: int, needed: int
    ) -> int:
        """An accumulation passes straight from one operation to the next of its kind."""
        earlier, later = self.program.decoded[first], self.program.decoded[second]
        if role == Role.MATRIX_ADDEND:
            waits, is_f32 = self.matrix[first], later.matrix and later.matrix.inputs == "f32"
            needed = waits.as_f32_addend if is_f32 else waits.as_other_addend
            if self.roles[first][rule.first] == self.roles[second][role]:
                return min(needed, waits.accumulated)
        elif rule.first == Role.DOT_RESULT and earlier.mnemonic == later.mnemonic:
            factors = [source.span for source in later.fields["src"][:2]]
            if role == Role.VALU_RESULT or earlier.writes[0] not in factors:
                return 0
        return needed
