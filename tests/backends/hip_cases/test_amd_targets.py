"""The target, and the entry of a bundle, follow the GPU."""

import struct

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.experiments.sweeps.points import expand
from workbench.fmha import arrays
from workbench.fmha.dispatcher import usual_target

PROBLEM = wb.Problem(prec="bf16", b=1, h=1, s=64, d=64)


def built_for(processor, value):
    target = processor.partition(":")[0]
    assembly = wb.compile(f"__global__ void k(int* x) {{ *x = {value}; }}", target).assembly
    return wb.compile(
        assembly.replace(f"--{target}", f"--{processor}").replace(
            f"amdhsa.target:   amdgcn-amd-amdhsa--{processor}",
            f"amdhsa.target: 'amdgcn-amd-amdhsa--{processor}'",
        )
    )


def bundle(*processors):
    """The kernel of entry n stores n."""
    names = [f"hipv4-amdgcn-amd-amdhsa--{processor}".encode() for processor in processors]
    codes = [built_for(processor, n).code.data for n, processor in enumerate(processors)]
    head = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names))
    offset = len(head) + sum(24 + len(name) for name in names)
    for name, code in zip(names, codes, strict=True):
        head += struct.pack("<QQQ", offset, len(code), len(name)) + name
        offset += len(code)
    return head + b"".join(codes)


@pytest.mark.parametrize(
    ("gpus", "entry"), [(["gfx950:sramecc+:xnack-"], 2), (["gfx950:sramecc+:xnack+"], 1), ([], 2)]
)
def test_a_bundle_gives_the_entry_for_the_gpus_modes(gpus, entry, hip):
    hip.pretend(*[("GPU", target) for target in gpus])
    data = bundle("gfx942", "gfx950:xnack+", "gfx950:xnack-")
    kernel = wb.load(data, target=None if gpus else "gfx950")
    assert (
        kernel.code.data == built_for(f"gfx950:xnack{'+' if entry == 1 else '-'}", entry).code.data
    )


@pytest.mark.parametrize("mode", ["xnack+", "sramecc-"])
def test_code_for_another_mode_never_reaches_the_gpu(mode):
    kernel, out = built_for(f"gfx950:{mode}", 5), np.zeros(1, np.int32)
    assert (kernel.launch(1, 1, [out]).backend, out[0]) == ("emulator", 5)
    with pytest.raises(wb.Unsupported) as refusal:
        kernel.launch(1, 1, [out], backend="hip")
    assert f"no gfx950:{mode} GPU: found only" in str(refusal.value)
    assert "(gfx950:sramecc+:xnack-)" in str(refusal.value)


@pytest.fixture
def mi300x(hip):
    hip.pretend(("Radeon", "gfx1100"), ("MI300X", "gfx942:sramecc+:xnack-"))


def test_source_is_built_for_the_gpu_but_assembly_for_its_own_target(mi300x):
    source = "__global__ void idle() {}"
    assert wb.compile(source).code.target.name == "gfx942"
    assert wb.compile(wb.compile(source, "gfx950").assembly).code.target.name == "gfx950"


def test_what_the_gpu_cannot_serve_stays_on_gfx950(mi300x):
    assert usual_target(PROBLEM) == usual_target(PROBLEM, device="MI300X") == "gfx942"
    assert usual_target(PROBLEM, device="MI355X") == "gfx950"
    points = expand([PROBLEM], {"target": None, "pipeline": ["qr", "qr_async_trload"]})
    assert [point.target for point in points] == ["gfx942", "gfx950"]


@pytest.mark.parametrize(
    ("dtype", "target"),
    [
        (np.float16, "gfx942"),
        (ml_dtypes.float8_e4m3fnuz, "gfx942"),
        (ml_dtypes.float8_e4m3fn, "gfx950"),
    ],
)
def test_attention_takes_the_gpu_that_reads_its_type(dtype, target, mi300x, monkeypatch):
    def stop(problem, chosen, *_):
        raise LookupError(chosen)

    monkeypatch.setattr(arrays, "dispatch", stop)
    with pytest.raises(LookupError, match=target):
        wb.attention(*[np.ones((1, 1, 8, 128), dtype)] * 3)
