"""How many workgroups of a kernel one compute unit holds."""

from typing import NamedTuple

from workbench.targets.traits import Target


class Occupancy(NamedTuple):
    """What one compute unit holds at once.

    `limiter` is "wave slots", or some of "workgroup slots", "vgprs", "sgprs" and "lds".
    """

    workgroups: int
    waves_per_simd: float
    limiter: str


def occupancy(target: Target, lanes: int, vgprs: int, lds_bytes: int, sgprs: int = 0) -> Occupancy:
    """For workgroups of `lanes`; `vgprs` includes AGPRs, and `lds_bytes` dynamic LDS."""
    waves = -(-lanes // target.wave_size)
    allocated = -(-max(vgprs, 1) // target.vgpr_granule) * target.vgpr_granule
    per_simd = {"wave slots": target.waves_per_simd, "vgprs": target.vgprs_per_simd // allocated}
    if sgprs and target.sgprs_per_simd:
        per_simd["sgprs"] = target.sgprs_per_simd // sgprs
    limits = {name: count * target.simds_per_cu // waves for name, count in per_simd.items()}
    limits["workgroup slots"] = target.workgroups_per_cu
    if lds_bytes:
        limits["lds"] = target.lds_bytes // target.lds_allocation(lds_bytes)
    held = min(limits.values())
    binding = [name for name, limit in limits.items() if limit == held]
    limiter = "wave slots" if "wave slots" in binding else " and ".join(binding)
    return Occupancy(held, held * waves / target.simds_per_cu, limiter)
