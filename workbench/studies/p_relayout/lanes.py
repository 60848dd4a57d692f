"""Which element of P each byte of each lane holds, read from the running kernel's registers.

A byte cannot name both a row and a key, so the kernel runs twice. Its inputs make the fp8 weight
of (row, key) the key-th number below 256 in the first run, and the (key + row)-th in the second.
"""

import math
from functools import cache

import ml_dtypes
import numpy as np
import pandas as pd

from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import launch_variant
from workbench.studies.p_relayout.variants import PRECISION, variant_of
from workbench.support.errors import WorkbenchError

STAGES = {"before": "p_packed", "after": "p"}  # And their probe points.

_FP8 = ml_dtypes.float8_e4m3fn
_CODE_OF_256 = 0x78
_OPERAND_BYTES = 8


def track_p(tier: str, relayout: str, stage: str = "after") -> pd.DataFrame:
    """A row for each byte of P in each lane: its `row` and `key`, and those that PV needs there.

    A prefill tier gives four of its waves: the others run a barrier behind, and cannot arrive while
    these are held.
    """
    if stage not in STAGES:
        raise WorkbenchError(f"stage={stage!r} is not one of {', '.join(STAGES)}")
    return _tracked(tier, relayout)[stage].copy()


def dword_moves(tier: str) -> pd.DataFrame:
    """For each dword of row 0 in the first matrix op: where QK leaves it, and where PV needs it."""
    size = variant_of(tier, "none").tile.mma[0]
    table = track_p(tier, "none", "before").query("wave == 0 and row == 0 and byte in (0, 4)")
    table = table.assign(group=table["lane"] // size, dword=table["byte"] // 4)
    home = table.set_index("needed_key").loc[table["key"]]
    moves = table[["key", "group", "dword"]].assign(
        to_group=home["group"].to_numpy(), to_dword=home["dword"].to_numpy()
    )
    return moves.sort_values("key", ignore_index=True).rename(columns={"key": "first_key"})


@cache
def _tracked(tier: str, relayout: str) -> dict[str, pd.DataFrame]:
    variant = variant_of(tier, relayout)
    by_key, by_both = (_registers(variant, row_step) for row_step in (0, 1))
    return {stage: _decode(variant.tile, by_key[stage], by_both[stage]) for stage in STAGES}


def _registers(variant: Variant, row_step: int) -> dict[str, pd.DataFrame]:
    tile, wave_rows = variant.tile, variant.tile.mma[0]
    problem = Problem(
        prec=PRECISION, b=1, h=1, s=tile.m0, s_k=tile.n0, d=tile.d, scale_s=math.log(2)
    )
    ranks = (np.arange(tile.n0)[:, None] + row_step * np.arange(wave_rows)) % tile.n0
    weights = (_CODE_OF_256 - ranks).astype(np.uint8).view(_FP8).astype(np.float32)
    scores = np.log2(weights / 256)
    # Row i of each wave adds up columns 2i and 2i + 1 of K: one fp8 number is too coarse.
    tensors = make_tensors(problem)
    q, k = tensors.q[0, 0], tensors.k[0, 0, :, : 2 * wave_rows]
    q[:] = np.arange(tile.d) // 2 == np.arange(tile.m0)[:, None] % wave_rows
    k[:, 0::2] = scores
    k[:, 1::2] = scores - k[:, 0::2].astype(np.float32)
    launch = launch_variant(problem, variant, variant.compile(), tensors, check=True, timing=False)
    assert launch is not None
    return {stage: launch.registers(point, dtype=np.uint8) for stage, point in STAGES.items()}


def _decode(tile: Tile, by_key: pd.DataFrame, by_both: pd.DataFrame) -> pd.DataFrame:
    size, _, depth = tile.mma
    table = by_key[["wave", "lane", "register", "position"]].rename(columns={"position": "byte"})
    key = _CODE_OF_256 - by_key["bits"].astype(int)
    table["row"] = (_CODE_OF_256 - by_both["bits"].astype(int) - key) % tile.n0
    table["key"] = key
    # The operand layout of v_mfma_f32_*_fp8_fp8, from the CDNA4 ISA manual, section 7.1.
    step, element = table["byte"] // _OPERAND_BYTES, table["byte"] % _OPERAND_BYTES
    table["needed_row"] = table["lane"] % size
    table["needed_key"] = step * depth + table["lane"] // size * _OPERAND_BYTES + element
    table["right"] = (table["row"] == table["needed_row"]) & (table["key"] == table["needed_key"])
    return table
