"""Cache policies, against what the compiler emits for C++ atomics and LLVM's memory model lists."""

import numpy as np
import pytest
from assembly import assemble

import workbench as wb
from workbench.emulator.cache_policy import CachePolicy
from workbench.emulator.program import program_of

SCOPES = {"WAVEFRONT": "wavefront", "WORKGROUP": "workgroup", "AGENT": "agent", "SYSTEM": ""}
KERNELS = """
extern "C" __global__ void load_{0}(int* x) {{
  x[1 + threadIdx.x] = __hip_atomic_load(x + threadIdx.x, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_{0});
}}
extern "C" __global__ void store_{0}(int* x) {{
  __hip_atomic_store(x + threadIdx.x, 7, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_{0});
}}
extern "C" __global__ void add_{0}(int* x) {{
  x[64 + threadIdx.x] =
      __hip_atomic_fetch_add(x + threadIdx.x, 7, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_{0});
}}
extern "C" __global__ void fence_{0}(int* x) {{
  x[threadIdx.x] = 1;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "{1}");
  x[64 + threadIdx.x] = 2;
}}
"""
SOURCE = (
    "".join(KERNELS.format(*names) for names in SCOPES.items())
    + """
extern "C" __global__ void stream(int* x) {
  __builtin_nontemporal_store(__builtin_nontemporal_load(x + threadIdx.x), x + 64 + threadIdx.x);
}"""
)
# The scope of a load or store, and that of an atomic.
EXPECTED = {
    "gfx942": {
        "WAVEFRONT": ("wave", "device"),
        "WORKGROUP": ("compute_unit", "device"),
        "AGENT": ("device", "device"),
        "SYSTEM": ("system", "system"),
    },
    "gfx1250": {
        "WAVEFRONT": ("compute_unit", "compute_unit"),
        "WORKGROUP": ("compute_unit", "compute_unit"),
        "AGENT": ("device", "device"),
        "SYSTEM": ("system", "system"),
    },
}
EXPECTED["gfx950"] = EXPECTED["gfx942"]


def table_of(kernel):
    return program_of(kernel.code, kernel.info).table


def policies(target, name, access):
    table = table_of(wb.compile(SOURCE, target, name))
    return table.query("pipe == 'vmem' and access == @access")["cache_policy"].tolist()


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("target", EXPECTED)
def test_atomics_of_each_scope(target, scope):
    plain, atomic = EXPECTED[target][scope]
    assert policies(target, f"load_{scope}", "read") == [CachePolicy(plain)]
    assert policies(target, f"store_{scope}", "write") == [CachePolicy(plain)]
    assert policies(target, f"add_{scope}", "atomic") == [CachePolicy(atomic)]

    release, acquire = CachePolicy(plain, writes_back=True), CachePolicy(plain, invalidates=True)
    leaves_the_unit = scope in ("AGENT", "SYSTEM")
    assert policies(target, f"store_{scope}", "none") == [release] * leaves_the_unit
    assert policies(target, f"load_{scope}", "none") == [acquire] * leaves_the_unit
    assert policies(target, f"fence_{scope}", "none") == [release, acquire] * leaves_the_unit

    x = np.arange(128, dtype=np.int32)
    wb.compile(SOURCE, target, f"add_{scope}").launch(1, 32, [x], backend="emulator")
    assert (x[3], x[67]) == (10, 3)


@pytest.mark.parametrize("target", EXPECTED)
def test_non_temporal_accesses(target):
    streamed = CachePolicy(EXPECTED[target]["WAVEFRONT"][0], "non_temporal", "non_temporal")
    assert policies(target, "stream", "read") == policies(target, "stream", "write") == [streamed]


LOAD, STORE = "global_load_b32 v1, v0, s[0:1]", "global_store_b32 v0, v1, s[0:1]"
WRITTEN = {
    "gfx950": {
        "s_load_dword s4, s[0:1], 0x0": CachePolicy("wave"),
        "s_load_dword s4, s[0:1], 0x0 glc": CachePolicy("system"),
        "global_atomic_add v0, v1, s[0:1]": CachePolicy("device"),
        "buffer_load_dword v0, s[4:7], 0 offen sc1 lds": CachePolicy("device"),
        "buffer_inv sc0": CachePolicy("compute_unit", invalidates=True),
        "ds_read_b32 v1, v0": None,
        "s_memtime s[4:5]": None,
    },
    "gfx1250": {
        "s_load_b32 s4, s[0:1], 0x0": CachePolicy("wave"),
        "s_load_b32 s4, s[0:1], 0x0 scope:SCOPE_DEV": CachePolicy("device"),
        f"{LOAD} scope:SCOPE_SE nv": CachePolicy("shader_engine", non_volatile=True),
        f"{LOAD} th:TH_LOAD_LU": CachePolicy("compute_unit", "last_use", "last_use"),
        f"{LOAD} th:TH_LOAD_BYPASS scope:SCOPE_SYS": CachePolicy("system", "last_use", "last_use"),
        f"{LOAD} th:TH_LOAD_NT_HT": CachePolicy("compute_unit", "non_temporal", "high_priority"),
        f"{STORE} th:TH_STORE_RT_NT": CachePolicy("compute_unit", "regular", "non_temporal"),
        f"{STORE} th:TH_STORE_WB": CachePolicy("compute_unit", "high_priority", "write_back"),
        "global_atomic_add_u32 v0, v1, s[0:1] th:TH_ATOMIC_CASCADE_RT scope:SCOPE_DEV": (
            CachePolicy("device", deferred=True)
        ),
        "global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_NT_RETURN": (
            CachePolicy("compute_unit", "non_temporal", "non_temporal")
        ),
        "global_wbinv scope:SCOPE_SYS": CachePolicy("system", writes_back=True, invalidates=True),
        "tensor_load_to_lds s[4:7], s[8:15] scope:SCOPE_DEV": CachePolicy("device"),
    },
}


@pytest.mark.parametrize("target", WRITTEN)
def test_policies_written_in_assembly(target):
    kernel = assemble("\n".join(WRITTEN[target]), target)
    found = table_of(kernel)[2:-1]
    assert found["refusal"].isna().all()
    assert found["cache_policy"].tolist() == list(WRITTEN[target].values())
    program_of(kernel.code, kernel.info).native()  # The core refuses a name that it lacks.
