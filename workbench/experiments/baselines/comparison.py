"""Our pipelines beside Triton's attention and AMD's assembly kernel, on the same cycle model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from workbench.api.launch import Launch
from workbench.backends.options import LaunchOptions
from workbench.experiments.baselines import amd_attention
from workbench.experiments.baselines.tiling import Tiling
from workbench.fmha.dispatcher import dispatch, pipelines_for
from workbench.fmha.problem import Problem, as_problem
from workbench.fmha.problem.inputs import Tensors, make_tensors
from workbench.fmha.reference.snapshot import Snapshot
from workbench.fmha.reference.validation import Validation, validate
from workbench.model.devices import CAVEATS, device_for
from workbench.support.errors import Unsupported

TRITON_TILINGS = (
    Tiling(rows=128, keys=64, warps=4, stages=2, waves_per_simd=2),
    Tiling(rows=128, keys=32, warps=4, stages=2, waves_per_simd=2),
    Tiling(rows=256, keys=64, warps=8, stages=2, waves_per_simd=2),
    Tiling(rows=256, keys=64, warps=8, stages=4, waves_per_simd=2),
)
OPTIONS = LaunchOptions("emulator", check=False, sample=2)

Launcher = Callable[[Tensors], list[Launch]]  # The main launch first.


def compare_kernels(
    problem: Problem | str,
    target: str = "gfx950",
    pipelines: Sequence[str] | None = None,
    *,
    device: str | None = None,
    tilings: Sequence[Sequence[int]] = TRITON_TILINGS,
    **knobs: Any,
) -> pd.DataFrame:
    """A row for each kernel, with its modelled cycles. `attrs["launches"]` holds the launches.

    Each runs a sample of its workgroups, which is validated. A kernel that cannot serve the
    problem, or is not installed, keeps its row and says why in `note`. For the others, `note` has
    what is wrong or what the check cannot tell, and the device's caveat.
    """
    problem, device = as_problem(problem), device_for(target, device).name
    tensors = make_tensors(problem, target)
    before = Snapshot(problem, tensors, target)
    rows, launches = [], _Launches()
    for kernel, config, launcher in _contenders(problem, target, pipelines, tilings, knobs):
        row = {"kernel": kernel, "config": config}
        fresh = tensors.with_fresh_outputs()
        try:
            ran = launcher(fresh)
        except Unsupported as error:
            rows.append(row | {"status": "unsupported", "note": str(error)})
        else:
            launches[f"{kernel} {config}".strip()] = ran[0]
            verdict = _validate_written_rows(problem, fresh, before)
            remark = verdict.remark if verdict.checked or not verdict.valid else "it wrote no row"
            row["status"] = "valid" if verdict.valid and verdict.checked else "invalid"
            row["note"] = "; ".join(filter(None, [remark, CAVEATS.get(device)]))
            rows.append(row | _figures(problem, ran, device))
    figures = ["cycles", "vs_best", "ms", "tflops", "matrix_busy", "lds_conflicts", "vgprs"]
    table = pd.DataFrame(rows, columns=["kernel", "config", "status", *figures, "note"])
    table["vs_best"] = table["cycles"] / table.loc[table["status"] == "valid", "cycles"].min()
    table = table.astype(dict.fromkeys(["cycles", "lds_conflicts", "vgprs"], "Int64"))
    table = table.fillna({"note": ""})
    table.attrs.update(origin="modelled", device=device, launches=launches)
    return table


class _Launches(dict[str, Launch]):
    def __deepcopy__(self, memo: object) -> "_Launches":  # pandas copies attrs at every step
        return self


def _contenders(
    problem: Problem,
    target: str,
    pipelines: Sequence[str] | None,
    tilings: Sequence[Sequence[int]],
    knobs: dict[str, Any],
) -> Iterator[tuple[str, str, Launcher]]:
    own = " ".join(f"{name}={value}" for name, value in knobs.items())
    names = [pipelines] if isinstance(pipelines, str) else pipelines
    for pipeline in pipelines_for(target) if names is None else names:
        yield pipeline, own, partial(_ours, problem, target, pipeline, knobs)
    for tiling in tilings:
        config = "{}x{} warps={} stages={}".format(*tiling)
        yield "Triton", config, partial(_triton, problem, target, tiling)
    yield "AMD assembly", "", partial(_amd, problem, target)


def _ours(
    problem: Problem, target: str, pipeline: str, knobs: dict[str, Any], t: Tensors
) -> list[Launch]:
    plan = dispatch(problem, target, pipeline, knobs).plan(problem, t)
    ran = plan.run(OPTIONS)
    if (main := ran.pop(plan.main)) is None:
        raise Unsupported("the problem has no query row")
    return [main, *filter(None, ran)]


def _require_plain(problem: Problem, t: Tensors, bottom_right: bool) -> None:
    if extra := problem.features - {"mask"}:
        raise Unsupported(f"it has no {', '.join(sorted(extra))}")
    if problem.prec not in ("fp16", "bf16") or problem.d != problem.d_v or problem.scale_s:
        raise Unsupported("it takes 16-bit inputs with one head size and the usual scale")
    aligned = problem.mask.bottom_right == bottom_right or t.q.shape[2] == t.k.shape[2]
    if problem.mask.active and not (problem.mask.causal and aligned):
        raise Unsupported("it lacks this mask")


def _triton(problem: Problem, target: str, tiling: Sequence[int], t: Tensors) -> list[Launch]:
    if find_spec("triton") is None:
        raise Unsupported("Triton is missing: pip install 'fmha-workbench[triton]'")
    from workbench.experiments.baselines.triton_attention import launch_attention

    _require_plain(problem, t, bottom_right=False)
    causal = problem.mask.active
    launch = launch_attention(
        t.q, t.k, t.v, t.o, causal=causal, tiling=Tiling(*tiling), target=target, **vars(OPTIONS)
    )
    return [launch]


def _amd(problem: Problem, target: str, t: Tensors) -> list[Launch]:
    _require_plain(problem, t, bottom_right=True)
    causal = problem.mask.active
    launch = amd_attention.launch_attention(
        t.q, t.k, t.v, t.o, causal=causal, target=target, **vars(OPTIONS)
    )
    return [launch]


def _validate_written_rows(problem: Problem, tensors: Tensors, before: Snapshot) -> Validation:
    """Outputs start as NaN. Other people's kernels do not say which rows a workgroup owns."""
    written = ~np.isnan(tensors.o[..., 0])
    rows = []
    for batch, head in np.argwhere(written.any(axis=2)).tolist():
        edges = np.flatnonzero(np.diff(written[batch, head], prepend=False, append=False))
        rows += [(batch, head, range(*run)) for run in edges.reshape(-1, 2).tolist()]
    return validate(problem, tensors, rows, before)


def _figures(problem: Problem, ran: list[Launch], device: str) -> dict[str, Any]:
    launch, profile = ran[0], ran[0].profile(device)
    seconds = sum(one.modelled_seconds(device) for one in ran)
    return {
        "cycles": sum(one.profile(device).cycles for one in ran),
        "ms": seconds * 1e3,
        "tflops": problem.flop / seconds / 1e12,
        "matrix_busy": profile.roofline().set_index("resource").loc["matrix", "utilization"],
        "lds_conflicts": launch.counters["SQ_LDS_BANK_CONFLICT"] // len(launch.workgroups),
        "vgprs": launch.request.kernel.vgprs,
    }
