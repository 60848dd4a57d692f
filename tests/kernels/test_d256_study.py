"""What the d=256 study rests on. Its notebook runs every step."""

import pytest

import workbench as wb
from workbench.studies.d256 import cost, plans
from workbench.studies.d256.experiments import PIPELINE, UPSTREAM, checked_run


def test_inputs_of_zeros_cost_the_cycles_of_cks():
    run = wb.run(UPSTREAM, pipeline=PIPELINE, check=False, sample=4, device=cost.DEVICE)
    assert run.valid
    assert cost.modelled(UPSTREAM, 1).cycles == pytest.approx(run.figures()["cycles"], rel=0.02)


def test_an_element_beyond_the_allocation_is_named():
    mismatches = plans.Examination("undersized").compared("V", "v_ready")["mismatch"]
    assert mismatches.dropna().iloc[0] == "wanted V[66,64], found nothing"


@pytest.mark.wide(share=0.2)
@pytest.mark.parametrize(
    ("step", "stand_in"),
    [
        ("fixed", "swizzle_mismatch"),
        ("undersized", "fixed"),
        ("overlapping", "compact"),
        ("swizzle_mismatch", "overlapping"),
        ("compact", "overlapping"),
    ],
)
def test_a_step_fails_on_another_plans_kernel(monkeypatch, step, stand_in):
    monkeypatch.setattr(plans, "checked_run", lambda p: checked_run(stand_in if p == step else p))
    monkeypatch.setattr(plans, "_examine", plans.Examination)
    assert not wb.study("d256-lds")[step].compute().holds
