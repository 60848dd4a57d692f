"""CK's own v3, from which its unified attention grew, with the warp id recomputed and cached."""

import pandas as pd

from workbench.api.static.flow import Flow
from workbench.api.static.operations import operations_of
from workbench.fmha.problem import Problem
from workbench.studies.ck.edits import WARP_ID_STATES
from workbench.studies.ck.running import emulate, kernel_hash, launch_of, variant_of

_HEADS = Problem(prec="bf16", d=128, b=1, h=48, h_k=8, s=1024, mask="b")
_LENGTHS = (512, 1024, 2048, 5120)


def builds() -> pd.DataFrame:
    rows = []
    for (loop, warp_id), edits in WARP_ID_STATES.items():
        variant = variant_of(_HEADS, "v3", edits)
        kernel = variant.compile()
        flow = Flow(operations_of(kernel.code, kernel.info))
        sites = {i for i, op in enumerate(flow.operations) if op.mnemonic == "v_readfirstlane_b32"}
        known = {"loop": loop, "warp_id": warp_id, "kernel_hash": kernel_hash(kernel)}
        counts = {"sites": len(sites), "sites_in_loop": len(sites & flow.innermost_loop.keys())}
        for s in _LENGTHS:
            run = emulate(_HEADS.replace(s=s, s_k=s), variant, timing=None, sample=1)
            cost = {"s": s, "valid": run.valid, "modelled_cycles": launch_of(run).cycles}
            rows.append(known | counts | cost)
    return pd.DataFrame(rows)
