"""The description of paged_attention.hip, with one line of it changed or not."""

from pathlib import Path

import numpy as np

import workbench as wb

SOURCE = Path(__file__).with_suffix(".hip").read_text()
ONLY = "-prec=fp16 -d=32 -page_block_size=16"


def bind(problem, t):
    s_q, s_k, mask = problem.s, problem.s_k, problem.mask
    sink_rows = mask.sink_rows(s_q, s_k)
    shape = np.int32([t.block_table.shape[1], s_q, s_k, problem.h_k])
    window = [mask.diagonal(s_q, s_k), mask.left, mask.right, mask.sinks]
    masking = np.int32([*window, sink_rows.start, sink_rows.stop])
    args = {"q": t.q, "k": t.k, "v": t.v, "o": t.o, "table": t.block_table}
    args |= {
        "shape": shape.tobytes(),
        "scale": np.float32(problem.scale),
        "mask": masking.tobytes(),
    }
    return (-(-s_q // 128), problem.h, problem.b), 128, args


def pipeline(right="", wrong="", **changes):
    assert not right or SOURCE.count(right) == 1
    kernel = wb.compile(SOURCE.replace(right, wrong) if right else SOURCE)
    described = {"only": ONLY, "features": "mask sink_keys gqa", "tile": (128, 32), "name": "mine"}
    return wb.OwnPipeline(kernel, changes.pop("bind", bind), **described | changes)
