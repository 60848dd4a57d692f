"""Every sm_90 variant compiles, with no GPU and no AMD toolchain."""

import re

import pytest
from hopper_cases import PIPELINES

import workbench as wb
from workbench.fmha.dispatcher import PIPELINE_TABLE, dispatch
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.pipelines.tiles import HEAD_SIZES
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.studies.hopper import box_copy

pytest.importorskip("cuda.bindings")

QUERIES = (1, 32, 300, 4096)  # One for each tile that the dispatcher may choose.
SWITCHES = ("-bias=e", "-bias=a", "-d=37", "-p_drop=0.1", "-scale_s=-1")
INSTRUCTIONS = {
    "qr": {"mma.sync", "ldmatrix"},
    "qr_async": {"mma.sync", "ldmatrix", "cp.async.cg"},
    "qr_async_trload": {"mma.sync", "ldmatrix", "cp.async.cg", "x4.trans"},
    "tma_wgmma": {"wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg"},
}


def distinct(choices):
    """Those that are served, less those that share their source with an earlier one."""
    variants = {}
    for pipeline, flags, knobs in choices:
        try:
            variant = dispatch(wb.Problem.from_flags(flags), "sm_90", pipeline, knobs)
        except wb.Unsupported:
            continue
        words = [pipeline, flags, *(f"{name}={value}" for name, value in knobs.items())]
        variants.setdefault(variant.source, pytest.param(variant, id=" ".join(words)))
    return list(variants.values())


def defaults(switch=""):
    for pipeline in PIPELINES:
        for d, d_v in HEAD_SIZES:
            for prec in ("fp16", "bf16"):
                for s in QUERIES:
                    yield pipeline, f"-prec={prec} -d={d} -d_v={d_v} -s={s} {switch}", {}
    for d, m0 in TIER_SIZES.values():
        for prec in PIPELINE_TABLE["unified"].precisions:
            yield "unified", f"-prec={prec} -d={d} {switch}", {"m0": m0}


def each_knob_and_switch():
    for pipeline in (*PIPELINES, "unified"):
        flags = "-prec=fp8bf16 -d=64" if pipeline == "unified" else "-prec=bf16 -d=64 -s=300"
        for switch in SWITCHES:
            yield pipeline, f"{flags} {switch}", {}
        for name in PIPELINE_TABLE[pipeline].knobs:
            for value in KNOBS[name].values:
                yield pipeline, flags, {name: value}


def assert_builds(variant, defines=None):
    kernel = variant.compile(defines)
    assert kernel.log == ""  # ptxas says here when it has to serialise wgmma.
    assert kernel.info.max_block == variant.threads
    if variant.pipeline == "tma_wgmma":
        assert kernel.info.scratch_bytes == 0
        # setmaxnreg would wait for ever if the launch had fewer registers to hand round.
        assert kernel.info.vgprs == 2**16 // variant.threads // 8 * 8
    return kernel


@pytest.fixture(autouse=True)
def no_amd_toolchain(monkeypatch):
    monkeypatch.setenv("WORKBENCH_CLANG", "/no/such/clang")
    monkeypatch.setenv("WORKBENCH_LIBLLVM", "/no/such/libLLVM.so")


@pytest.mark.parametrize("variant", distinct([*defaults(), *each_knob_and_switch()]))
def test_variant(variant):
    assert_builds(variant)


@pytest.mark.wide(share=0.005)
@pytest.mark.parametrize("variant", distinct(c for one in SWITCHES for c in defaults(one)))
def test_every_switch_on_every_tile(variant):
    assert_builds(variant)


@pytest.mark.parametrize("pipeline", INSTRUCTIONS)
def test_the_pipelines_move_data_differently(pipeline):
    variant = dispatch(wb.Problem(prec="bf16", s=4096), "sm_90", pipeline)
    ptx = variant.compile().assembly
    known = set().union(*INSTRUCTIONS.values())
    assert {word for word in known if word in ptx} == INSTRUCTIONS[pipeline]
    assert not re.search(r"\bbar\.(sync|arrive)", ptx)  # These need all waves at one instruction.


@pytest.mark.parametrize(
    ("pipeline", "switch"),
    [("qr", "WB_DUMP_LDS"), ("qr", "WB_STAMP_CLOCK"), ("tma_wgmma", "WB_STAMP_CLOCK")],
)
def test_a_probed_build_takes_one_more_argument(pipeline, switch):
    variant = dispatch(wb.Problem(prec="bf16", d=64, s=300), "sm_90", pipeline)
    probed = assert_builds(variant, {switch: 1})
    assert len(probed.info.arguments) == len(variant.compile().info.arguments) + 1


@pytest.mark.parametrize("copy", box_copy.COPIES)
def test_the_kernel_that_lands_one_tile(copy):
    assert ("cp.async.bulk" in box_copy.tile_kernel(copy).assembly) == (copy == "box")


def test_the_kernel_that_joins_splits():
    variant = dispatch(wb.Problem(num_splits=2), "sm_90", "unified")
    assert wb.compile(variant.combine_source, "sm_90").log == ""
