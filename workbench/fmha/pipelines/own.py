"""A user's own kernels, described once so that they run wherever one of our pipelines does."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from workbench.api.kernel import Kernel
from workbench.backends.options import LaunchOptions, whole_number
from workbench.fmha.pipelines.knobs import Knob, Knobs
from workbench.fmha.pipelines.own_variant import OwnVariant
from workbench.fmha.problem import FLAG_NAMES, Problem, flags
from workbench.fmha.reference.forward import Rows
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.toolchain.names import spellings

# Few kernels take every mask, so `mask` stands for three features.
_MASKS = frozenset({"causal", "window", "bottom_right"})
FEATURES = frozenset({*Problem().needs, *_MASKS, "gqa", "strides"})
# A knob is a keyword of run, sweep and hard_cases, so it cannot be one that they already have.
_TAKEN = {*FLAG_NAMES, *vars(LaunchOptions()), "problem", "problems", "target", "pipeline"}
_TAKEN |= {"device", "executor", "workers", "store", "progress", "only", "mixed", "twist"}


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

    kernel      A Kernel or a `@triton.jit` function; a list of them, to launch in order; or a
                function (problem, target) that returns either.
    bind        A function (problem, tensors) that returns (grid, block, args) and perhaps dynamic
                LDS, as for `Kernel.launch`; for Triton, (grid, keyword arguments). For a list of
                kernels it returns a list of those. It may raise `wb.Unsupported`.
    only        CK's flags that the kernel is built for, such as "-prec=fp16 -d=64".
    features    What else it serves; any other problem is refused by name.
    tile        A workgroup's query rows and an iteration's keys, or a function that returns them.
    rows        A function (problem, (x, y, z)) that lists the (sequence, head, range of rows) that
                a workgroup of the main kernel works on. Only `sample=` needs it.
    knobs       Each knob's values, the default first. Every function above gets them as keywords.
    workspaces  A function (problem) that returns {name: (shape, dtype)}, for `tensors.workspaces`.
    main        The place in the list of the kernel that reports and probes are about.
    """

    def __init__(
        self,
        kernel: Kernel | Sequence[Any] | Callable[..., Any],
        bind: Callable[..., Sequence[Any]],
        *,
        only: str = "",
        features: Iterable[str] | str = (),
        tile: tuple[int, int] | Callable[..., tuple[int, int]] = (64, 64),
        rows: Callable[..., list[Rows]] | None = None,
        name: str | None = None,
        knobs: Mapping[str, Iterable[Any]] | None = None,
        workspaces: Callable[..., Mapping[str, Any]] | None = None,
        main: int = 0,
    ) -> None:
        self.main = whole_number("main", main, 0)
        self.main_kernel = kernel
        if isinstance(kernel, list | tuple) and main < len(kernel):
            self.main_kernel = kernel[main]
        is_built = isinstance(self.main_kernel, Kernel)
        if not (is_built or callable(self.main_kernel)) or not callable(bind):
            raise WorkbenchError(
                "OwnPipeline takes a Kernel (or a function, or a list that holds the main one), "
                "then a function"
            )
        if not (workspaces is None or callable(workspaces)):
            raise WorkbenchError("workspaces is a function that returns {name: (shape, dtype)}")
        self.kernel, self.bind, self.rows, self.workspaces = kernel, bind, rows, workspaces
        self.tile, self.knobs = tile, _read_knobs(knobs or {})
        self.tile_for({})
        symbol = getattr(self.main_kernel, "name" if is_built else "__name__", "own")
        self.name = name or spellings(symbol).bare
        self.only = read_only_flags(only)
        self.features = _read_features(features) | features_of(Problem(**self.only))
        # Nothing can tell whether `bind` has changed, so saved results belong to this object.
        self.identity = uuid.uuid4().hex

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"OwnPipeline({self.name}, features={sorted(self.features)})"

    def chosen(self, given: Mapping[str, object]) -> Knobs:
        """Every knob's value. One that is None keeps its default."""
        return {
            name: knob.values[0] if given.get(name) is None else knob.read(given[name])
            for name, knob in self.knobs.items()
        }

    def tile_for(self, knobs: Mapping[str, object]) -> tuple[int, int]:
        tile = self.tile(**self.chosen(knobs)) if callable(self.tile) else self.tile
        if not isinstance(tile, tuple | list) or len(tile) != 2:
            raise WorkbenchError(f"tile is (query rows, keys), not {tile!r}")
        return whole_number("tile", tile[0], 1), whole_number("tile", tile[1], 1)

    def variant(self, problem: Problem, target: str, knobs: Mapping[str, object]) -> OwnVariant:
        if reasons := list(self._objections(problem, knobs)):
            raise Unsupported(f"{self.name} {', and '.join(reasons)}")
        return OwnVariant(self, problem, target, self.chosen(knobs))

    def _objections(self, problem: Problem, knobs: Mapping[str, object]) -> Iterable[str]:
        built_for = Problem(**{"h": problem.h, "b": problem.b, **self.only})
        for name in self.only:
            if getattr(problem, name) != getattr(built_for, name):
                yield f"takes only {name}={flags.written(getattr(built_for, name))}"
        if missing := features_of(problem) - self.features:
            yield f"does not support {' or '.join(sorted(missing))}"
        if foreign := [n for n in knobs if n not in self.knobs and knobs[n] is not None]:
            yield f"has no knob {' or '.join(foreign)}"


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


def _read_knobs(given: Mapping[str, Iterable[Any]]) -> dict[str, Knob]:
    if not isinstance(given, Mapping):
        raise WorkbenchError(f"knobs is such as {{'stages': (2, 3)}}, not {given!r}")
    knobs = {}
    for name, values in given.items():
        if name in _TAKEN or not str(name).isidentifier():
            raise WorkbenchError(f"a knob cannot be called {name!r}; choose a free keyword")
        listed = () if isinstance(values, str) or not isinstance(values, Iterable) else (*values,)
        if not listed:
            raise WorkbenchError(f"the knob {name} needs a list of values, not {values!r}")
        knobs[name] = Knob(name, listed, "the user's")
    return knobs
