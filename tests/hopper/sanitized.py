"""Run under compute-sanitizer: every default kernel of a pipeline, then one planted fault."""

import sys

import numpy as np

import workbench as wb
from workbench.fmha.dispatcher import PIPELINE_TABLE, dispatch
from workbench.fmha.pipelines.tiles import HEAD_SIZES
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES

BASE = "-b=1 -h=1 -s_k=330 -mask=b -lse=1 -warmup=0 -repeat=1"
# It reads past its array, and its two waves race for one word.
PLANTED = """extern "C" __global__ void planted(int* out, int beyond) {
  __shared__ volatile int word;
  word = threadIdx.x;
  out[threadIdx.x] = word + out[beyond];
}"""


def cases(pipeline):
    if pipeline == "unified":
        for d, m0 in TIER_SIZES.values():
            for prec in PIPELINE_TABLE["unified"].precisions:
                yield f"-prec={prec} -d={d} -s=70 -page_block_size=32 -num_splits=2", {"m0": m0}
        return
    for d, d_v in HEAD_SIZES:
        for s in (10, 30, 200, 2100):
            for prec in ("fp16", "bf16"):
                yield f"-prec={prec} -d={d} -d_v={d_v} -s={s}", {}
    if pipeline == "tma_wgmma":  # More jobs than multiprocessors, so that slots are handed on.
        for knobs in ({"consumers": 2}, {"consumers": 3}, {"q_in": "lds"}):
            yield "-prec=bf16 -d=64 -h=140 -h_k=1 -s=100 -s_k=130", knobs


def main(pipeline, tool):
    seen = set()
    for flags, knobs in cases(pipeline):
        problem = wb.Problem.from_flags(f"{BASE} {flags}")
        try:
            variant = dispatch(problem, "sm_90", pipeline, knobs)
        except wb.Unsupported:
            continue
        if knobs or variant.source not in seen:
            seen.add(variant.source)
            print(variant.name, wb.run(problem, "sm_90", pipeline, **knobs).status, flush=True)
    beyond = np.int32(100 if tool == "memcheck" else 0)
    try:
        wb.compile(PLANTED, "sm_90").launch(1, 64, [np.zeros(64, np.int32), beyond])
    except wb.KernelFault as fault:
        print(fault)


if __name__ == "__main__":
    main(*sys.argv[1:])
