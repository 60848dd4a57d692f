"""What our pipelines share: how one says what it serves, and picks its tiles."""

from collections.abc import Mapping

from workbench.fmha.pipelines.binding import can_vectorise
from workbench.fmha.pipelines.knobs import Knobs
from workbench.fmha.pipelines.tile_variant import TileVariant, kernel_name
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.problem import Problem
from workbench.support.errors import Unsupported
from workbench.targets import Target

_CPP_TYPES = {"fp16": "Half", "bf16": "BFloat16", "fp32": "Float32", "fp8": "Float8"}
SCORE_TERMS = frozenset({"bias", "alibi", "soft_cap"})
_FEATURES = SCORE_TERMS | {
    *("group_mode", "padded_lengths", "effective_lengths", "column_major_v"),
    *("mask", "sink_keys", "sink_logits", "lse"),
}
SLICE = 32  # The depth of a slice of K or V, where LDS does not hold a whole tile.
_FEW_REGISTERS = 256  # For a lane.
_WORKING_REGISTERS = 96  # Beside the tiles: addresses, operands in flight and the softmax's state.


class Pipeline:
    """`tiles` gives the candidates in order; `variant` builds one or raises Unsupported."""

    name: str
    targets: tuple[str, ...]
    precisions: tuple[str, ...] = ("fp16", "bf16")
    features: frozenset[str] = _FEATURES
    knobs: tuple[str, ...] = ("m0", "n0")
    key_counts: tuple[int, ...] = (32, 64, 128)

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        wide = target.wave_size == 64
        m0 = int(knobs.get("m0", 128 if wide else 64))
        n0 = int(knobs.get("n0", 128 if wide and d == 128 else usual_keys(target, d)))
        return [Tile(m0, n0, SLICE, d_v, SLICE, d, *waves_and_op(target, m0, d))]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        return self._build(problem, target, tile, {}, {}, [])

    def _build(
        self,
        problem: Problem,
        target: Target,
        tile: Tile,
        own_knobs: Knobs,
        own_policy: Mapping[str, int | str],
        suffixes: list[str],
    ) -> TileVariant:
        vectorised = can_vectorise(problem)
        policy: dict[str, bool | int | str] = {
            **element_policy(problem),
            **{f"k{size.upper()}": getattr(tile, size) for size in ("m0", "n0", "k0", "n1", "k1")},
            "kD": tile.d,
            "kWaves": tile.waves,
            "kMmaSize": tile.mma[0],
            "kVectorised": vectorised,
            "kScoreTerms": bool(problem.features & SCORE_TERMS),
            "kDropout": "dropout" in problem.features,
            **own_policy,
        }
        suffixes = suffixes if vectorised else [*suffixes, "unaligned"]
        name = kernel_name(problem, self.name, tile, suffixes)
        knobs = {"m0": tile.m0, "n0": tile.n0, **own_knobs}
        plain = vectorised and not policy["kScoreTerms"] and not policy["kDropout"]
        waves_per_simd = 2 if plain and _fits_twice(target, tile) else 1
        return TileVariant(name, self.name, target.name, tile, knobs, policy, waves_per_simd)


def element_policy(problem: Problem) -> dict[str, str]:
    """The C++ types of the inputs and of the output, which a name such as fp8bf16 gives in turn."""
    inputs, output = ("fp8", problem.prec[3:] or "fp8") if problem.fp8 else (problem.prec,) * 2
    return {"Element": _CPP_TYPES[inputs], "OutputElement": _CPP_TYPES[output]}


def usual_keys(target: Target, d: int) -> int:
    return 32 if has_few_registers(target) and d == 256 else 64


def has_few_registers(target: Target) -> bool:
    return target.vgprs_per_lane <= _FEW_REGISTERS


def short_of_registers(target: Target, d: int) -> bool:
    """So few hold Q, S and O for 32 rows a wave only up to d=64."""
    return has_few_registers(target) and d > 64


def waves_and_op(target: Target, m0: int, d: int = 0) -> tuple[int, tuple[int, int, int]]:
    """Up to four waves take one matrix op's rows each; more waves come at 32 rows a wave."""
    op = next(op for op in target.matrix_shapes if op[0] <= m0)
    most = 8 if short_of_registers(target, d) else 4
    return max(min(m0 // op[0], most), m0 // 32), op


def _fits_twice(target: Target, tile: Tile) -> bool:
    """Whether Q, S and O leave working room in the registers of one of a SIMD's two waves."""
    per_row = tile.d // 2 + tile.n0 + tile.n1
    registers = tile.m0 // tile.waves * per_row // target.wave_size
    return registers + _WORKING_REGISTERS <= target.vgprs_per_simd // 2


def check_equal_shares(target: Target, tile: Tile, what: str, size: int) -> None:
    if size % (tile.waves * target.wave_size * target.copy_lane_bytes):
        raise Unsupported(f"{tile.waves} waves cannot copy equal shares of {what} ({size} bytes)")


def check_lds(target: Target, needed: int, cause: str = "") -> None:
    if needed > target.lds_bytes:
        words = f"{cause} needs {needed} bytes of LDS, and {target.name} has {target.lds_bytes}"
        raise Unsupported(words.lstrip())
