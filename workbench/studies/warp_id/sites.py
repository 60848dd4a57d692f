"""Where a kernel's code works out the number of its wave."""

import pandas as pd

from workbench.api.kernel import Kernel
from workbench.api.static.flow import Flow
from workbench.api.static.operations import operations_of
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.unified.pipeline import tier_size
from workbench.fmha.problem import Problem

WARP_IDS = ("recomputed", "cached")
READ, SHIFT, LOAD = "v_readfirstlane", "shift", "load into LDS"

_SHIFTS = ("s_lshr_b32", "s_lshl_b32", "s_ashr_i32", "s_bfe_u32")


def warp_id_sites(kernel: Kernel) -> pd.DataFrame:
    """A row for each instruction. `kind` marks each v_readfirstlane of the thread's id, each shift
    of its result, and each load into LDS.

    The shift is the division by 64, which the compiler often merges with the next multiplication.
    """
    flow = Flow(operations_of(kernel.code, kernel.info))
    producers, operations = flow.producers(), list(enumerate(flow.operations))
    sources = [{writer for one in producers[i] for writer, _ in one} for i, _ in operations]
    # The thread's id is in a register from the start, so no instruction writes it.
    reads = {i for i, op in operations if op.mnemonic == "v_readfirstlane_b32" and not sources[i]}
    kinds = dict.fromkeys(reads, READ)
    kinds |= {i: SHIFT for i, op in operations if op.mnemonic in _SHIFTS and sources[i] & reads}
    kinds |= {i: LOAD for i, op in operations if op.text.endswith(" lds")}
    rows = [(op.pc, op.text, kinds.get(i, ""), i in flow.innermost_loop) for i, op in operations]
    return pd.DataFrame(rows, columns=["pc", "text", "kind", "in_loop"])


def site_counts(sites: pd.DataFrame) -> dict[str, int]:
    return {
        f"{kind} {place}": int(((sites["kind"] == kind) & (sites["in_loop"] == in_loop)).sum())
        for kind in (READ, SHIFT)
        for place, in_loop in (("in loop", True), ("outside", False))
    }


def build(tier: str, prec: str, warp_id: str, relayout: str | None = None) -> Kernel:
    d, m0 = tier_size(tier)
    knobs = {"m0": m0, "warp_id": warp_id, "relayout": relayout}
    return dispatch(Problem(prec=prec, d=d), "gfx950", "unified", knobs).compile()


def sites_both_ways(tier: str, prec: str, relayout: str | None = None) -> pd.DataFrame:
    """`warp_id_sites` of the two builds of a tier, with the column `warp_id`."""
    tables = [
        warp_id_sites(build(tier, prec, one, relayout)).assign(warp_id=one) for one in WARP_IDS
    ]
    return pd.concat(tables, ignore_index=True)
