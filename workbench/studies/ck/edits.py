"""The studies' edits of the wheel's CK. Each names its place by short anchors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.fmha.pipelines import ck
from workbench.fmha.pipelines.ck.checkout import checkout
from workbench.support.errors import WorkbenchError

_FMHA = "include/ck_tile/ops/fmha"
ASYNC = f"{_FMHA}/pipeline/block_fmha_pipeline_qr_ks_vs_async.hpp"
TRLOAD = f"{_FMHA}/pipeline/block_fmha_pipeline_qr_ks_vs_async_trload.hpp"
TRLOAD_POLICY = f"{_FMHA}/pipeline/block_fmha_pipeline_qr_ks_vs_async_trload_policy.hpp"
V3 = f"{_FMHA}/pipeline/block_fmha_fwd_v3_pipeline.hpp"
KERNEL = f"{_FMHA}/kernel/fmha_fwd_kernel.hpp"
WINDOW = "include/ck_tile/core/tensor/tile_window.hpp"
GENERATOR = "example/ck_tile/01_fmha/codegen/ops/fmha_fwd.py"


class Edit(NamedTuple):
    """Puts `new` for `old` in `place`, which reads `BEFORE«OLD»AFTER`; `…` skips any text."""

    file: str
    place: str
    new: str

    def applied(self, text: str) -> str:
        before, old, after = (
            ".*?".join(map(re.escape, part.split("…"))) for part in re.split("[«»]", self.place)
        )
        if not (found := re.search(f"{before}({old}){after}", text, re.DOTALL)):
            raise WorkbenchError(f"{self.file} has no place {self.place!r}")
        return text[: found.start(1)] + self.new + text[found.end(1) :]


def tree_with(edits: Sequence[Edit]) -> Path:
    """A copy of the wheel's tree with these edits, made in their order."""
    root = checkout().root
    old = {edit.file: (root / edit.file).read_text(encoding="utf-8") for edit in edits}
    new = dict(old)
    for edit in edits:
        new[edit.file] = edit.applied(new[edit.file])
    return ck.edited({file: [(old[file], new[file])] for file in old})


def pipeline_with(kind: str, edits: Sequence[Edit] = ()) -> str:
    """What to pass as `pipeline=`."""
    return f"ck:{kind}@{tree_with(edits)}" if edits else f"ck:{kind}"


# The race of qr_async.

BARRIER = (
    Edit(
        ASYNC,
        "«»// store & prefetch next v",
        "if constexpr(LdsSeq[k0_loops] == LdsSeq[k0_loops - 1]) __builtin_amdgcn_s_barrier(); ",
    ),
)

# d=256. The loop with one buffer comes first in its file, so an anchor finds it first.

ONE_BUFFER = (
    Edit(GENERATOR, '["fp16", "bf16"]:…(256, 256) : [FmhaFwdTileSize(128, «128»', "64"),
    Edit(GENERATOR, "hdim_v) in [(64, 64), «»", "(256, 256), "),
    Edit(GENERATOR, "hdim_v) not in [(64, 64), «»", "(256, 256), "),
    Edit(KERNEL, "bool PrefillCase = «»", "FmhaPipeline::kQKHeaddim < 256 && "),
)
_WAIT = "block_sync_lds_direct_load<0>(); "
WHOLE_K = (
    *ONE_BUFFER,
    # K's tile is whole in memory, in LDS and for the reader's swizzle.
    Edit(TRLOAD, "MakeKDramTileDistribution<Problem«»>", ", true"),
    Edit(TRLOAD, "MakeKLdsBlockDescriptor<Problem«»>", ", true"),
    Edit(TRLOAD, "MakeKLdsBlockDescriptor<Problem«»>", ", true"),
    Edit(TRLOAD, "MakeKLdsBlockDescriptor<Problem, «false»", "true"),
    # QK steps through it with no load and no wait.
    Edit(TRLOAD, "«if constexpr(i_k0 == 0)…»auto k_tile", ""),
    Edit(
        TRLOAD,
        "[K]ey head dimension…«k_dram_window…k_dram_window);…»});",
        "k_lds_read_window, {0, kK0});",
    ),
    Edit(TRLOAD, "«move_tile_window(k_dram_window, {0, -…»auto k_tile", "} "),
    Edit(
        TRLOAD,
        "«»if constexpr(kHasUnevenSplits)",
        "move_tile_window(k_lds_read_window, {0, kK0 - kQKHeaddim}); ",
    ),
    # The next K is fetched once V's first slice is read, and awaited after PV.
    Edit(TRLOAD, "prefetch next-tile…«block_sync_lds…»// Gemm1", ""),
    Edit(TRLOAD, "direct_load<«k_vmem_insts»>", "0"),
    Edit(
        TRLOAD,
        "«»if constexpr(1 < k1_loops)",
        "async_load_tile(k_lds_write_window, k_dram_window); ",
    ),
    Edit(TRLOAD, "«»} while(++i_total_loops", _WAIT),
    Edit(TRLOAD, "«»constexpr index_t k_vmem_insts", _WAIT),
)
V_AFTER_Q = tuple(
    Edit(TRLOAD, f"auto v_lds_{view}_view…«GetSmemSizeK<Problem>»", "GetSmemSizeQ<Problem>")
    for view in ("write", "read")
)
NEW_SIZE = (
    Edit(
        TRLOAD_POLICY,
        "GetSmemSize()…return «…»;",
        "GetSmemSizeV<Problem>() + GetSmemSizeS<Problem>() + "
        "max(GetSmemSizeK<Problem, true>(), GetSmemSizeQ<Problem>())",
    ),
)
D256_STATES = {
    "as merged": (*WHOLE_K, *V_AFTER_Q, *NEW_SIZE),
    "V at its old offset": WHOLE_K,
    "K's swizzles differ": ONE_BUFFER,
}

# The warp id, kept in the window through which v3 loads K and V.


def _base_from(warp_id: str) -> tuple[Edit, ...]:
    return (
        Edit(WINDOW, "size_per_wave * «get_warp_id(…)»;", warp_id),
        Edit(WINDOW, "«amd_wave_read_first_lane»(m0_init_value)", ""),
    )


def _on_two_paths(tile: str) -> tuple[Edit, ...]:
    """The added path is never taken. Its no-ops keep the compiler from merging the two."""
    call, nop = f"async_load_tile_raw({tile}_", 'asm volatile("s_nop 0");'
    choice = f"if(scale_s < 0) {{ {nop} issue(); {nop} }} else issue();"
    return (
        Edit(V3, f"«»{call}", "auto issue = [&]() __attribute__((always_inline)) { "),
        Edit(V3, f"{call}…;«»", f" }}; {choice}"),
    )


_CACHED = (
    *_base_from("own_wave"),
    Edit(WINDOW, "«»static constexpr auto I0", "index_t own_wave = 0; "),
    Edit(WINDOW, "«»this->window_origin_", "own_wave = get_warp_id(); "),
)
_TWO_PATHS = (*_on_two_paths("k"), *_on_two_paths("v"))
WARP_ID_STATES = {
    ("v3", "recomputed"): (),
    ("v3", "cached"): _CACHED,
    ("v3 with two paths", "recomputed"): (*_TWO_PATHS, *_base_from("get_warp_id()")),
    ("v3 with two paths", "cached"): (*_TWO_PATHS, *_CACHED),
}
