"""Finds dependent instructions that stand closer together than the ISA allows.

The hardware does not interlock these pairs. A compiler pads them, but cannot see into inline
assembly. The rules are those of the CDNA3 and CDNA4 ISA guides (4.5, and "Required Independent
Instructions") and of CDNA5's (5.7.2); the counts for WMMA are LLVM's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from workbench.emulator.decoder import Decoded
from workbench.emulator.operands import register_name
from workbench.emulator.program import Program
from workbench.probes.register_roles import LANE_SWAPS, M0_MASK, Role, Roles, roles_of

Waits = int | Callable[[Decoded], int]
VALU_PIPES = ("valu", "trans", "matrix")
# A 4x4 MFMA is too short to forward its result, and takes no longer on gfx950.
SHORTEST_PASSES = 2
FP4_FORMAT = 4


class Rule(NamedTuple):
    """`waits` may depend on the first instruction. `only` limits the registers that it covers."""

    pattern: str
    first: Role
    seconds: tuple[Role, ...]
    waits: Waits
    only: int = -1


class Hazard(NamedTuple):
    """Two instructions, by index, and the fewest wait states on any path between them."""

    first: int
    second: int
    pattern: str
    register: str
    needed: int
    found: int
    copies: int  # to or from LDS, on that path

    def missing(self) -> int:
        return self.needed - self.found


def _passes(decoded: Decoded) -> int:
    """How long an MFMA takes, in the 4 cycles of one wait state."""
    definition = decoded.definition
    assert definition
    size = definition.matrix[0]
    if definition.matrix_blocks > 1:
        return size // 2
    is_mixed_8_bit = definition.syntax == "matrix_formats" and min(decoded.fields["format"]) < 2
    return (8 if size == 32 else 4) * (2 if is_mixed_8_bit or _is_sgemm(decoded) else 1)


def _beside(wmma: Decoded) -> int:
    """How many vector instructions can issue while a WMMA runs."""
    assert wmma.definition
    if wmma.mnemonic.endswith("_iu8"):
        return 8
    if wmma.definition.syntax == "matrix_formats":
        return 1 if min(wmma.fields["format"]) == FP4_FORMAT else 4
    return 0 if _is_sgemm(wmma) else 1 if wmma.definition.matrix[2:] == (64, 8) else 4


def _slots(wmma: Decoded) -> int:
    return 0 if _is_sgemm(wmma) else _beside(wmma) + 1


def _is_copy(decoded: Decoded) -> bool:
    return decoded.definition is not None and decoded.definition.access.startswith("copy")


def _drains_valu(text: str) -> bool:
    return text == "s_wait_idle" or "depctr_va_vdst(0)" in text


def _is_sgemm(decoded: Decoded) -> bool:
    return decoded.mnemonic.endswith("_f32")


def _cdna_rules(generation: int) -> list[Rule]:
    """`generation` is 0 for gfx942 and 1 for gfx950, whose matrix results take one state longer."""

    def overlapping(mfma: Decoded) -> int:
        return _passes(mfma) + (0 if _is_sgemm(mfma) else 1 + generation)

    def finished(mfma: Decoded) -> int:
        is_short = _passes(mfma) == SHORTEST_PASSES and not _is_sgemm(mfma)
        return overlapping(mfma) + 2 - (generation if is_short else 0)

    def addend_read(mfma: Decoded) -> int:
        return 0 if _is_sgemm(mfma) else _passes(mfma) - 1

    valu = (Role.VALU_SOURCE, Role.VALU_RESULT)
    lanes = (Role.LANE_ACCESS_INPUT, Role.LANE_SWAP_INPUT)
    dot_users = (*valu, Role.MEMORY_SOURCE, Role.MATRIX_INPUT)
    scalar, exec_mask = Role.VALU_SCALAR_RESULT, Role.VALU_EXEC_RESULT
    return [
        Rule("MFMA result to VALU", Role.MATRIX_RESULT, valu, finished),
        Rule("MFMA result to memory", Role.MATRIX_RESULT, (Role.MEMORY_SOURCE,), finished),
        Rule("MFMA result to MFMA A or B", Role.MATRIX_RESULT, (Role.MATRIX_FACTOR,), finished),
        Rule("MFMA result to MFMA C", Role.MATRIX_RESULT, (Role.MATRIX_ADDEND,), overlapping),
        Rule("MFMA's C overwritten", Role.MATRIX_ADDEND, (Role.VALU_RESULT,), addend_read),
        Rule("VALU result to MFMA", Role.VALU_RESULT, (Role.MATRIX_INPUT,), 2),
        Rule("dot product result", Role.DOT_RESULT, dot_users, 3),
        Rule("VALU result to DPP", Role.VALU_RESULT, (Role.DPP_INPUT,), 2),
        Rule("VALU result to lane swap", Role.VALU_RESULT, (Role.LANE_SWAP_INPUT,), 2),
        Rule("VALU result to readlane", Role.VALU_RESULT, (Role.LANE_ACCESS_INPUT,), 1),
        Rule("trans result to VALU", Role.TRANS_RESULT, (Role.NON_TRANS_SOURCE,), 1),
        Rule("shifted result to VALU", Role.SHIFTED_RESULT, (Role.VALU_SOURCE,), 1),
        Rule("VALU's SGPR to memory", scalar, (Role.VMEM_SCALAR,), 5),
        Rule("VALU's SGPR to VALU", scalar, (Role.VALU_CONSTANT,), 2),
        Rule("VALU's SGPR to lane select", scalar, (Role.LANE_SELECT,), 4),
        Rule("VALU's VCC to div_fmas", scalar, (Role.DIVISION_FLAG,), 4),
        Rule("VALU's EXEC to DPP", exec_mask, (Role.DPP_INPUT,), 5),
        Rule("VALU's EXEC to lanes", exec_mask, (*lanes, Role.MATRIX_INPUT), 4),
        Rule("M0 to LDS address", Role.SALU_RESULT, (Role.LDS_BASE,), 1, M0_MASK),
        Rule("store data overwritten", Role.WIDE_STORE_DATA, (Role.VALU_RESULT,), 2),
    ]


def _gfx1250_rules() -> list[Rule]:
    valu = (Role.VALU_SOURCE, Role.VALU_RESULT)
    return [
        Rule("WMMA result to VALU", Role.MATRIX_RESULT, valu, _beside),
        Rule("WMMA result to WMMA A or B", Role.MATRIX_RESULT, (Role.MATRIX_FACTOR,), _slots),
        Rule("WMMA's A or B overwritten", Role.MATRIX_FACTOR, (Role.VALU_RESULT,), _beside),
        Rule("trans result to VALU", Role.TRANS_RESULT, (Role.NON_TRANS_SOURCE,), 1),
        Rule("trans source overwritten", Role.TRANS_SOURCE, (Role.NON_TRANS_RESULT,), 1),
    ]


@cache
def _rules_by_role(target: str) -> dict[Role, list[Rule]]:
    rules = _gfx1250_rules() if target == "gfx1250" else _cdna_rules(target == "gfx950")
    by_role = defaultdict(list)
    for rule in rules:
        by_role[rule.first].append(rule)
    return dict(by_role)


def padding(target: str, missing: int) -> str:
    """The instructions that supply `missing` wait states."""
    if target == "gfx1250":
        return f"{missing} more `v_nop`"
    return " and ".join(f"`s_nop {min(left, 16) - 1}`" for left in range(missing, 0, -16))


_on_any_path: "WeakKeyDictionary[Program, list[Hazard]]" = WeakKeyDictionary()


def hazards_in(program: Program, executed: Sequence[bool]) -> list[Hazard]:
    """Those on the paths through the instructions that ran."""
    if program not in _on_any_path:
        _on_any_path[program] = list(_Search(program, [True] * len(executed)).hazards())
    if all(executed) or not _on_any_path[program]:
        return _on_any_path[program]
    return list(_Search(program, executed).hazards())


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
        self.target = program.target.name
        self.roles: list[Roles] = [roles_of(decoded) for decoded in program.decoded]
        self.states = [self._wait_states(decoded) for decoded in program.decoded]
        duration = _slots if self.target == "gfx1250" else _passes
        self.matrix_passes = [
            duration(decoded) if Role.MATRIX_RESULT in roles else 0
            for decoded, roles in zip(program.decoded, self.roles, strict=True)
        ]
        passable = [
            ran and not _drains_valu(text)
            for ran, (_, _, text) in zip(executed, program.instructions, strict=True)
        ]
        self.successors = [
            [following for following in program.successors(index) if ran and passable[following]]
            for index, ran in enumerate(executed)
        ]

    def _wait_states(self, decoded: Decoded) -> int:
        """On gfx1250 only vector instructions count."""
        if self.target == "gfx1250":
            pipe = decoded.definition.pipe if decoded.definition else "valu"
            return pipe in VALU_PIPES or decoded.mnemonic == "v_nop"
        if decoded.mnemonic == "s_nop":
            return (decoded.immediate & 15) + 1
        return 2 if decoded.mnemonic in LANE_SWAPS else 1  # These issue at half rate.

    def hazards(self) -> Iterator[Hazard]:
        for first in range(len(self.roles)):
            demands = list(self._demands(first))
            horizon = max((needed for _, _, needed in demands), default=0)
            worst: dict[int, Hazard] = {}
            for arrival in self._within(first, horizon):
                for hazard in self._broken(demands, first, arrival):
                    known = worst.get(hazard.second, hazard)
                    worst[hazard.second] = max(known, hazard, key=Hazard.missing)
            yield from worst.values()

    def _demands(self, first: int) -> Iterator[tuple[Rule, int, int]]:
        """Each rule that starts here, with its registers and its wait states."""
        rules, decoded = _rules_by_role(self.target), self.program.decoded[first]
        for role, mask in self.roles[first].items():
            for rule in rules.get(role, ()):
                if covered := mask & rule.only:
                    needed = rule.waits if isinstance(rule.waits, int) else rule.waits(decoded)
                    yield rule, covered, needed

    def _within(self, first: int, horizon: int) -> Iterator[_Arrival]:
        """The instructions that can issue after fewer than `horizon` wait states."""
        seen, busy = set(), self.matrix_passes[first] - 1
        pending = [(index, 0, busy, 0, 0) for index in self.successors[first]]
        while pending:
            index, reached, pipe_free, rewritten, copies = state = pending.pop()
            issued = reached
            # A matrix operation cannot issue while the one before it is in the pipe.
            if self.matrix_passes[index]:
                issued = max(reached, pipe_free)
                pipe_free = issued + self.matrix_passes[index]
            if issued >= horizon or state in seen:
                continue
            seen.add(state)
            yield _Arrival(index, reached, issued, rewritten, copies)
            copies = min(horizon, copies + _is_copy(self.program.decoded[index]))
            rewritten |= self.roles[index].get(Role.SALU_RESULT, 0)
            after = (issued + self.states[index], pipe_free, rewritten, copies)
            pending += [(following, *after) for following in self.successors[index]]

    def _broken(
        self, demands: list[tuple[Rule, int, int]], first: int, arrival: _Arrival
    ) -> Iterator[Hazard]:
        second, reached, issued, rewritten, copies = arrival
        for rule, mask, needed in demands:
            for role in rule.seconds if issued < needed else ():
                shared = mask & self.roles[second].get(role, 0) & ~rewritten
                left = self._after_forwarding(rule, role, first, second, needed) if shared else 0
                if issued < left:
                    name = register_name((shared & -shared).bit_length() - 1, self.target)
                    yield Hazard(first, second, rule.pattern, name, left, reached, copies)

    def _after_forwarding(
        self, rule: Rule, role: Role, first: int, second: int, needed: int
    ) -> int:
        """An accumulation passes straight from one operation to the next of its kind."""
        earlier, later = self.program.decoded[first], self.program.decoded[second]
        if role == Role.MATRIX_ADDEND:
            if _is_sgemm(earlier) and not _is_sgemm(later):
                return 0
            if self.roles[first][rule.first] == self.roles[second][role]:
                return SHORTEST_PASSES if self.matrix_passes[first] == SHORTEST_PASSES else 0
            if _is_sgemm(later) and self.matrix_passes[first] == SHORTEST_PASSES:
                return min(needed, SHORTEST_PASSES + 1)
        elif rule.first == Role.DOT_RESULT and earlier.mnemonic == later.mnemonic:
            factors = [source.span for source in later.fields["src"][:2]]
            if role == Role.VALU_RESULT or earlier.writes[0] not in factors:
                return 0
        return needed
