"""What must hold of the compiled code, with no launch."""

import pytest
from pipeline_cases import assert_lean

from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.tiles import HEAD_SIZES
from workbench.fmha.problem import Problem

BUILDS = [
    *(("gfx950", name) for name in ("qr", "qr_async", "qr_async_trload")),
    *(("gfx942", name) for name in ("qr", "qr_async")),
    ("gfx1250", "qr"),
]


@pytest.mark.parametrize(("d", "d_v"), HEAD_SIZES)
@pytest.mark.parametrize(("target", "pipeline"), BUILDS)
def test_default_kernels_use_no_scratch(target, pipeline, d, d_v):
    assert_lean(dispatch(Problem(prec="bf16", d=d, d_v=d_v), target, pipeline))


@pytest.mark.wide(share=0.025)
@pytest.mark.parametrize("flags", ["", "-s=16", "-s=32", "-bias=e", "-vlayout=c -bias=a"])
@pytest.mark.parametrize("prec", ["fp16", "bf16"])
@pytest.mark.parametrize(("d", "d_v"), HEAD_SIZES)
@pytest.mark.parametrize(("target", "pipeline"), BUILDS)
def test_no_feature_needs_scratch(target, pipeline, d, d_v, prec, flags):
    problem = Problem.from_flags(f"-prec={prec} -d={d} -d_v={d_v} {flags}")
    assert_lean(dispatch(problem, target, pipeline))


@pytest.mark.parametrize(
    ("pipeline", "present", "absent"),
    [
        ("qr", ["ds_write_b128", "ds_write_b64"], [" lds", "_tr_"]),
        ("qr_async", [" lds", "ds_write_b64"], ["ds_write_b128", "_tr_"]),
        ("qr_async_trload", [" lds", "ds_read_b64_tr_b16"], ["ds_write"]),
    ],
)
def test_the_pipelines_move_data_differently(pipeline, present, absent):
    kernel = dispatch(Problem(prec="bf16"), "gfx950", pipeline).compile()
    text = "\n".join(kernel.isa["text"]).replace("ds_write2_b64", "ds_write_b64")
    assert [word for word in present + absent if word in text] == present
    names = {point.name for point in kernel.code.probe_points}
    assert names >= {"k_ready", "v_ready", "scores", "p", "done"}
