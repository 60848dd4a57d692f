"""Where `qr_async_trload` puts Q, K and V in LDS: the right plans, and those of the d=256 study.

The sizes follow ck_tile's block_fmha_pipeline_qr_ks_vs_async_trload and its policy, before and
after ROCm/rocm-libraries pull request 6846.
"""

from dataclasses import dataclass, replace

from workbench.fmha.pipelines.tiles import ELEMENT_BYTES, PIECE_BYTES, Tile

LDS_PLANS = ("fixed", "undersized", "overlapping", "swizzle_mismatch", "compact")
FAULTY_LDS_PLANS = ("undersized", "overlapping", "swizzle_mismatch")
_OLD_K_SLICE_DEPTH = 32  # Before the change, LDS held only this much of K's depth at once.


@dataclass(frozen=True)
class LdsPlan:
    """Offsets and sizes in bytes. A second buffer of K and V follows the first."""

    buffers: int
    q_offset: int
    k_offset: int
    v_offset: int
    lds_bytes: int
    k_write_period: int  # Of the XOR swizzle, in 16-byte pieces.
    k_read_period: int
    # The d=256 study turns these off in turn, to take the race of `overlapping` apart.
    prefetch_k: bool = True
    prefetch_v: bool = True


def one_buffer(tile: Tile, name: str) -> LdsPlan:
    """K always overwrites Q, which is in registers by then."""
    q, k, v = tile.q_bytes, tile.k_bytes, tile.v_bytes
    k_slice = tile.n0 * _OLD_K_SLICE_DEPTH * ELEMENT_BYTES
    old_size = max(q, k_slice + v)
    period = _period(tile.d)
    fixed = LdsPlan(1, 0, 0, max(q, k), max(q, k) + v, period, period)
    return {
        "fixed": fixed,
        "undersized": replace(fixed, lds_bytes=old_size),
        "overlapping": replace(fixed, v_offset=k_slice, lds_bytes=max(old_size, k)),
        "swizzle_mismatch": replace(fixed, k_read_period=_period(_OLD_K_SLICE_DEPTH)),
        "compact": replace(fixed, v_offset=k, lds_bytes=max(q, k + v)),
    }[name]


def two_buffers(tile: Tile) -> LdsPlan:
    """Q passes through the bytes after the first K tile."""
    q, k, v, period = tile.q_bytes, tile.k_bytes, tile.v_bytes, _period(tile.d)
    return LdsPlan(2, k, 0, k, max(2 * (k + v), k + q), period, period)


def within_bank_row(plan: LdsPlan, row_bytes: int) -> LdsPlan:
    """A longer period than a row of banks costs address registers and gains nothing."""
    most = row_bytes // PIECE_BYTES
    write, read = min(plan.k_write_period, most), min(plan.k_read_period, most)
    return replace(plan, k_write_period=write, k_read_period=read)


def _period(depth: int) -> int:
    """The largest power of two that divides a row's pieces."""
    pieces = depth * ELEMENT_BYTES // PIECE_BYTES
    return pieces & -pieces
