"""gfx1250's pipelines against the reference, beginning with upstream's test plan."""

import random
from dataclasses import replace

import numpy as np
import pytest
from pipeline_cases import FEATURES, assert_clean, assert_lean, random_problem

import workbench as wb
from workbench.cli import main
from workbench.fmha.dispatcher import dispatch
from workbench.fmha.pipelines.tdm_padding import AMOUNTS, INTERVALS
from workbench.fmha.problem.inputs import make_tensors
from workbench.fmha.runs import run_variant
from workbench.support.errors import Unsupported

TARGET = "gfx1250"
GQA = "-h_k=1 -s=1023 -s_k=257 -mask=2"
DECODE, PREFILL, FALLBACK = ("qr_tdm", 64), ("qr_tdm", 128), ("qr", 64)


def case(flags, kernel, always=False):
    return pytest.param(flags, *kernel, id=flags, marks=[] if always else [pytest.mark.wide])


# ROCm/rocm-libraries pull request 7755: its test plan, and the cases in its commits.
TEST_PLAN = [
    case("-s=1023", DECODE, always=True),
    case(f"-h=2 {GQA}", DECODE, always=True),
    case("-prec=bf16 -s=2047", DECODE),
    # Only with interleaved heads do rows have the strides that upstream names.
    *(case(f"-h={h} {GQA} -iperm=0", DECODE, always=True) for h in (4, 8, 16)),
    *(case(f"-h={h} {GQA}", DECODE) for h in (4, 8, 16)),
    *(case(f"-h={h} -h_k={h_k} -s=1023 -iperm=0", DECODE) for h, h_k in ((2, 2), (4, 1), (8, 1))),
    case("-s=128", DECODE),
    *(case(f"-d={d} -s=1023", FALLBACK) for d in (32, 64)),
    *(case(f"-d={d} -prec=bf16 -s=2047", FALLBACK) for d in (32, 64)),
    *(case(f"-d={d} -prec={p} -s=1023", DECODE) for d in (192, 256) for p in ("fp16", "bf16")),
    *(case(f"-prec={prec} -s=1023", FALLBACK) for prec in ("fp8", "fp8bf16")),
    case("-s=2048", PREFILL, always=True),
    case("-prec=bf16 -s=2048 -mask=2", PREFILL),
    case("-s=1023 -s_k=257 -mask=2 -init_sink=2", DECODE, always=True),
    case("-s=1023 -bias=e", DECODE),
    case("-s=1023 -bias=a", DECODE),
    case("-s=1023 -p_drop=0.1", FALLBACK),
]


@pytest.mark.parametrize(("flags", "pipeline", "m0"), TEST_PLAN)
def test_upstreams_test_plan(capsys, flags, pipeline, m0):
    words = f"run -prec=fp16 -b=1 -h=1 -d=128 -kname=1 {flags} --target {TARGET} --backend emulator"
    assert main(words.split()) == 0
    line, notes = capsys.readouterr()
    assert line.endswith("valid:y\n") and f"_b{m0}x" in line and f"_{pipeline}_vr_" in line
    assert "no finding" in notes and "almost no public measurement" in notes


@pytest.mark.wide(share=0.15)
@pytest.mark.parametrize("flags", [one for one in FEATURES if "-d=" not in one and "vl" not in one])
@pytest.mark.parametrize("m0", [64, 128])
@pytest.mark.parametrize("pipeline", ["qr_tdm", "qr_async_load"])
def test_feature(pipeline, m0, flags):
    flags = f"-b=2 -h=2 -s=150 -s_k=200 -lse=1 {flags}"
    assert_clean(wb.run(flags, TARGET, pipeline, m0=m0, schedule="late", timing=False))


@pytest.mark.wide(share=0.025)
@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("pipeline", ["qr_tdm", "qr_async_load", None])
def test_random_problem(pipeline, seed):
    """None is whatever the dispatcher picks, and so also qr."""
    generator = random.Random(f"{TARGET} {pipeline} {seed}")
    pick = generator.choice
    problem = random_problem(generator, dropout=pipeline is None)
    options = {"schedule": pick(["early", "late", seed]), "timing": False}
    if pipeline:
        d, d_v = pick([(128, 128), (128, 128), (72, 120), (192, 128), (256, 256), (200, 136)])
        problem = problem.replace(d=d, d_v=d_v, vlayout="r")
        options |= pick([{"m0": 64}, {"m0": 128}])
    assert_clean(wb.run(problem, TARGET, pipeline, **options))


def random_knobs(generator, pipeline):
    pick = generator.choice
    knobs = {"m0": pick([16, 32, 64, 128, 256]), "n0": pick([32, 64, 128])}
    knobs |= pick([{"buffers": 1}, {"buffers": 2}, {"k_tile": "slices"}])
    knobs |= {"waits": pick(["counted", "counted", "drain"])}
    if pipeline == "qr_async_load":
        return knobs | {"swizzle": pick(["xor", "none"])}
    for tensor in generator.sample("kv", pick([0, 1, 2])):
        knobs |= {f"{tensor}_pad": pick(AMOUNTS[:5]), f"{tensor}_pad_every": pick(INTERVALS)}
    return knobs


@pytest.mark.wide(share=0.04)
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("pipeline", ["qr_tdm", "qr_async_load"])
def test_any_knobs_are_right_or_refused_for_their_size(pipeline, seed):
    generator = random.Random(f"knobs {pipeline} {seed}")
    knobs = random_knobs(generator, pipeline)
    d, d_v = generator.choice([(128, 128), (192, 128), (256, 256)])
    problem = wb.Problem(b=1, h=1, s=knobs["m0"] + 20, s_k=700, d=d, d_v=d_v, mask="b:270,0,3")
    try:
        run = wb.run(problem, TARGET, pipeline, schedule=seed, timing=False, **knobs)
    except Unsupported as refusal:
        assert any(why in str(refusal) for why in ("bytes of LDS", "equal shares", "not divide"))
    else:
        assert_clean(run)


@pytest.mark.parametrize("pipeline", ["qr_tdm", "qr_async_load"])
@pytest.mark.parametrize("m0", [64, 128])
def test_nothing_beyond_a_row_or_the_last_key_is_read(pipeline, m0):
    problem = wb.Problem(b=1, h=2, s=70, s_k=90, d=104, d_v=88)
    tensors = make_tensors(problem)
    around = [(0, 0), (0, 0), (0, 70), (0, 24)]
    views = {
        name: np.pad(getattr(tensors, name), around, constant_values=np.nan)[..., :-70, :-24]
        for name in "qkv"
    }
    tensors, variant = replace(tensors, **views), dispatch(problem, TARGET, pipeline, {"m0": m0})
    assert variant.bind(problem, tensors).args["k"] is views["k"]
    assert_clean(run_variant(problem, variant, tensors, timing=False))


@pytest.mark.wide(share=0.15)
@pytest.mark.parametrize(("d", "d_v"), [(128, 128), (192, 128), (256, 256)])
@pytest.mark.parametrize("m0", [64, 128])
@pytest.mark.parametrize("pipeline", ["qr_tdm", "qr_async_load"])
def test_default_kernels_have_no_spill_or_conflict_and_copy_as_named(pipeline, m0, d, d_v):
    run = wb.run(f"-b=1 -h=1 -s=20 -d={d} -d_v={d_v}", TARGET, pipeline, m0=m0, timing=False)
    assert_lean(run.variant)
    assert run.launch.counters["SQ_LDS_BANK_CONFLICT"] == 0
    mnemonics = {text.split()[0] for text in run.kernel.isa["text"]}
    copy = "tensor_load_to_lds" if pipeline == "qr_tdm" else "global_load_async_to_lds_b128"
    assert {m for m in mnemonics if "to_lds" in m or m.startswith("ds_store")} == {copy}
    assert "ds_load_tr16_b128" in mnemonics


@pytest.mark.parametrize(
    ("flags", "knobs", "cause"),
    [
        ("-d=64", {}, "head sizes over 64"),
        ("-d=100", {}, "multiples of 8"),
        ("-vlayout=c", {}, "column"),
        ("-p_drop=0.1", {}, "dropout"),
        ("-prec=fp8", {}, "prec=fp8"),
        ("", {"padding": "none", "k_pad": 16}, "does not go with k_pad"),
        ("", {"buffers": 2, "k_tile": "slices"}, "does not go with buffers=2"),
        ("", {"m0": 64, "sink_plan": "late_jump"}, "buffers=2"),
        ("", {"k_pad": 512, "k_pad_every": 16}, "bytes of LDS"),
    ],
)
def test_what_qr_tdm_refuses_goes_to_qr(flags, knobs, cause):
    problem = wb.Problem.from_flags(flags)
    with pytest.raises(Unsupported, match=cause):
        dispatch(problem, TARGET, "qr_tdm", knobs)
    if not knobs:
        assert dispatch(problem, TARGET).pipeline == "qr"
