import numpy as np
import pytest
from assembly import evaluate

import workbench as wb

OFFSETS = np.arange(64, dtype=np.uint32)[::-1] * 4
# A stride of 256 with both swizzle bits, over the offsets themselves.
DESCRIPTOR = (
    "s_mov_b32 s8, s0; s_or_b32 s9, s1, 0xc1000000; s_mov_b32 s10, 256; s_mov_b32 s11, 0x110000"
)


def test_the_swizzle_bit_moves_nothing_without_an_index():
    [loaded] = evaluate(f"{DESCRIPTOR}; buffer_load_dword v40, v1, s[8:11], 0 offen", [OFFSETS])
    assert (loaded == OFFSETS[::-1]).all()


def test_a_swizzled_index_is_refused_by_name():
    with pytest.raises(wb.KernelFault, match="swizzled buffer"):
        evaluate(f"{DESCRIPTOR}; buffer_load_dword v40, v1, s[8:11], 0 idxen", [OFFSETS])
