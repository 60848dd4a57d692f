"""The facts of each GPU architecture.

Sources: AMD's CDNA3, CDNA4 and CDNA5 instruction set manuals (LDS and register allocation),
LLVM's AMDGPU backend (scalar registers), and NVIDIA's CUDA programming guide (compute
capability 9.0).
"""

from dataclasses import dataclass
from typing import NamedTuple

from workbench.support.errors import Unsupported

KIB = 1024
_OCP_TO_FNUZ = {"float8_e4m3fn": "float8_e4m3fnuz", "float8_e5m2": "float8_e5m2fnuz"}
_FNUZ_TO_OCP = {fnuz: ocp for ocp, fnuz in _OCP_TO_FNUZ.items()}


@dataclass(frozen=True)
class Target:
    name: str
    vendor: str
    wave_size: int
    lds_bytes: int
    lds_granule: int
    vgprs_per_simd: int
    vgpr_granule: int
    waves_per_simd: int
    simds_per_cu: int = 4
    max_block: int = 1024
    workgroups_per_cu: int = 32
    sgprs_per_simd: int = 0  # 0 where every wave slot has its own
    fp8: str = "OCP"  # or "FNUZ", in which the same bits mean half as much

    def lds_allocation(self, requested: int) -> int:
        """The bytes that the hardware sets aside for a workgroup that asks for `requested`."""
        return -(-requested // self.lds_granule) * self.lds_granule

    def check_fp8(self, name: str, dtype: str) -> None:
        """Refuses 8-bit floats that this target's instructions would read as other numbers."""
        other, wanted = ("OCP", _OCP_TO_FNUZ) if self.fp8 == "FNUZ" else ("FNUZ", _FNUZ_TO_OCP)
        if dtype in wanted:
            raise Unsupported(
                f"{name} holds {other} bytes ({dtype}), which {self.name} would misread as "
                f"{self.fp8}; convert it to ml_dtypes.{wanted[dtype]}"
            )


TARGETS = {
    target.name: target
    for target in (
        Target("gfx942", "amd", 64, 64 * KIB, 512, 512, 8, 8, sgprs_per_simd=800, fp8="FNUZ"),
        Target("gfx950", "amd", 64, 160 * KIB, 1280, 512, 8, 8, sgprs_per_simd=800),
        Target("gfx1250", "amd", 32, 320 * KIB, 2048, 1024, 16, 16),
        Target("sm_90", "nvidia", 32, 227 * KIB, 128, 512, 8, 16),
    )
}


def find_target(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise Unsupported(f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]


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
