"""How a Triton kernel is tiled. Importing this needs no Triton."""

from typing import NamedTuple


class Tiling(NamedTuple):
    rows: int = 128
    keys: int = 64
    warps: int = 4
    stages: int = 2
    waves_per_simd: int = 0  # 0 leaves the register budget to the compiler
