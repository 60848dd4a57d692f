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
