"""What every pipeline gives, whoever wrote it: a variant, and from that a plan of launches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from workbench.api.kernel import Kernel
from workbench.backends.interface import Extent
from workbench.backends.options import LaunchOptions, Sample
from workbench.fmha.pipelines.knobs import Knobs
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import Array, Tensors
from workbench.fmha.reference.forward import Rows

if TYPE_CHECKING:
    from workbench.api.launch import Launch

Policy = Mapping[str, bool | int | str]  # Text names a C++ type or an enumerator.


class Variant(Protocol):
    """A pipeline with all of its compile-time choices made. Only `plan` needs the arrays."""

    @property
    def name(self) -> str: ...
    @property
    def pipeline(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def tile(self) -> Tile: ...
    @property
    def knobs(self) -> Knobs: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def source(self) -> str:
        """Text that changes whenever the variant does."""

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        """The main kernel."""

    def helpers(self, problem: Problem) -> Sequence[Kernel]:
        """The kernels that the plan launches beside the main one."""

    def plan(self, problem: Problem, tensors: Tensors, kernel: Kernel | None = None) -> Plan:
        """`kernel` stands in for the variant's own build of the main one."""


class Binding(NamedTuple):
    grid: Extent
    block: Extent
    args: Any
    lds: int = 0  # Dynamic LDS.


class Step(NamedTuple):
    """A launch that is yet to run."""

    kernel: Kernel
    binding: Binding

    @property
    def is_empty(self) -> bool:
        return 0 in self.binding.grid

    def run(self, options: LaunchOptions) -> Launch | None:
        return None if self.is_empty else self.kernel.launch(*self.binding, **vars(options))


@dataclass(frozen=True)
class Plan:
    """Launches that run in order, and hand results on through the workspaces."""

    steps: Sequence[Step]
    outputs: Mapping[str, Array]
    # The output rows that one workgroup of the main step works on.
    rows: Callable[[Extent], list[Rows]]
    workspaces: Mapping[str, Array] = field(default_factory=dict)
    main: int = 0  # The step that reports and probes are about.
    # Widens a sample of the main step to one for each step, which together finish its rows.
    widen: Callable[[Sample], Sequence[Sample]] | None = None

    @property
    def main_step(self) -> Step:
        return self.steps[self.main]

    def run(self, options: LaunchOptions) -> list[Launch | None]:
        """A launch for each step, or None where its grid is empty."""
        samples: Sequence[Sample] = [options.sample] * len(self.steps)
        if self.widen and options.sample is not None:
            samples = self.widen(options.sample)
        pairs = zip(self.steps, samples, strict=True)
        return [step.run(replace(options, sample=sample)) for step, sample in pairs]
