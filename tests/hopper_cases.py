"""What the sm_90 tests share."""

import pytest

from workbench.backends.cuda.runtime import inventory
from workbench.backends.selection import matching_gpu

SHARED_PIPELINES = ("qr", "qr_async", "qr_async_trload", "qr_async_load")
PIPELINES = (*SHARED_PIPELINES, "tma_wgmma")

needs_gpu = pytest.mark.skipif(
    not matching_gpu("sm_90"), reason=f"no sm_90 GPU: {inventory().obstacle or 'only others'}"
)
