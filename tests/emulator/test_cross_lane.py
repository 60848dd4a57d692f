"""Which lane's value each lane gets. v2 holds the lane's number, and v3 that plus 100."""

import numpy as np
import pytest
from assembly import LANES, UNTOUCHED, WAVE, evaluate_each

KEEP = UNTOUCHED
ODD_LANES_OFF = "s_mov_b32 exec_lo, 0x55555555; s_mov_b32 exec_hi, 0x55555555"
REVERSED = "v_sub_u32 v10, 63, v2; v_lshlrev_b32 v10, 2, v10"

ROWS = {
    "v_mov_b32_dpp v40, v2 quad_perm:[3,3,0,1]": lambda n: n - n % 4 + [3, 3, 0, 1][n % 4],
    "v_mov_b32_dpp v40, v2 row_shr:3": lambda n: n - 3 if n % 16 >= 3 else KEEP,
    "v_mov_b32_dpp v40, v3 row_shl:2 bound_ctrl:1": lambda n: n + 102 if n % 16 < 14 else 0,
    "v_mov_b32_dpp v40, v2 row_ror:5": lambda n: n - n % 16 + (n - 5) % 16,
    "v_mov_b32_dpp v40, v2 row_mirror": lambda n: n ^ 15,
    "v_mov_b32_dpp v40, v2 row_half_mirror row_mask:0x2 bank_mask:0x9": lambda n: (
        n ^ 7 if n in (16, 17, 18, 19, 28, 29, 30, 31) else KEEP
    ),
    "v_max_u32_dpp v40, v2, v2 row_mirror": lambda n: max(n, n ^ 15),
    "v_readlane_b32 s4, v3, 19; v_mov_b32 v40, s4": lambda n: 119,
    "v_writelane_b32 v40, 7, 9": lambda n: 7 if n == 9 else KEEP,
    "ds_swizzle_b32 v40, v2 offset:swizzle(SWAP,4)": lambda n: n ^ 4,
    "ds_swizzle_b32 v40, v2 offset:swizzle(BROADCAST,8,5)": lambda n: n - n % 8 + 5,
    'ds_swizzle_b32 v40, v2 offset:swizzle(BITMASK_PERM,"0ip1p")': lambda n: n & 0b101101 ^ 8 | 2,
    "v_lshlrev_b32 v10, 2, v2; ds_bpermute_b32 v40, v10, v2 offset:8": lambda n, wave: (
        (n + 2) % wave
    ),
    "v_lshlrev_b32 v10, 2, v2; ds_permute_b32 v40, v10, v2 offset:8": lambda n, wave: (
        (n - 2) % wave
    ),
}
CDNA = {
    "v_mov_b32_dpp v40, v2 row_bcast:15 row_mask:0xa": lambda n: n - n % 16 - 1 if n & 16 else KEEP,
    "v_mov_b32_dpp v40, v2 row_bcast:31 row_mask:0xc": lambda n: 31 if n >= 32 else KEEP,
    "v_mov_b32_dpp v40, v2 row_newbcast:6": lambda n: n - n % 16 + 6,
    "v_mov_b32_dpp v40, v2 wave_ror:1": lambda n: (n - 1) % 64,
    f"{ODD_LANES_OFF}; v_mov_b32_dpp v40, v3 row_shl:1": lambda n: KEEP,
    f"{REVERSED}; {ODD_LANES_OFF}; ds_bpermute_b32 v40, v10, v3": lambda n: KEEP if n % 2 else 0,
    "s_mov_b64 exec, 0xf00; v_readfirstlane_b32 s4, v3; v_writelane_b32 v40, s4, 1": lambda n: (
        108 if n == 1 else KEEP
    ),
    "v_mbcnt_lo_u32_b32 v40, 5, 0; v_mbcnt_hi_u32_b32 v40, -1, v40": lambda n: (
        (n > 0) + (n > 2) + max(n - 32, 0)
    ),
}
SWAP_16 = {
    "v_mov_b32 v40, v2; v_mov_b32 v41, v3; v_permlane16_swap_b32 v40, v41": lambda n: (
        n + 84 if n & 16 else n
    ),
    "v_mov_b32 v41, v2; v_mov_b32 v40, v3; v_permlane16_swap_b32 v41, v40": lambda n: (
        n + 100 if n & 16 else n + 16
    ),
}
GFX950 = {
    "v_mov_b32 v40, v2; v_mov_b32 v41, v3; v_permlane32_swap_b32 v40, v41": lambda n: (
        n + 68 if n & 32 else n
    ),
}
GFX1250 = {
    "v_mov_b32_dpp v40, v2 row_xmask:9": lambda n: n ^ 9,
    "v_mov_b32_dpp v40, v2 dpp8:[7,6,5,4,0,0,1,1]": lambda n: (
        n - n % 8 + [7, 6, 5, 4, 0, 0, 1, 1][n % 8]
    ),
    "s_mov_b32 s4, 0x76543210; v_permlanex16_b32 v40, v2, s4, 0xfedcba98": lambda n: n ^ 16,
    "v_permlane16_b32 v40, v2, 0, 0": lambda n: n - n % 16,
}
CASES = {
    "gfx942": ROWS | CDNA,
    "gfx950": ROWS | CDNA | SWAP_16 | GFX950,
    "gfx1250": ROWS | SWAP_16 | GFX1250,
}


@pytest.mark.parametrize("target", CASES)
def test_routing(target, simd):
    wave = WAVE[target]
    lanes = np.arange(LANES) % wave
    results = evaluate_each(CASES[target], [lanes, lanes + 100], target)
    wrong = [
        text
        for (text, source), (found, _) in zip(CASES[target].items(), results, strict=True)
        if found.tolist()
        != [source(*(n, wave)[: source.__code__.co_argcount]) for n in lanes.tolist()]
    ]
    assert not wrong
