"""The LDS plans of qr_async_trload at d=256."""

import pytest

import workbench as wb

PROBLEM = wb.Problem(prec="bf16", b=1, h=1, s=256, d=256, mask="t")


def run(**choices):
    return wb.run(PROBLEM, pipeline="qr_async_trload", timing=False, **choices)


@pytest.mark.parametrize(
    ("knobs", "lds_bytes"),
    [({"lds_plan": "fixed"}, 98304), ({"lds_plan": "compact"}, 65536), ({"buffers": 2}, 131072)],
)
def test_right_plans_agree_to_the_bit(knobs, lds_bytes):
    result = run(**knobs)
    assert result.kernel.info.lds_bytes == lds_bytes
    assert result.valid
    assert result.launch.findings.empty
    assert result.output.tobytes() == run().output.tobytes()


@pytest.mark.parametrize(
    ("plan", "lds_bytes", "kind"),
    [
        ("undersized", 65536, "lds_out_of_bounds"),
        ("overlapping", 65536, "lds_race"),
        ("swizzle_mismatch", 98304, None),
    ],
)
def test_faulty_plans_are_wrong_and_say_so_in_their_name(plan, lds_bytes, kind):
    result = run(lds_plan=plan)
    assert result.kernel.info.lds_bytes == lds_bytes
    assert not result.valid
    assert result.variant.name.endswith(plan)
    kinds = set(result.launch.findings["kind"])
    assert kind in kinds if kind else not kinds
