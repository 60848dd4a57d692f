"""The fp8 kernels of the study: each tier of the unified pipeline with each relayout."""

from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.unified.pipeline import tier_size
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem

PRECISION = "fp8bf16"


def relayouts_of(tier: str) -> list[str]:
    """Those that can be built, right or wrong."""
    return ["none", "bpermute", *["bpermute2"] * _is_m16(tier), "permlane", "lds_wave", "lds"]


def right_relayouts_of(tier: str) -> list[str]:
    """Those that should be right; the study checks that exactly these are."""
    return ["permlane", "bpermute2" if _is_m16(tier) else "bpermute", "lds_wave", "lds"]


def variant_of(tier: str, relayout: str | None) -> Variant:
    """With None, the dispatcher chooses the relayout."""
    d, m0 = tier_size(tier)
    knobs = {"m0": m0, "relayout": relayout}
    return dispatch(Problem(prec=PRECISION, d=d), "gfx950", "unified", knobs)


def _is_m16(tier: str) -> bool:
    return tier_size(tier)[1] == 16
