"""gfx1250's pipelines that copy straight into LDS: `qr_tdm`, and its baseline `qr_async_load`.

The tiles and the faulty knob values follow ROCm/rocm-libraries pull request 7755.
"""

from __future__ import annotations

from workbench.fmha.pipelines.base import (
    SLICE,
    Pipeline,
    check_equal_shares,
    check_lds,
    usual_keys,
    waves_and_op,
)
from workbench.fmha.pipelines.binding import can_vectorise
from workbench.fmha.pipelines.knobs import Knobs, KnobValue
from workbench.fmha.pipelines.tdm_padding import K_PADDING, UNPADDED, V_PADDING, Padding
from workbench.fmha.pipelines.tile_variant import TileVariant
from workbench.fmha.pipelines.tiles import ELEMENT_BYTES, Tile
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported
from workbench.targets import Feature, Target, targets_with

PREFILL_QUERIES = 2048  # From this many on, the 128-row tile is chosen.
_SMALLEST_HEAD = 128
_ASYNC_LOAD_BYTES = 512  # That one wave copies with one asynchronous load.
_LOOP_DEFAULTS = {"k_tile": "whole", "waits": "counted"}


class _PrefetchLoops(Pipeline):
    """What kernels/pipelines/prefetch_loops.hpp needs, whichever way the tiles are copied."""

    features = Pipeline.features - {"column_major_v"}

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        def tile(m0: int, longest_query: int | None = None) -> Tile:
            n0 = int(knobs.get("n0", usual_keys(target, d)))
            k0 = SLICE if knobs.get("k_tile") == "slices" else d
            waves, op = waves_and_op(target, m0, d)
            return Tile(m0, n0, k0, d_v, op[2], d, waves, op, longest_query)

        if "m0" in knobs:
            return [tile(int(knobs["m0"]))]
        return [tile(64, PREFILL_QUERIES - 1), tile(128)]

    def _choices(self, problem: Problem, tile: Tile, knobs: Knobs, **own: KnobValue) -> _Choices:
        if tile.d < _SMALLEST_HEAD:
            raise Unsupported("built for head sizes over 64")
        if not can_vectorise(problem):
            raise Unsupported("needs head sizes that are multiples of 8")
        buffers = 2 if tile.m0 > 64 and tile.k0 == tile.d else 1
        choices = _Choices({"buffers": buffers, **_LOOP_DEFAULTS, **own}, knobs)
        if choices.values["buffers"] == 2 and tile.k0 != tile.d:
            raise Unsupported("k_tile=slices does not go with buffers=2")
        return choices

    def _build_loops(
        self,
        problem: Problem,
        target: Target,
        tile: Tile,
        choices: _Choices,
        policy: dict[str, int | str],
        paddings: tuple[Padding, Padding] = (UNPADDED, UNPADDED),
    ) -> TileVariant:
        chosen = choices.values
        buffers = int(chosen["buffers"])
        lds_bytes = _lds_bytes(tile, buffers, *paddings)
        check_lds(target, lds_bytes)
        policy = policy | {
            "kBuffers": buffers,
            "kLdsBytes": lds_bytes,
            "kCountedWaits": chosen["waits"] == "counted",
            "kReordersP": chosen.get("p_order") != "by_rows",
            "kSinks": chosen.get("sink_plan") != "ignored",
            "kEarlyJump": chosen.get("sink_plan") != "late_jump",
        }
        return self._build(problem, target, tile, chosen, policy, choices.suffixes)


class QrTdm(_PrefetchLoops):
    name = "qr_tdm"
    targets = targets_with(Feature.TENSOR_COPIES | Feature.TRANSPOSING_LOADS)
    knobs = (
        *("m0", "n0", "buffers", "k_tile", "waits"),
        *("padding", "k_pad", "k_pad_every", "v_pad", "v_pad_every"),
        *("strides", "v_distribution", "p_order", "sink_plan"),
    )

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        k_usual, v_usual = K_PADDING.get(tile.k0, UNPADDED), V_PADDING.get(tile.n1, UNPADDED)
        padded = knobs.get("padding") != "none"
        if not padded and (knobs.get("k_pad") or knobs.get("v_pad")):
            raise Unsupported("padding=none does not go with k_pad or v_pad")
        choices = self._choices(
            problem,
            tile,
            knobs,
            padding="shared",
            k_pad=k_usual.amount if padded else 0,
            k_pad_every=k_usual.every,
            v_pad=v_usual.amount if padded else 0,
            v_pad_every=v_usual.every,
            strides="descriptor",
            v_distribution="tile_major",
            p_order="by_keys",
            sink_plan="kept",
        )
        chosen = choices.values
        if chosen["sink_plan"] == "late_jump" and chosen["buffers"] == 1:
            raise Unsupported("sink_plan=late_jump is a fault of the loop with buffers=2")
        k, v = _padding(chosen, "k", tile, tile.k0), _padding(chosen, "v", tile, tile.n1)
        scattered_rows = _ASYNC_LOAD_BYTES // (tile.n1 * ELEMENT_BYTES)
        scattered = chosen["v_distribution"] == "scattered"
        policy: dict[str, int | str] = {
            "kKPad": k.amount,
            "kKPadEvery": k.every,
            "kVPad": v.amount,
            "kVPadEvery": v.every,
            "kReaderPads": chosen["padding"] != "writer_only",
            "Strides": f"{str(chosen['strides']).title()}Strides",
            "kVTurnRows": scattered_rows if scattered else tile.n0 // tile.waves,
        }
        return self._build_loops(problem, target, tile, choices, policy, (k, v))


class QrAsyncLoad(_PrefetchLoops):
    name = "qr_async_load"
    targets = targets_with(Feature.SCATTERED_COPIES | Feature.TRANSPOSING_LOADS)
    knobs = ("m0", "n0", "buffers", "k_tile", "waits", "swizzle")

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        choices = self._choices(problem, tile, knobs, swizzle="xor")
        check_equal_shares(target, tile, "K", tile.n0 * tile.k0 * ELEMENT_BYTES)
        swizzled = choices.values["swizzle"] == "xor"
        return self._build_loops(problem, target, tile, choices, {"kSwizzled": swizzled})


class _Choices:
    """The value of each knob, and for the kernel's name those that are not the usual one."""

    def __init__(self, usual: Knobs, given: Knobs) -> None:
        self.values = {name: given.get(name, value) for name, value in usual.items()}
        self.suffixes = [
            f"{name}{'_' if isinstance(value, str) else ''}{value}"
            for name, value in self.values.items()
            if value != usual[name]
        ]


def _padding(chosen: Knobs, tensor: str, tile: Tile, cols: int) -> Padding:
    padding = Padding(int(chosen[f"{tensor}_pad"]), int(chosen[f"{tensor}_pad_every"]))
    box_bytes = tile.n0 // tile.waves * cols * ELEMENT_BYTES
    if box_bytes % padding.every:
        raise Unsupported(
            f"{tensor}_pad_every={padding.every} does not divide a wave's box of {box_bytes} bytes"
        )
    return padding


def _lds_bytes(tile: Tile, buffers: int, k_padding: Padding, v_padding: Padding) -> int:
    """A buffer is K and then V. Q passes through what follows the first copies' bytes."""
    k, v = k_padding.padded(tile.n0 * tile.k0 * ELEMENT_BYTES), v_padding.padded(tile.v_bytes)
    q_offset = k + v if buffers == 2 else k
    return max(buffers * (k + v), q_offset + k_padding.padded(tile.q_bytes))
