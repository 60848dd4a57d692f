"""What the unified pipeline serves, and which tier and relayout a problem gets.

The tiers and their selection follow ck_tile's example 42_unified_attention.
"""

from workbench.fmha.pipelines.base import SCORE_TERMS, Pipeline, check_lds, element_policy
from workbench.fmha.pipelines.knobs import Knobs, KnobValue, name_suffixes
from workbench.fmha.pipelines.tile_variant import TileVariant, kernel_name
from workbench.fmha.pipelines.tiles import PIECE_BYTES, Tile
from workbench.fmha.pipelines.unified.binding import SMALLEST_PAGE, packed_rows
from workbench.fmha.pipelines.unified.variant import UnifiedVariant, tier_name
from workbench.fmha.problem import ELEMENT_BYTES, Problem
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.targets import Feature, Target, targets_with

# For each head size, the packed rows of each tier. The last, prefill, takes any number.
TIERS = {128: (16, 32, 128, 256), 64: (16, 64, 128, 256)}
TIER_SIZES = {tier_name(d, m0): (d, m0) for d, sizes in TIERS.items() for m0 in sizes}
DEFAULT_RELAYOUT = "permlane"  # The study p-relayout finds none faster in any tier.
_TILE_ELEMENTS = 4096  # Keys of an iteration times the head size.
_STAGGERED_WAVES = 8  # As in kernels/pipelines/unified.hpp.


class Unified(Pipeline):
    name = "unified"
    targets = targets_with(Feature.ORDERED_COPIES | Feature.TRANSPOSING_LOADS)
    precisions = (*Pipeline.precisions, "fp8", "fp8bf16", "fp8fp32")
    features = Pipeline.features - {"bias", "column_major_v"} | {
        *("descale", "paged_kv", "cache_batch_idx", "split_kv"),
    }
    knobs = ("m0", "n0", "relayout", "warp_id")

    def tiles(self, target: Target, d: int, d_v: int, knobs: Knobs) -> list[Tile]:
        size = 64 if d <= 64 else 128
        n0 = int(knobs.get("n0", _TILE_ELEMENTS // size))

        def tile(m0: int) -> Tile:
            op = next(op for op in target.matrix_shapes if op[0] <= m0)
            return Tile(m0, n0, size, size, n0, size, m0 // op[0], op)

        if d > size:  # No tier serves it, and one refusal says so.
            return [tile(TIERS[size][-1])]
        return [tile(m0) for m0 in ([int(knobs["m0"])] if "m0" in knobs else TIERS[size])]

    def variant(self, problem: Problem, target: Target, tile: Tile, knobs: Knobs) -> TileVariant:
        _check_sizes(problem, tile, forced="m0" in knobs)
        slots = 3 if tile.waves == _STAGGERED_WAVES else 2
        tile_bytes = tile.n0 * tile.d * int(ELEMENT_BYTES[problem.prec].inputs)
        check_lds(target, slots * 2 * tile_bytes, f"n0={tile.n0}")
        swaps_lanes = target.has(Feature.LANE_SWAPS)
        relayout = DEFAULT_RELAYOUT if swaps_lanes else "bpermute"
        usual: dict[str, KnobValue] = {
            "relayout": relayout if problem.fp8 else "none",
            "warp_id": "cached",
        }
        chosen = {name: str(knobs.get(name, value)) for name, value in usual.items()}
        _check_relayout(problem, tile, chosen["relayout"])
        if not swaps_lanes and chosen["relayout"] in ("permlane", "bpermute2"):
            raise Unsupported(
                f"{target.name} has one relayout in registers: bpermute, which is its shfl"
            )
        policy: dict[str, bool | int | str] = {
            **element_policy(problem),
            "kM0": tile.m0,
            "kN0": tile.n0,
            "kD": tile.d,
            "kWaves": tile.waves,
            "kMmaSize": tile.mma[0],
            "kScoreTerms": bool(problem.features & SCORE_TERMS),
            "kRelayout": f"Relayout::k{chosen['relayout'].title().replace('_', '')}",
            "kWarpId": f"WarpId::k{chosen['warp_id'].title()}",
        }
        suffixes = [tier_name(tile.d, tile.m0), *["pagedkv"] * bool(problem.page_block_size)]
        suffixes += name_suffixes(chosen, usual)
        name = kernel_name(problem, self.name, tile, suffixes)
        resolved: Knobs = {"m0": tile.m0, "n0": tile.n0, **chosen}
        return UnifiedVariant(name, self.name, target.name, tile, resolved, policy, 2)


def tier_size(tier: str) -> tuple[int, int]:
    """Its head size and packed rows."""
    if tier not in TIER_SIZES:
        raise WorkbenchError(unknown_name("tier", tier, TIER_SIZES))
    return TIER_SIZES[tier]


def _check_sizes(p: Problem, tile: Tile, forced: bool) -> None:
    if max(p.d, p.d_v) > tile.d:
        raise Unsupported(f"d={p.d}, d_v={p.d_v} is over {tile.d}")
    piece = int(PIECE_BYTES // ELEMENT_BYTES[p.prec].inputs)
    if p.d % piece or p.d_v % piece:
        raise Unsupported(f"d={p.d} and d_v={p.d_v} must be multiples of {piece} in {p.prec}")
    if p.page_block_size % SMALLEST_PAGE:
        raise Unsupported(
            f"page_block_size={p.page_block_size} is not a multiple of {SMALLEST_PAGE}"
        )
    rows = packed_rows(p)
    if rows.sum() >= 2**30:
        raise Unsupported(f"{rows.sum():,} rows for each KV head are too many to index")
    if rows.max() > tile.m0 and tile.m0 != TIERS[tile.d][-1] and not forced:
        raise Unsupported(f"a decode tier, for {tile.m0} packed rows a sequence, not {rows.max()}")


def _check_relayout(problem: Problem, tile: Tile, relayout: str) -> None:
    if not problem.fp8 and relayout != "none":
        raise Unsupported(f"relayout={relayout} is for fp8; in {problem.prec} P does not move")
    if relayout == "bpermute2" and tile.mma[0] != 16:
        raise Unsupported("relayout=bpermute2 is for the m16 tiers; the others need one bpermute")
