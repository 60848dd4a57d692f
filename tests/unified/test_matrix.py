"""Every tier and type of the unified pipeline, reached through the dispatcher's own choice."""

import random
from typing import NamedTuple

import numpy as np
import pytest
from pipeline_cases import FEATURES, assert_clean, assert_lean, random_problem

import workbench as wb
from workbench.emulator.program import program_of
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.unified.pipeline import TIER_SIZES
from workbench.probes.wait_states import hazards_in
from workbench.studies.p_relayout.variants import right_relayouts_of


class Case(NamedTuple):
    group: int
    page: int
    context: tuple  # Cached keys before the queries of each of four sequences.
    flags: str


CASES = [
    Case(1, 16, (0, 0, 0, 0), "-mask=b"),
    Case(1, 64, (200, 63, 5, 64), "-mask=0 -iperm=1 -operm=1"),
    Case(2, 32, (31, 32, 0, 333), "-mask=b -lse=1"),
    Case(3, 48, (100, 47, 96, 7), "-mask=b"),
    Case(4, 128, (129, 127, 1, 256), "-mask=b:40,0"),
    Case(5, 16, (15, 400, 16, 17), "-mask=b:0,0"),
    Case(6, 64, (300, 127, 0, 64), "-mask=b"),
    Case(6, 16, (90, 250, 33, 1), "-mask=b:70,9,4 -lse=1"),
    Case(7, 256, (10, 511, 3, 260), "-mask=t"),
    Case(8, 16, (500, 0, 9, 40), "-mask=b -num_splits=4 -lse=1"),
    Case(8, 1024, (70, 1100, 0, 5), "-mask=b -num_splits=0"),
    Case(16, 32, (64, 95, 0, 128), "-mask=b -num_splits=16"),
    Case(6, 80, (260, 0, 80, 159), "-mask=b:33,0 -num_splits=7 -init_sink=1 -lse=1"),
    Case(2, 16, (-1, -1, 0, -1), "-mask=b -num_splits=2 -lse=1"),  # Rows that see no key.
    Case(4, 64, (77, 130, 0, 20), "-mask=b -scale_s=-0.2 -init_sink=1"),
    Case(12, 16, (140, 31, 2, 0), "-mask=b -d_v=48 -num_splits=3"),
]


def problem_for(tier, prec, case):
    """One sequence nearly fills the tier (or overflows prefill), one decodes and one is idle."""
    d, m0 = TIER_SIZES[tier]
    longest = (m0 + 40 * (m0 == 256)) // case.group
    queries = (longest, 1, 0, max(1, longest // 2))
    keys = [count + before for count, before in zip(queries, case.context, strict=True)]
    return wb.Problem.from_flags(f"-iperm=0 -operm=0 {case.flags}").replace(
        **{"prec": prec, "qscale": "pt" if "fp8" in prec else "n", "d": d, "mode": 1, "b": 4},
        **{"h": 2 * case.group, "h_k": 2, "s": queries, "s_k": keys, "page_block_size": case.page},
    )


def check(tier, prec, index):
    problem = problem_for(tier, prec, CASES[index])
    run = wb.run(problem, check=True, timing=False, schedule=["early", "late", index][index % 3])
    assert run.variant.tier == tier
    assert run.valid, str(run.validation)
    assert not run.sampled and run.findings.empty, run.findings.to_string()
    assert not run.validation.zeros_would_pass
    return run


each_case = pytest.mark.parametrize("index", range(len(CASES)))
each_tier = pytest.mark.parametrize("tier", TIER_SIZES)


@pytest.mark.wide(share=0.015)
@each_case
@pytest.mark.parametrize("prec", ["fp16", "bf16"])
@each_tier
def test_16_bit(tier, prec, index):
    check(tier, prec, index)


@pytest.mark.wide(share=0.07)
@each_case
@each_tier
def test_fp8_with_bf16_output(tier, index):
    check(tier, "fp8bf16", index)


@pytest.mark.wide(share=0.01)
@pytest.mark.parametrize("index", range(1, len(CASES), 2))
@pytest.mark.parametrize("prec", ["fp8", "fp8fp32"])
@each_tier
def test_fp8_with_other_outputs(tier, prec, index):
    check(tier, prec, index)


def test_the_cases_have_exact_tables_nan_slots_and_empty_splits():
    run = check("decode_d128_m32", "fp8bf16", 11)
    lengths, table = np.array(run.problem.k_lengths), run.tensors.block_table
    assert ((table >= 0).sum(axis=1) == -(-lengths // 32)).all() and table[-1, -1] >= 0
    assert (np.diff(table[-1]) != 1).any()
    for pool in (run.tensors.k, run.tensors.v):
        assert np.isfinite(pool[:, 0, :, 0]).sum() == lengths.sum() < pool[:, 0, :, 0].size
    assert run.launch.request.grid[2] == 16 > lengths.max() / run.variant.tile.n0


@pytest.mark.wide(share=0.06)
@pytest.mark.parametrize("prec", ["bf16", "fp8bf16"])
@each_tier
def test_no_tier_needs_scratch(tier, prec):
    assert_lean(check(tier, prec, 6).variant)


@pytest.mark.wide(share=0.04)
@pytest.mark.parametrize("index", [5, 9, 12])
@each_tier
def test_all_right_relayouts_and_warp_ids_give_the_same_bits(tier, index):
    problem = problem_for(tier, "fp8bf16", CASES[index])
    choices = [{"relayout": name} for name in right_relayouts_of(tier)]
    runs = [
        wb.run(problem, check=True, timing=False, schedule=index, **knobs)
        for knobs in [*choices, {"warp_id": "recomputed"}]
    ]
    assert all(run.valid and run.findings.empty for run in runs)
    assert len({run.variant.source for run in runs}) == len(runs)
    assert len({run.output.tobytes() for run in runs}) == 1


def test_no_path_is_short_of_wait_states():
    """Clang 22 pads only one of the two paths after this kernel's first QK."""
    problem = wb.Problem(prec="fp8bf16", d=64, s=1, logits_soft_cap=2, page_block_size=16)
    kernel = dispatch(problem).compile()
    program = program_of(kernel.code, kernel.info)
    assert hazards_in(program, [True] * len(program.instructions)) == []


NOT_SERVED = ("-bias=e", "-d=37", "-vlayout=c")


@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("cache", ["", "-page_block_size=32 -num_splits=3", "-cache_batch_idx=1"])
@pytest.mark.parametrize("flags", [one for one in FEATURES if not one.startswith(NOT_SERVED)])
def test_feature_of_the_other_pipelines(flags, cache):
    base = "-prec=bf16 -b=2 -h=2 -d=64 -s=150 -s_k=200 -lse=1"
    run = wb.run(f"{base} {flags} {cache}", pipeline="unified", timing=False)
    assert_clean(run)
    assert not run.finding_count


@pytest.mark.wide(share=0.04)
@pytest.mark.parametrize("seed", range(48))
def test_random_problem(seed):
    generator = random.Random(f"unified {seed}")
    pick, problem = generator.choice, random_problem(generator, dropout=False)
    prec = pick(["bf16", "fp8bf16"])
    problem = problem.replace(
        **{"prec": prec, "qscale": "pt" if "fp8" in prec else "n", "vlayout": "r"},
        **{"d": pick([48, 64, 96, 128]), "d_v": pick([32, 64]), "h": problem.h_k * pick([1, 6])},
        bias="n" if problem.bias_kind == "elementwise" else problem.bias,
        page_block_size=pick([16, 48, 128]),
        num_splits=pick([0, 1, 1, 2, 9]),
    )
    knobs = {"m0": pick([None, 16, 32, 128]), "n0": pick([None, None, 32, 64])}
    run = wb.run(problem, timing=False, schedule=seed, **knobs)
    assert_clean(run)
    assert not run.finding_count
