"""sm_90. The source is NVIDIA's CUDA programming guide, for compute capability 9.0."""

from workbench.targets.traits import KIB, Feature, Target

SM_90 = Target(
    name="sm_90",
    vendor="nvidia",
    backend="cuda",
    compiler="nvrtc",
    features=Feature.GROUP_MATRIX
    | Feature.ORDERED_COPIES
    | Feature.SCATTERED_COPIES
    | Feature.BOX_COPIES
    | Feature.TRANSPOSING_LOADS,
    wave_size=32,
    waves_per_simd=16,
    vgprs_per_simd=512,
    vgprs_per_lane=255,
    vgpr_granule=8,
    lds_bytes=227 * KIB,
    lds_granule=128,
    lds_banks=32,
    matrix_shapes=((16, 16, 16),),
)
