"""A kernel's instructions, decoded, with their control flow resolved."""

from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from workbench.emulator.decoder import Decoded, Modes, decode, refused
from workbench.emulator.native import core, simd_level
from workbench.emulator.waits import QUEUES, capacities
from workbench.support.errors import Unsupported
from workbench.targets import Feature, Target
from workbench.targets.hazards import MatrixOp
from workbench.toolchain.code_object import CodeObject, KernelInfo

if TYPE_CHECKING:
    import pandas as pd

_programs: "WeakKeyDictionary[CodeObject, dict[str, Program]]" = WeakKeyDictionary()


class Program:
    """`instructions`, `decoded` and `targets` run in parallel; a target is an index or None."""

    def __init__(self, code: CodeObject, kernel: KernelInfo) -> None:
        self.target = code.target
        if kernel.wave_size != self.target.wave_size:
            raise Unsupported(f"{self.target.name} has no waves of {kernel.wave_size} lanes")
        self.instructions = code.instructions(kernel)
        self.index_of = {pc: index for index, (pc, _, _) in enumerate(self.instructions)}
        self.added_no_ops = {self.index_of[pc] for pc in code.added_no_ops if pc in self.index_of}
        self.decoded = [decode(text, self.target) for _, _, text in self.instructions]
        self.targets = [self._branch_target(index) for index in range(len(self.decoded))]
        self._apply_modes()
        self._native: dict[str, Any] = {}

    def native(self) -> Any:
        level = simd_level()
        if level not in self._native:
            outside = len(self.decoded)
            entries = [
                (pc, size, outside if target is None else target, decoded.fields)
                for (pc, size, _), target, decoded in zip(
                    self.instructions, self.targets, self.decoded, strict=True
                )
            ]
            facts = (self.target.features, self.target.wave_size, capacities(self.target))
            self._native[level] = core().Program(*facts, entries)
        return self._native[level]

    def successors(self, index: int) -> list[int]:
        """Where control can go next, except through a register."""
        definition = self.decoded[index].definition
        leaves = definition is not None and definition.syntax == "leaves"
        following = [] if leaves or index + 1 == len(self.decoded) else [index + 1]
        target = self.targets[index]
        return following if target is None else [*following, target]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """What each instruction declares about itself."""
        import pandas as pd

        rows = [
            {"pc": pc, "size": size, "text": text, **_declarations(decoded)}
            for (pc, size, text), decoded in zip(self.instructions, self.decoded, strict=True)
        ]
        targets = [-1 if target is None else target for target in self.targets]
        return pd.DataFrame(rows).assign(target=targets)

    def _branch_target(self, index: int) -> int | None:
        displacement = self.decoded[index].displacement
        pc, size, _ = self.instructions[index]
        return None if displacement is None else self.index_of.get(pc + size + displacement)

    def _apply_modes(self) -> None:
        """Decodes again each instruction that runs under a mode, which compilers set statically."""
        if all(_modes_after(decoded, Modes(), self.target) == Modes() for decoded in self.decoded):
            return
        reaching: list[set[Modes]] = [set() for _ in self.decoded]
        for root in range(len(self.decoded)):
            pending = [] if reaching[root] else [(root, Modes())]
            while pending:
                index, modes = pending.pop()
                if modes not in reaching[index]:
                    reaching[index].add(modes)
                    after = _modes_after(self.decoded[index], modes, self.target)
                    pending += [(following, after) for following in self.successors(index)]
        for index, (_, _, text) in enumerate(self.instructions):
            first, *others = (decode(text, self.target, modes) for modes in reaching[index])
            if any(other.fields != first.fields for other in others):
                first = refused(text, "the registers that it names depend on the path to it")
            self.decoded[index] = first


def program_of(code: CodeObject, kernel: KernelInfo) -> Program:
    programs = _programs.setdefault(code, {})
    if kernel.name not in programs:
        programs[kernel.name] = Program(code, kernel)
    return programs[kernel.name]


def _modes_after(decoded: Decoded, modes: Modes, target: Target) -> Modes:
    match decoded.mnemonic:
        case "s_set_vgpr_msb":
            return modes._replace(msb=decoded.immediate & 0xFF)
        case "s_setreg_imm32_b32" if decoded.writes and target.has(Feature.BANKED_REGISTERS):
            # Any such write to MODE also sets the MSBs, from bits 19:12, destination lowest.
            bits = decoded.fields["src"][0].value >> 12
            return modes._replace(msb=(bits >> 2 & 0x3F) | (bits & 3) << 6)
        case "s_set_gpr_idx_on" | "s_set_gpr_idx_off":
            return modes._replace(indexed=decoded.immediate)
    return modes


def _declarations(decoded: Decoded) -> dict[str, Any]:
    definition = decoded.definition
    waits = decoded.fields.get("wait", [-1] * len(QUEUES))
    matrix = decoded.matrix or MatrixOp(size=0, depth=0, blocks=1, inputs="", bits=0)
    return {
        "mnemonic": decoded.mnemonic,
        "pipe": definition.pipe if definition else "misc",
        "queue": _queue(decoded),
        "access": definition.access if definition else "none",
        "lane_bytes": definition.lane_bytes * definition.pieces if definition else 0,
        **{f"wait_{queue}": limit for queue, limit in zip(QUEUES[1:], waits[1:], strict=True)},
        "matrix_m": matrix.size,
        "matrix_n": matrix.size,
        "matrix_k": matrix.depth,
        "matrix_bits": matrix.bits,
        "matrix_blocks": matrix.blocks,
        "cache_policy": decoded.fields.get("cache_policy"),
        "dpp": "lanes_enabled" in decoded.fields,
        "immediate": decoded.immediate,
        "reads": decoded.reads,
        "writes": decoded.writes,
        "refusal": decoded.refusal,
    }


def _queue(decoded: Decoded) -> str:
    if decoded.definition is None:
        return "none"
    returns = decoded.definition.queue == "store" and decoded.writes
    return "load" if returns else decoded.definition.queue
