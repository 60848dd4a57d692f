"""A user's own kernel, described once so that it runs wherever one of our pipelines does."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from workbench.api.kernel import Kernel
from workbench.api.triton_kernel import TritonKernel, from_triton
from workbench.backends.validation import as_extent, whole_number
from workbench.fmha.pipelines.binding import Binding
from workbench.fmha.problem import Problem, flags
from workbench.fmha.problem.inputs import Tensors, make_tensors
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.toolchain.names import spellings

Position = tuple[int, int, int]

# Few kernels take every mask, so `mask` stands for three features.
_MASKS = frozenset({"causal", "window", "bottom_right"})
FEATURES = frozenset({*Problem().needs, *_MASKS, "gqa", "strides"})


def features_of(problem: Problem) -> set[str]:
    """`problem.features`, and what all of our pipelines serve but another kernel may not."""
    mask = problem.mask
    needs = {
        "causal": mask.causal,
        "window": mask.active and not mask.causal,
        "bottom_right": mask.bottom_right,
        "gqa": problem.h != problem.h_k,
        "strides": not (problem.iperm and problem.operm),
    }
    return set(problem.features - {"mask"}) | {name for name, needed in needs.items() if needed}


class OwnPipeline:
    """Give it as `pipeline=` to `wb.run`, `wb.sweep`, `wb.attention` and `wb.hard_cases`.

    kernel    A Kernel; a function (problem, target) that returns one; or a `@triton.jit` function.
    bind      A function (problem, tensors) that returns (grid, block, args) and perhaps dynamic
              LDS, as for `Kernel.launch`; for Triton, (grid, keyword arguments). It may raise
              `wb.Unsupported`.
    only      CK's flags that the kernel is built for, such as "-prec=fp16 -d=64".
    features  What else it serves; any other problem is refused by name.
    tile      The query rows of a workgroup and the keys of an iteration, to place the hard cases.
    rows      A function (problem, (x, y, z)) that lists the (sequence, head, range of rows) that a
              workgroup writes. Only `sample=` needs it.
    """

    def __init__(
        self,
        kernel: Kernel | Callable[[Problem, str], Kernel],
        bind: Callable[[Problem, Tensors], tuple[Any, ...]],
        *,
        only: str = "",
        features: Iterable[str] | str = (),
        tile: tuple[int, int] = (64, 64),
        rows: Callable[[Problem, Position], list[Rows]] | None = None,
        name: str | None = None,
    ) -> None:
        if not (isinstance(kernel, Kernel) or callable(kernel)) or not callable(bind):
            raise WorkbenchError("OwnPipeline takes a Kernel (or a function), then a function")
        if not isinstance(tile, tuple | list) or len(tile) != 2:
            raise WorkbenchError(f"tile is (query rows, keys), not {tile!r}")
        self.kernel, self.bind, self.rows = kernel, bind, rows
        self.tile = whole_number("tile", tile[0], 1), whole_number("tile", tile[1], 1)
        symbol = kernel.name if isinstance(kernel, Kernel) else getattr(kernel, "__name__", "own")
        self.name = name or spellings(symbol)[-1]
        self.only = read_only_flags(only)
        self.features = _read_features(features) | features_of(Problem(**self.only))
        # Nothing can tell whether `bind` has changed, so saved results belong to this object.
        self.identity = uuid.uuid4().hex

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"OwnPipeline({self.name}, features={sorted(self.features)})"

    @property
    def is_triton(self) -> bool:
        return type(self.kernel).__module__.startswith("triton.")

    def variant(
        self,
        problem: Problem,
        target: str,
        knobs: Mapping[str, object],
        tensors: Tensors | None = None,
    ) -> OwnVariant:
        """Triton specialises a kernel for its `tensors`: by default the problem's usual ones."""
        if reasons := list(self._objections(problem, knobs)):
            raise Unsupported(f"{self.name} {', and '.join(reasons)}")
        kernel = self.kernel
        if self.is_triton:
            kernel = self.specialised(problem, tensors or make_tensors(problem, target), target)[1]
        elif not isinstance(kernel, Kernel):
            kernel = kernel(problem, target)
        if not isinstance(kernel, Kernel):
            raise WorkbenchError(f"{self.name} returned {type(kernel).__name__}, not a Kernel")
        if (built_for := kernel.code.target.name) != target:
            raise Unsupported(f"{self.name} is built for target={built_for!r}, not {target}")
        return OwnVariant(self, kernel, kernel.name, self.name, target, self.identity)

    def specialised(self, problem: Problem, t: Tensors, target: str) -> tuple[Any, TritonKernel]:
        grid, keywords = self.bound(problem, t, {2: "(grid, keyword arguments)"})
        return grid, from_triton(self.kernel, target=target, **keywords)

    def bound(self, problem: Problem, t: Tensors, forms: Mapping[int, str]) -> tuple[Any, ...]:
        result = self.bind(problem, t)
        if not isinstance(result, tuple | list) or len(result) not in forms:
            wanted = " or ".join(forms.values())
            raise WorkbenchError(f"the bind function of {self.name} must return {wanted}")
        return tuple(result)

    def _objections(self, problem: Problem, knobs: Mapping[str, object]) -> Iterable[str]:
        built_for = Problem(**{"h": problem.h, "b": problem.b, **self.only})
        for name in self.only:
            if getattr(problem, name) != getattr(built_for, name):
                yield f"takes only {name}={flags.written(getattr(built_for, name))}"
        if missing := features_of(problem) - self.features:
            yield f"does not support {' or '.join(sorted(missing))}"
        if given := [name for name, value in knobs.items() if value is not None]:
            yield f"has no knob {' or '.join(given)}"


@dataclass(frozen=True)
class OwnVariant:
    """The part of `Variant` that runs and sweeps use."""

    own: OwnPipeline
    kernel: Kernel
    name: str
    pipeline: str
    target: str
    source: str

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        if defines:
            raise Unsupported(f"{self.name} came compiled: build it with defines={dict(defines)}")
        return self.kernel

    def bind(self, problem: Problem, tensors: Tensors) -> Binding:
        if self.own.is_triton:
            grid, built = self.own.specialised(problem, tensors, self.target)
            if built.code.sha256 != self.kernel.code.sha256:
                raise Unsupported(
                    f"Triton specialises {self.name} differently for the strides or alignment of "
                    "these tensors; make them contiguous"
                )
            block, args, lds = built.block, built.args, built.lds
        else:
            forms = {3: "(grid, block, args)", 4: "(grid, block, args, lds)"}
            grid, block, args, *dynamic = self.own.bound(problem, tensors, forms)
            lds = dynamic[0] if dynamic else 0
        is_empty = 0 in (grid if isinstance(grid, tuple | list) else [grid])
        grid = (0, 0, 0) if is_empty else as_extent("grid", grid)
        return Binding(grid, as_extent("block", block), args, lds)

    def rows(self, problem: Problem, workgroup: Position) -> list[Rows]:
        if self.own.rows is None:
            raise Unsupported(f"to run a sample, {self.pipeline} must say what it writes: rows=")
        return self.own.rows(problem, workgroup)


def read_only_flags(text: str) -> dict[str, Any]:
    """A kernel that is built for one d is built for that d_v too, unless it names another."""
    only: dict[str, Any] = dict(flags.split_flags(text)) if text else {}
    if "d" in only:
        only.setdefault("d_v", only["d"])
    if "seed" in only:
        only["seed"] = flags.drawn_seed(only["seed"])
    return only


def _read_features(given: Iterable[str] | str) -> set[str]:
    names = set(given.replace(",", " ").split() if isinstance(given, str) else given)
    if unknown := names - FEATURES:
        raise WorkbenchError(unknown_name("feature", min(map(str, unknown)), sorted(FEATURES)))
    return names - {"mask"} | (_MASKS if "mask" in names else set())
