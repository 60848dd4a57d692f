"""A misspelt name ends a command before any work, and the nearest one is offered."""

import pytest

import workbench as wb
from workbench.support.spelling import suggestion

SMALL = "-prec=bf16 -b=1 -h=1 -s=64 -d=64"


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("swep", "sweep"),
        (f"run {SMALL} --pipline qr", "--pipeline"),
        (f"run {SMALL} --pipeline qr_asinc", "qr_async"),
        (f"run {SMALL} --target GFX950", "gfx950"),
        (f"run {SMALL} --device MI335X", "MI355X"),
        (f"run {SMALL} --backend emulater", "emulator"),
        (f"run {SMALL} --knob swizle=xor", "swizzle"),
        (f"run {SMALL} --knob lds_plan=overlaping", "overlapping"),
        (f"run {SMALL} -prec=bf61", "bf16"),
        (f"run {SMALL} -maks=t", "-mask"),
        (f"sweep {SMALL} --pipeline qr,qr_asinc --store s", "qr_async"),
        (f"sweep {SMALL} --axis pipeline=qr,unifed", "unified"),
        (f"sweep {SMALL} --target gfx950,gfx924", "gfx942"),
        (f"sweep {SMALL} --axis device=MI355X,MI355", "MI355X"),
        (f"sweep {SMALL} --backend emulater", "emulator"),
        (f"sweep {SMALL} --axis bufers=1,2", "buffers"),
        (f"baselines {SMALL} --pipeline qr --pipeline qr_asinc", "qr_async"),
        ("measured ck.log --device MI355X --pipeline qr_asinc", "qr_async"),
        ("measured ck.log --device MI355", "MI355X"),
        ("study d256", "d256-lds"),
        ("study cycle-model --step atention", "attention"),
        ("record atention --show", "attention"),
        ("bench emulater", "emulator"),
    ],
)
def test_a_misspelt_name(workbench, tmp_path, line, meant):
    status, output, errors = workbench(line)
    assert (status, output) == (2, "") and f"did you mean {meant}?" in errors
    assert not list(tmp_path.iterdir())


def test_a_kernel_or_a_target_in_a_file(workbench, tmp_path):
    kernel = wb.compile("__global__ void triple(int* x) { *x *= 3; }")
    (tmp_path / "k.hsaco").write_bytes(kernel.code.data)
    for option, meant in (("--name tripel", "triple"), ("--target gfx95", "gfx950")):
        status, _, errors = workbench(f"inspect k.hsaco {option}")
        assert status == 2 and f"did you mean {meant}?" in errors


def test_nothing_is_offered_for_a_name_that_is_like_none():
    assert suggestion("banana", ["qr", "qr_async"]) == ""
