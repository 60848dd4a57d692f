"""What each pipeline in kernels/pipelines serves: targets, features, tiles and knobs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace

from workbench.fmha.pipelines import lds_plans
from workbench.fmha.pipelines.binding import can_vectorise
from workbench.fmha.pipelines.knobs import Knobs, KnobValue
from workbench.fmha.pipelines.tiles import ELEMENT_BYTES, Tile
from workbench.fmha.pipelines.variant import Variant, kernel_name
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported
from workbench.targets import Feature, Target, targets_with

_ELEMENTS = {"fp16": "Half", "bf16": "BFloat16"}
_FP8_OUTPUTS = {"fp8": "Float8", "fp8bf16": "BFloat16"}
_SCORE_TERMS = frozenset({"bias", "alibi", "soft_cap"})
_FEATURES = _SCORE_TERMS | {
    *("group_mode", "padded_lengths", "effective_lengths", "column_major_v"),
    *("mask", "sink_keys", "sink_logits", "lse"),
}
_SLICE = 32  # Depth of the slices of K and V in qr and qr_async.
_FEW_REGISTERS = 256  # For a lane.


class Pipeline:
    """`tiles` gives the candidates in order; `variant` builds one or raises Unsupported."""

    name: str
    targets: tuple[str, ...]
    precisions: tuple[str, ...] = tuple(_ELEMENTS)
    features: frozenset[str] = _FEATURES
    knobs: tuple[str, ...] = ("m0", "n0")
    key_counts: tuple[int, ...] = (32, 64, 128)

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        wide = target.wave_size == 64
        m0 = int(knobs.get("m0", 128 if wide else 64))
        n0 = int(knobs.get("n0", 128 if wide and d == 128 else usual_keys(target, d)))
        return [Tile(m0, n0, _SLICE, d_v, _SLICE, d, *waves_and_op(target, m0, d))]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> Variant:
        return self._build(problem, target, tile, {}, {}, [])

    def _build(
        self,
        problem: Problem,
        target: Target,
        tile: Tile,
        own_knobs: Knobs,
        own_policy: Mapping[str, int | str],
        suffixes: list[str],
    ) -> Variant:
        vectorised = can_vectorise(problem)
        policy: dict[str, bool | int | str] = {
            "Element": "Float8" if problem.fp8 else _ELEMENTS[problem.prec],
            "OutputElement": (_ELEMENTS | _FP8_OUTPUTS)[problem.prec],
            **{f"k{size.upper()}": getattr(tile, size) for size in ("m0", "n0", "k0", "n1", "k1")},
            "kD": tile.d,
            "kWaves": tile.waves,
            "kMmaSize": tile.mma[0],
            "kVectorised": vectorised,
            "kScoreTerms": bool(problem.features & _SCORE_TERMS),
            "kDropout": "dropout" in problem.features,
            **own_policy,
        }
        suffixes = suffixes if vectorised else [*suffixes, "unaligned"]
        name = kernel_name(problem, self.name, tile, suffixes)
        knobs = {"m0": tile.m0, "n0": tile.n0, **own_knobs}
        plain = vectorised and not policy["kScoreTerms"] and not policy["kDropout"]
        waves_per_simd = 2 if plain and _fits_twice(target, tile) else 1
        return Variant(name, self.name, target.name, tile, knobs, policy, waves_per_simd)


class Qr(Pipeline):
    name = "qr"
    targets = targets_with(Feature.NONE)
    precisions = (*_ELEMENTS, *_FP8_OUTPUTS)
    features = _FEATURES | {"dropout", "descale"}

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> Variant:
        spills = target.has(Feature.WMMA) and tile.d == 256 and problem.features & _SCORE_TERMS
        if spills and "n0" not in knobs and not problem.fp8:
            tile = replace(tile, n0=32)
        return super().variant(problem, target, _sliced_for(problem, target, tile), knobs)


class QrAsync(Pipeline):
    name = "qr_async"
    targets = targets_with(Feature.ORDERED_COPIES)
    precisions = Qr.precisions
    features = _FEATURES | {"descale"}

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> Variant:
        check_equal_shares(target, tile, "a slice of K", tile.n0 * tile.k0 * ELEMENT_BYTES)
        return super().variant(problem, target, _sliced_for(problem, target, tile), knobs)


def _sliced_for(problem: Problem, target: Target, tile: Tile) -> Tile:
    """Slices of fp8 are twice as deep: as many bytes, and what gfx1250's fp8 matrix op takes."""
    if not problem.fp8:
        return tile
    depth = 2 * _SLICE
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
        prefill = tile(64 if _short_of_registers(target, d) else 128)
        return [tile(16, 16), tile(32, 32), prefill] if d in (64, 128) else [prefill]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> Variant:
        check_equal_shares(target, tile, "K", tile.k_bytes)
        check_equal_shares(target, tile, "V", tile.v_bytes)
        usual_buffers = 2 if tile.m0 > 64 and tile.d < 256 else 1
        if _has_few_registers(target) and tile.m0 >= 64:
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
        if plan.lds_bytes > target.lds_bytes:
            raise Unsupported(
                f"buffers={buffers} needs {plan.lds_bytes} bytes of LDS, "
                f"and {target.name} has {target.lds_bytes}"
            )
        if _has_few_registers(target):
            plan = lds_plans.within_bank_row(plan, 4 * target.lds_banks)
        policy = {f"k{key.title().replace('_', '')}": value for key, value in asdict(plan).items()}
        return self._build(problem, target, tile, own_knobs, policy, suffixes)


def usual_keys(target: Target, d: int) -> int:
    return 32 if _has_few_registers(target) and d == 256 else 64


def _has_few_registers(target: Target) -> bool:
    return target.vgprs_per_lane <= _FEW_REGISTERS


def _short_of_registers(target: Target, d: int) -> bool:
    """So few hold Q, S and O for 32 rows a wave only up to d=64."""
    return _has_few_registers(target) and d > 64


def waves_and_op(target: Target, m0: int, d: int = 0) -> tuple[int, tuple[int, int, int]]:
    """Up to four waves take one matrix op's rows each; more waves come at 32 rows a wave."""
    op = next(op for op in target.matrix_shapes if op[0] <= m0)
    most = 8 if _short_of_registers(target, d) else 4
    return max(min(m0 // op[0], most), m0 // 32), op


def _fits_twice(target: Target, tile: Tile) -> bool:
    """Whether Q, S and O leave working room in the registers of one of a SIMD's two waves."""
    per_row = tile.d // 2 + tile.n0 + tile.n1
    registers = tile.m0 // tile.waves * per_row // target.wave_size
    return registers + 96 <= target.vgprs_per_simd // 2


def check_equal_shares(target: Target, tile: Tile, what: str, size: int) -> None:
    if size % (tile.waves * target.wave_size * target.copy_lane_bytes):
        raise Unsupported(f"{tile.waves} waves cannot copy equal shares of {what} ({size} bytes)")
