"""The facts of each GPU architecture.

Sources: AMD's CDNA3, CDNA4 and CDNA5 instruction set manuals (LDS and register allocation), and
NVIDIA's CUDA programming guide (compute capability 9.0).
"""

from dataclasses import dataclass

from workbench.errors import Unsupported

KIB = 1024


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

    def lds_allocation(self, requested: int) -> int:
        """The bytes that the hardware sets aside for a workgroup that asks for `requested`."""
        return -(-requested // self.lds_granule) * self.lds_granule


TARGETS = {
    target.name: target
    for target in (
        Target("gfx942", "amd", 64, 64 * KIB, 512, 512, 8, 8),
        Target("gfx950", "amd", 64, 160 * KIB, 1280, 512, 8, 8),
        Target("gfx1250", "amd", 32, 320 * KIB, 2048, 1024, 16, 16),
        Target("sm_90", "nvidia", 32, 227 * KIB, 128, 512, 8, 16),
    )
}


def find_target(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise Unsupported(f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
