"""Every build that the dispatcher offers is right and silent, one choice at a time.

The cases come from the tables of pipelines and knobs, so a new one is covered as it is added.
"""

import pytest
from pipeline_cases import assert_clean

import workbench as wb
from workbench.fmha.dispatcher import PIPELINE_TABLE, dispatch
from workbench.fmha.pipelines.knobs import KNOBS
from workbench.fmha.pipelines.tiles import HEAD_SIZES
from workbench.targets import find_target

PROBLEM = wb.Problem(prec="bf16", b=1, h=2, h_k=1, s=70, s_k=300, d=128, mask="b")
PAD_SAMPLES = 3


def choices(pipeline):
    yield from (({"d": d, "d_v": d_v}, {}) for d, d_v in HEAD_SIZES)
    yield from (({"prec": prec}, {}) for prec in pipeline.precisions)
    for knob in map(KNOBS.get, pipeline.knobs):
        right = [value for value in knob.values if value not in knob.faulty]
        flags = {"prec": "fp8bf16"} if knob.name == "relayout" else {}
        for value in right[:PAD_SAMPLES] if "pad" in knob.name else right:
            yield flags, {knob.name: value}


def builds():
    found = {}
    for name, pipeline in PIPELINE_TABLE.items():
        for target in (one for one in pipeline.targets if find_target(one).vendor == "amd"):
            for flags, knobs in choices(pipeline):
                problem = PROBLEM.replace(**flags)
                try:
                    source = dispatch(problem, target, name, knobs).source
                except wb.Unsupported:
                    continue
                label = "-".join([target, name, *(f"{k}={v}" for k, v in (flags | knobs).items())])
                case = pytest.param(problem, target, name, knobs, id=label)
                found.setdefault((target, source), case)
    return list(found.values())


@pytest.mark.wide(share=0.015)
@pytest.mark.parametrize(("problem", "target", "pipeline", "knobs"), builds())
def test_the_build_is_right_and_has_no_finding(problem, target, pipeline, knobs):
    assert_clean(wb.run(problem, target, pipeline, check=True, timing=False, **knobs))
