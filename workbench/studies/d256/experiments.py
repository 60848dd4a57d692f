"""The kernel and the problems that the steps of the d=256 study share."""

from functools import cache
from typing import Any

from workbench.api.kernel import Kernel
from workbench.fmha.dispatcher import tile_variant
from workbench.fmha.pipelines.tile_variant import TileVariant
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import Run, run_variant
from workbench.studies.framework import Study

STUDY = Study(
    "d256-lds",
    "LDS at head dimension 256",
    "Composable Kernel's change for d=256 (ROCm/rocm-libraries#6846) blames an LDS size formula "
    "for about 2% of wrong outputs. Can the formula do that, and what else can?",
)

TARGET, PIPELINE = "gfx950", "qr_async_trload"
# The first test command of that change.
UPSTREAM = Problem(prec="bf16", d=256, b=1, h=32, h_k=2, s=1024, mask="t", init="uf")
# Two query tiles and four key tiles of one head, with our inputs.
SMALL = UPSTREAM.replace(h=1, h_k=1, s=256, s_k=256, init="signed")


def variant_with(**knobs: Any) -> TileVariant:
    return tile_variant(UPSTREAM, TARGET, PIPELINE, knobs)


def emulate(
    problem: Problem,
    variant: Variant,
    *,
    kernel: Kernel | None = None,
    check: bool = False,
    schedule: str | int = "early",
) -> Run:
    options: dict[str, Any] = {"check": check, "timing": False, "schedule": schedule}
    tensors = make_tensors(problem, TARGET)
    return run_variant(problem, variant, tensors, kernel=kernel, backend="emulator", **options)


@cache
def checked_run(plan: str) -> Run:
    return emulate(SMALL, variant_with(lds_plan=plan), check=True)
