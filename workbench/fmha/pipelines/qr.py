"""What `qr`, `qr_async` and `qr_async_trload` serve: targets, features, tiles and knobs."""

from dataclasses import asdict, replace

from workbench.fmha.pipelines import lds_plans
from workbench.fmha.pipelines.base import (
    SCORE_TERMS,
    SLICE,
    Pipeline,
    check_equal_shares,
    check_lds,
    has_few_registers,
    short_of_registers,
    usual_keys,
    waves_and_op,
)
from workbench.fmha.pipelines.knobs import Knobs, KnobValue
from workbench.fmha.pipelines.tile_variant import TileVariant
from workbench.fmha.pipelines.tiles import ELEMENT_BYTES, Tile
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported
from workbench.targets import Feature, Target, targets_with


class Qr(Pipeline):
    name = "qr"
    targets = targets_with(Feature.NONE)
    precisions = (*Pipeline.precisions, "fp8", "fp8bf16")
    features = Pipeline.features | {"dropout", "descale"}

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        spills = target.has(Feature.WMMA) and tile.d == 256 and problem.features & SCORE_TERMS
        if spills and "n0" not in knobs and not problem.fp8:
            tile = replace(tile, n0=32)
        return super().variant(problem, target, _sliced_for(problem, target, tile), knobs)


class QrAsync(Pipeline):
    name = "qr_async"
    targets = targets_with(Feature.ORDERED_COPIES)
    precisions = Qr.precisions
    features = Pipeline.features | {"descale"}

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        check_equal_shares(target, tile, "a slice of K", tile.n0 * tile.k0 * ELEMENT_BYTES)
        return super().variant(problem, target, _sliced_for(problem, target, tile), knobs)


def _sliced_for(problem: Problem, target: Target, tile: Tile) -> Tile:
    """Slices of fp8 are twice as deep: as many bytes, and what gfx1250's fp8 matrix op takes."""
    if not problem.fp8:
        return tile
    depth = 2 * SLICE
    if not target.has(Feature.FP8_MATRIX):
        raise Unsupported(f"does not take prec={problem.prec} on {target.name}")
    if tile.n0 < depth:
        raise Unsupported(f"prec={problem.prec} needs n0 of at least {depth}")
    mma = (*tile.mma[:2], 2 * tile.mma[2])
    return replace(tile, k0=depth, k1=depth, d=max(tile.d, depth), mma=mma)


class QrAsyncTrload(Pipeline):
    name = "qr_async_trload"
    targets = targets_with(Feature.ORDERED_COPIES | Feature.TRANSPOSING_LOADS)
    knobs = ("m0", "n0", "buffers", "lds_plan")

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        def tile(m0: int, longest_query: int | None = None) -> Tile:
            n0 = int(knobs.get("n0", 32 if m0 <= 32 else usual_keys(target, d)))
            return Tile(m0, n0, d, d_v, n0, d, *waves_and_op(target, m0, d), longest_query)

        if "m0" in knobs:
            return [tile(int(knobs["m0"]))]
        prefill = tile(64 if short_of_registers(target, d) else 128)
        return [tile(16, 16), tile(32, 32), prefill] if d in (64, 128) else [prefill]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        check_equal_shares(target, tile, "K", tile.k_bytes)
        check_equal_shares(target, tile, "V", tile.v_bytes)
        usual_buffers = 2 if tile.m0 > 64 and tile.d < 256 else 1
        if has_few_registers(target) and tile.m0 >= 64:
            usual_buffers = 2
        buffers = knobs.get("buffers", 1 if "lds_plan" in knobs else usual_buffers)
        own_knobs: dict[str, KnobValue] = {"buffers": buffers}
        suffixes = [] if buffers == usual_buffers else [f"buffers{buffers}"]
        if buffers == 1:
            own_knobs["lds_plan"] = name = str(knobs.get("lds_plan", "fixed"))
            suffixes += [] if name == "fixed" else [name]
            plan = lds_plans.one_buffer(tile, name)
        elif "lds_plan" in knobs:
            raise Unsupported("lds_plan lays out one buffer, so it does not go with buffers=2")
        else:
            plan = lds_plans.two_buffers(tile)
        check_lds(target, plan.lds_bytes, f"buffers={buffers}")
        if has_few_registers(target):
            plan = lds_plans.within_bank_row(plan, 4 * target.lds_banks)
        policy = {f"k{key.title().replace('_', '')}": value for key, value in asdict(plan).items()}
        return self._build(problem, target, tile, own_knobs, policy, suffixes)
