"""A pytest plugin that lets AITER's Triton tests load with no ROCm: `pytest -p aiter_helper`.

AITER's table of dtypes imports two modules that need ROCm: one asks `rocminfo` for the GPU, and
hipcc builds the other's enums, which no Triton kernel reads. This stands in for both.
"""

import os
import sys
from importlib import import_module
from types import SimpleNamespace


def pytest_sessionstart() -> None:
    os.environ["AITER_TRITON_ONLY"] = "1"
    gpu = import_module("torch").cuda.get_device_properties(0)
    sys.modules["aiter.jit.utils.chip_info"] = SimpleNamespace(
        get_gfx=lambda: gpu.gcnArchName,
        get_gfx_runtime=lambda: gpu.gcnArchName,
        get_cu_num=lambda: gpu.multi_processor_count,
    )
    sys.modules["aiter.ops.enum"] = SimpleNamespace(ActivationType=int, QuantType=int)
    import_module("aiter").dtypes = import_module("aiter.utility.dtypes")
