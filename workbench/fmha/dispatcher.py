"""Chooses a variant for a problem: pipelines in order, then their tiles; the first match wins."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from workbench.backends.selection import default_target
from workbench.fmha.pipelines.base import Pipeline
from workbench.fmha.pipelines.ck.variant import ck_variant, is_ck, read_name
from workbench.fmha.pipelines.knobs import Knobs, read_knobs
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.pipelines.qr import Qr, QrAsync, QrAsyncTrload
from workbench.fmha.pipelines.tdm import QrAsyncLoad, QrTdm
from workbench.fmha.pipelines.tile_variant import TileVariant
from workbench.fmha.pipelines.tiles import HEAD_SIZES, Tile, head_sizes
from workbench.fmha.pipelines.tma_wgmma import TmaWgmma
from workbench.fmha.pipelines.unified.pipeline import Unified
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.model.devices import device_for
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.targets import DEFAULT_TARGET, Target, find_target

# In the order in which they are tried. qr serves all that qr_async_load does, which therefore
# runs only when it is named.
PIPELINE_TABLE = {
    pipeline.name: pipeline
    for pipeline in (
        TmaWgmma(),
        QrAsyncTrload(),
        QrAsync(),
        QrTdm(),
        Qr(),
        QrAsyncLoad(),
        Unified(),
    )
}
PIPELINES = tuple(PIPELINE_TABLE)


class Candidate(NamedTuple):
    pipeline: str
    tile: Tile | None  # None where the pipeline was passed over whatever its tile.
    reason: str | None  # Why it was passed over; None for the one that was chosen.

    @property
    def name(self) -> str:
        return f"{self.pipeline} {self.tile}" if self.tile else self.pipeline

    def __str__(self) -> str:
        return f"{self.name}: {self.reason or 'chosen'}"


def dispatch(
    problem: Problem,
    target: str = "gfx950",
    pipeline: str | OwnPipeline | None = None,
    knobs: Mapping[str, object] | None = None,
) -> Variant:
    """Raises Unsupported, with every candidate's reason, if nothing serves the whole problem."""
    if isinstance(pipeline, OwnPipeline):
        return pipeline.variant(problem, find_target(target).name, knobs or {})
    if pipeline and is_ck(pipeline):
        return ck_variant(problem, target, pipeline, knobs or {})
    return tile_variant(problem, target, pipeline, knobs)


def usual_target(
    problem: Problem,
    pipeline: str | OwnPipeline | None = None,
    knobs: Mapping[str, object] | None = None,
    device: str | None = None,
) -> str:
    """That of the GPU here, unless it cannot serve these choices; then gfx950, on the emulator."""
    target = default_target()
    try:
        if target != DEFAULT_TARGET:
            dispatch(problem, target, pipeline, knobs)
            device_for(target, device)
    except WorkbenchError:
        return DEFAULT_TARGET
    return target


def tile_variant(
    problem: Problem, target: str, pipeline: str | None, knobs: Mapping[str, object] | None
) -> TileVariant:
    """`dispatch` among the pipelines of PIPELINE_TABLE."""
    refused: dict[str | None, list[str]] = {}
    for candidate, variant in _candidates(problem, target, pipeline, knobs):
        if variant:
            return variant
        if pipeline or candidate.pipeline in pipelines_for(target):
            refused.setdefault(candidate.reason, []).append(candidate.name)
    reasons = "; ".join(f"{', '.join(names)}: {reason}" for reason, names in refused.items())
    raise Unsupported(f"no kernel for this problem on {target}: {reasons}")


def check_pipeline_name(name: str) -> None:
    if is_ck(name):
        read_name(name)
    elif name not in PIPELINES:
        raise Unsupported(unknown_name("pipeline", name, PIPELINES))


def pipelines_for(target: str) -> tuple[str, ...]:
    return tuple(name for name, pipeline in PIPELINE_TABLE.items() if target in pipeline.targets)


def explain(
    problem: Problem,
    target: str = "gfx950",
    pipeline: str | None = None,
    knobs: Mapping[str, object] | None = None,
) -> list[Candidate]:
    """Every candidate in the dispatcher's order, with the reason why it was passed over."""
    if pipeline and is_ck(pipeline):  # CK's own dispatcher gives no reasons.
        try:
            return [Candidate(pipeline, dispatch(problem, target, pipeline, knobs).tile, None)]
        except Unsupported as refusal:
            return [Candidate(pipeline, None, str(refusal).partition(f"{pipeline}: ")[2])]
    candidates, chosen = [], None
    for candidate, variant in _candidates(problem, target, pipeline, knobs):
        if variant and chosen:
            candidate = candidate._replace(reason=f"would serve, but {chosen.pipeline} comes first")
        chosen = chosen or variant
        candidates.append(candidate)
    return candidates


def _candidates(
    problem: Problem, target_name: str, wanted: str | None, given: Mapping[str, object] | None
) -> Iterator[tuple[Candidate, TileVariant | None]]:
    target, knobs = find_target(target_name), read_knobs(given or {})
    if wanted is not None:
        check_pipeline_name(wanted)
    sizes = head_sizes(problem.d, problem.d_v)
    for name in PIPELINES if wanted is None else (wanted,):
        pipeline = PIPELINE_TABLE[name]
        reasons = list(_objections(pipeline, problem, target, knobs))
        if sizes is None:
            reasons.append(f"d={problem.d}, d_v={problem.d_v} is over {HEAD_SIZES[-1][0]}")
        if reasons or sizes is None:
            yield Candidate(name, None, ", ".join(reasons)), None
            continue
        for tile in pipeline.tiles(target, *sizes, knobs):
            try:
                if tile.longest_query is not None and problem.max_s_q > tile.longest_query:
                    raise Unsupported(f"a decode tile, for at most {tile.longest_query} queries")
                variant = pipeline.variant(problem, target, tile, knobs)
            except Unsupported as refusal:
                yield Candidate(name, tile, str(refusal)), None
            else:
                yield Candidate(name, variant.tile, None), variant


def _objections(
    pipeline: Pipeline, problem: Problem, target: Target, knobs: Knobs
) -> Iterator[str]:
    if target.name not in pipeline.targets:
        yield f"not built for {target.name}"
    if problem.prec not in pipeline.precisions:
        yield f"does not take prec={problem.prec}"
    if missing := problem.features - pipeline.features:
        yield f"does not support {' or '.join(sorted(missing))}"
    if "n0" in knobs and knobs["n0"] not in pipeline.key_counts:
        yield f"takes n0 of {', '.join(map(str, pipeline.key_counts))}"
    if foreign := [name for name in knobs if name not in pipeline.knobs]:
        yield f"has no knob {' or '.join(foreign)}"
