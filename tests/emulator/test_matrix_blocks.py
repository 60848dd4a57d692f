"""MFMAs of several blocks, and broadcasts, by the formulas of the CDNA3 guide's 7.1.4 and 7.1.5."""

import ml_dtypes
import numpy as np
import pytest
from assembly import evaluate, launch

TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}
LANE = np.arange(64)
B_LANES = [LANE, LANE % 32, LANE % 32 + 32, (LANE + 16) % 64]
B_LANES += [LANE % 16 + first for first in (0, 16, 32, 48)]
SHAPES = [
    *(
        (size, 1 if name == "f32" else 4, 64 // size, name)
        for size in (32, 16, 4)
        for name in TYPES
    ),
    (32, 2, 1, "f32"),
    (16, 4, 1, "f32"),
]


def factor_places(size, depth, blocks):
    """The lane and item of each [block, row or column, k]."""
    block, index, k = np.indices((blocks, size, depth))
    per_lane = depth * size * blocks // 64
    return index + size * (block + blocks * (k // per_lane)), k % per_lane


def result_places(size, blocks):
    """The lane and item of each [block, row, column]."""
    block, row, column = np.indices((blocks, size, size))
    blocks_across = -(-256 // size**2)
    rows_across = 64 // blocks_across // size
    groups = size // (4 * rows_across)
    lane = column + size * (row // 4 % rows_across + rows_across * (block % blocks_across))
    return lane, row % 4 + 4 * (row // (4 * rows_across) + groups * (block // blocks_across))


def registers(first, count):
    return f"v[{first}:{first + count - 1}]"


@pytest.mark.wide(share=0.2)
@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize(("size", "depth", "blocks", "name"), SHAPES)
def test_products_with_every_kind_of_broadcast(simd, target, size, depth, blocks, name):
    rng = np.random.default_rng([size, blocks])
    sum_type, kind = (np.int32, "i32") if name == "i8" else (np.float32, "f32")
    a, b = rng.integers(-9, 10, (2, 64, depth * size * blocks // 64))
    c = rng.integers(-99, 100, (64, blocks * size * size // 64))
    rows = [*(x.astype(TYPES[name]).view(np.uint32).T for x in (a, b)), c.astype(sum_type).T]
    dwords, results = len(rows[0]), len(rows[2])
    # Register ranges start at even numbers, and the inputs at v1.
    spare = [np.uint32(0)]
    inputs = [*spare, *rows[0], *spare * (2 - dwords), *rows[1], *spare * (2 - dwords), *rows[2]]
    mnemonic = f"v_mfma_{kind}_{size}x{size}x{depth}{f'_{blocks}b' * (blocks > 1)}_{name}"
    operands = [(40, results), (2, dwords), (4, dwords), (6, results)]
    text = f"{mnemonic} {', '.join(registers(*operand) for operand in operands)}"

    for blgp, b_lanes in enumerate(B_LANES):
        cbsz = blgp % blocks.bit_length()
        abid, span = rng.integers(2**cbsz), 64 >> cbsz
        body = f"{text} cbsz:{cbsz} abid:{abid} blgp:{blgp}"
        found = evaluate(body, inputs, results, target).view(sum_type).T
        factors, places = factor_places(size, depth, blocks), result_places(size, blocks)
        left, right = a[LANE % span + span * abid][factors], b[b_lanes][factors]
        np.testing.assert_array_equal(found[places], c[places] + left @ right.mT, body)


@pytest.mark.parametrize(
    ("modifiers", "spoiled_lanes"),
    [("", range(8, 12)), ("cbsz:4 abid:2", range(64)), ("cbsz:4 abid:3", [])],
)
@pytest.mark.parametrize("storing_lane", [9, 40])
def test_unwritten_lds_spoils_the_blocks_that_use_it(modifiers, spoiled_lanes, storing_lane):
    body = f"""
        v_mov_b64 v[2:3], 0; v_mov_b64 v[4:5], 0; v_mov_b32 v8, 0
        s_mov_b64 exec, {1 << 8}; ds_read_b32 v2, v8; s_mov_b64 exec, -1; s_waitcnt 0
        v_mfma_f32_4x4x4_16b_f16 v[16:19], v[2:3], v[4:5], 0 {modifiers}; s_nop 7
        s_lshl_b64 exec, 1, {storing_lane}; global_store_dword v8, v16, s[0:1]"""
    kinds = list(launch(body, lds=64).findings.kind)
    assert kinds == ["lds_uninitialized"] * (storing_lane in spoiled_lanes)
