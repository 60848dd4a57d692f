"""What a worker does with one point."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.experiments.store.columns import RESULT_COLUMNS
from workbench.experiments.store.provenance import provenance
from workbench.experiments.sweeps.points import Point
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.runs import affordable_tensors, run_variant, slow_to_emulate
from workbench.support.errors import Unsupported, WorkbenchError

Row = dict[str, Any]


def evaluate(point: Point, saved: Mapping[str, Any] | None = None) -> Row:
    """The point's results; `saved` itself if nothing that it depends on has changed.

    The worker decides that, because its compiler and its GPU may not be the caller's.
    """
    known: Row = {}
    try:
        problem = point.problem()
        variant = dispatch(problem, point.target, point.pipeline, dict(point.knobs))
        known = {"kernel": variant.name, "pipeline": variant.pipeline}
        kernel = variant.compile()
        options = point.launch_options()
        if options.sample == "auto" and not slow_to_emulate(problem):
            options = replace(options, sample=None)
        known |= provenance(kernel, variant.helpers(problem), variant.source, options)
        if saved and _is_current(saved, known):
            return {name: saved.get(name) for name in RESULT_COLUMNS} | known | {"reused": True}
        tensors = affordable_tensors(problem, point.target, options)
        device = point.options.get("device")
        result = run_variant(problem, variant, tensors, options, kernel=kernel, device=device)
        return result.figures() | known
    except Exception as error:
        return known | failure(error)


def failure(error: BaseException) -> Row:
    kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
    status = "unsupported" if isinstance(error, Unsupported) else "error"
    return {"status": status, "reason": f"{kind}{error}"}


def _is_current(saved: Mapping[str, Any], known: Row) -> bool:
    finished = saved.get("status") in ("valid", "invalid")
    return finished and saved.get("fingerprint") == known["fingerprint"]
