"""A variant of a pipeline on our tile library: its generated source, and its plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from workbench.api.kernel import Kernel, compile
from workbench.backends.interface import Extent
from workbench.fmha.pipelines.binding import bind, query_tiles
from workbench.fmha.pipelines.knobs import Knobs
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.pipelines.variant import Binding, Plan, Policy, Step
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Tensors
from workbench.fmha.reference.forward import Rows
from workbench.targets import find_target


@dataclass(frozen=True)
class TileVariant:
    """Shapes, strides and masks are run-time arguments, so many names share one code object."""

    name: str
    pipeline: str
    target: str
    tile: Tile
    knobs: Knobs = field(hash=False)
    policy: Policy = field(hash=False, repr=False)
    waves_per_simd: int = field(repr=False)  # That the compiler must leave registers for.
    arguments: ClassVar[str] = "AttentionArguments"  # The C++ type that `bind` packs.

    @property
    def threads(self) -> int:
        return self.tile.waves * find_target(self.target).wave_size

    @property
    def source(self) -> str:
        members = "".join(f"  {_member(name, value)};\n" for name, value in self.policy.items())
        return (
            f'#include "pipelines/{self.pipeline}.hpp"\n\n'
            f"struct Policy {{\n{members}}};\n\n"
            f"WB_KERNEL({self.threads}, {self.waves_per_simd})\n{self.entry}"
        )

    @property
    def entry(self) -> str:
        return (
            f"fmha_fwd_{self.pipeline}(const wb::{self.arguments} args"
            " WB_STAMP_PARAMETER WB_DUMP_PARAMETER) {\n"
            "  WB_STAMP_BEGIN();\n"
            "  WB_DUMP_BEGIN();\n"
            f"  wb::{self.pipeline}<Policy>(args);\n"
            "}\n"
        )

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        flags = find_target(self.target).pipeline_flags
        return compile(self.source, self.target, defines=defines, flags=flags, pad_hazards=True)

    def helpers(self, problem: Problem) -> Sequence[Kernel]:
        return ()

    def plan(self, problem: Problem, tensors: Tensors, kernel: Kernel | None = None) -> Plan:
        step = Step(kernel or self.compile(), self.bind(problem, tensors))
        return Plan([step], tensors.outputs, partial(self.rows, problem))

    def bind(self, problem: Problem, tensors: Tensors) -> Binding:
        target = find_target(self.target)
        return bind(problem, tensors, self.tile, target, bool(self.policy["kVectorised"]))

    def rows(self, problem: Problem, workgroup: Extent) -> list[Rows]:
        """The (sequence, head, query rows) that a workgroup writes."""
        head, position, sequence = map(int, workgroup)
        first = (query_tiles(problem, self.tile) - 1 - position) * self.tile.m0
        rows = range(first, min(first + self.tile.m0, problem.q_lengths[sequence]))
        return [(sequence, head, rows)] if rows else []


def _member(name: str, value: bool | int | str) -> str:
    if isinstance(value, str) and "::" in value:
        return f"static constexpr auto {name} = wb::{value}"
    if isinstance(value, str):
        return f"using {name} = wb::{value}"
    return f"static constexpr {type(value).__name__} {name} = {str(value).lower()}"


def kernel_name(problem: Problem, pipeline: str, tile: Tile, suffixes: list[str]) -> str:
    """The fields of Composable Kernel's generated names, then what its names cannot say."""
    p = problem
    waves, mma = f"r{tile.waves}x1x1", "w" + "x".join(map(str, tile.mma))
    mask = "nmask" if not p.mask.active else "mc" if p.mask.causal else "mg"
    bias = {"none": "nbias", "elementwise": "bias", "alibi": "alibi"}[p.bias_kind]
    fields = [
        f"fmha_fwd_d{tile.d}_{p.prec}_{'group' if p.group else 'batch'}_b{tile}",
        *(waves, waves, mma, mma, pipeline, f"v{p.vlayout}"),
        "psskddv",  # Every kernel checks both lengths and both head sizes.
        *(_switch("logits", p.logits_soft_cap), bias, mask, _switch("lse", p.lse)),
        *(_switch("dropout", p.p_drop), "nskip", "pertensor" if p.qscale == "pt" else "nqscale"),
        _switch("trload", pipeline.endswith("trload")),
        _switch("sink", p.mask.sinks or p.init_sink),
    ]
    return "_".join(fields + suffixes)


def _switch(name: str, on: object) -> str:
    return name if on else f"n{name}"
