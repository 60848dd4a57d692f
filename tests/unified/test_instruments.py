"""The instruments of the studies p-relayout and warp-id. Their notebooks test the conclusions."""

import re

import pytest

import workbench as wb
from workbench.studies.p_relayout.lanes import dword_moves, track_p
from workbench.studies.p_relayout.variants import variant_of
from workbench.studies.paged_runs import paged_problem, triton_cost
from workbench.studies.warp_id.sites import site_counts, sites_both_ways
from workbench.views.widgets import RelayoutExplorer


@pytest.mark.parametrize(("tier", "groups"), [("decode_d128_m32", 2), ("decode_d128_m16", 4)])
def test_the_registers_show_the_accumulator_layout_of_the_isa_manual(tier, groups):
    table = track_p(tier, "none", "before")
    rows = 64 // groups
    assert (table["row"] == table["lane"] % rows).all()
    fours = table["byte"] // 4 * groups + table["lane"] // rows
    assert (table["key"] == 4 * fours + table["byte"] % 4).all()
    assert len(dword_moves(tier)) == 2 * groups


@pytest.mark.parametrize(
    ("tier", "relayout", "added"),
    [
        ("decode_d128_m128", "bpermute", {"ds_bpermute": 2}),
        ("decode_d64_m128", "bpermute", {"ds_bpermute": 4}),
        ("decode_d128_m128", "permlane", {"v_permlane32_swap": 2}),
        ("decode_d128_m16", "bpermute2", {"ds_bpermute": 2}),
        ("decode_d128_m16", "permlane", {"v_permlane32_swap": 1, "v_permlane16_swap": 1}),
        ("decode_d128_m128", "lds", {"s_barrier": 2}),
        ("decode_d128_m128", "lds_wave", {}),
    ],
)
def test_each_relayout_is_made_of_what_its_name_says(tier, relayout, added):
    old, new = ("\n".join(variant_of(tier, r).compile().isa["text"]) for r in ("none", relayout))
    for word in ("ds_bpermute", "v_permlane32_swap", "v_permlane16_swap", "s_barrier"):
        assert new.count(word) - old.count(word) == added.get(word, 0), word
    assert ("ds_write" in new) == relayout.startswith("lds")


def test_sites_agree_with_the_listing():
    table = sites_both_ways("prefill_d128", "bf16")
    for _, sites in table.groupby("warp_id"):
        counts, listing = site_counts(sites), "\n".join(sites["text"])
        found = counts["v_readfirstlane in loop"] + counts["v_readfirstlane outside"]
        assert found == len(re.findall(r"v_readfirstlane_b32 s\d+, v0$", listing, re.MULTILINE)) > 0


def test_unknown_names_list_the_known_ones():
    with pytest.raises(wb.WorkbenchError, match="the tiers are decode_d128_m16"):
        track_p("m16", "lds")
    with pytest.raises(wb.WorkbenchError, match="before, after"):
        track_p("decode_d128_m16", "lds", "during")


@pytest.mark.wide(share=0.01)
@pytest.mark.parametrize(("prec", "page"), [("bf16", 16), ("fp8bf16", 64)])
def test_the_triton_baseline_is_right_on_a_whole_ragged_grid(prec, page):
    pytest.importorskip("triton")
    from workbench.experiments.baselines.triton_attention import Tiling
    from workbench.experiments.baselines.triton_paged import launch_paged
    from workbench.fmha.problem.inputs import make_tensors
    from workbench.fmha.reference.validation import validate

    problem = paged_problem(prec, b=2, h=12, h_k=2, s=7, s_k=150, d=64)
    problem = problem.replace(page_block_size=page)
    tensors = make_tensors(problem)
    launch, rows = launch_paged(problem, tensors, Tiling(16, 64, 2), check=True, timing=False)
    verdict = validate(problem, tensors, rows)
    assert verdict.valid and not verdict.sampled and launch.findings.empty
    with pytest.raises(wb.Unsupported, match="-mask=b"):
        triton_cost(problem.replace(mask="t"), (16, 64, 2))


def test_the_explorer_offers_only_waves_that_it_can_show():
    explorer = RelayoutExplorer("prefill_d64", "lds")
    explorer.wave.value = explorer.wave.options[-1]
    explorer.pictures["after"].point(0.6, 0.5)
    assert explorer.wave.value > 0 and "PV needs it there" in explorer.readout.value


def test_a_comparison_counts_both_launches_of_split_kv():
    flags = "-prec=bf16 -b=1 -h=2 -s=1 -s_k=256 -d=64 -num_splits=2"
    row = wb.compare_kernels(flags, pipelines=["unified"], tilings=[]).iloc[0]
    assert (row["status"], row["cycles"]) == ("valid", wb.run(flags).summary()["cycles"])
