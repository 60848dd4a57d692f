"""`pipeline="ck:..."`, on a checkout whose structs and grids are not CK's."""

import numpy as np
import pytest

import workbench as wb
from workbench.fmha.dispatcher import dispatch, explain
from workbench.fmha.pipelines import ck
from workbench.fmha.pipelines.ck import fields
from workbench.fmha.pipelines.ck.checkout import checkout
from workbench.fmha.pipelines.ck.samples import WholeHeads

pytestmark = pytest.mark.usefixtures("downloaded")

FLAGS = "-prec=fp16 -d=8 -b=2 -h=4 -h_k=2 -s=130 -s_k=9"
PIPELINE = "ck:qr_async"
HEADER = "include/ck_tile/ops/fmha/pipeline/tiny.hpp"
NO_BARRIER = {"tiny.hpp": [("barrier();  // the last key has been read", "")]}


@pytest.mark.parametrize("layout", ["", "-iperm=0 -operm=0"])
def test_the_checkouts_own_host_code_makes_the_launch(layout):
    run = wb.run(f"{FLAGS} {layout}", pipeline=PIPELINE)
    assert run.valid and run.launch.findings.empty
    assert run.launch.request.grid == (2, 4, 2)
    assert (run.variant.tile.m0, run.variant.tile.waves) == (128, 2)
    assert f"ck/{HEADER}" in set(run.kernel.isa["file"])
    assert {"K", "V"} <= set(run.launch.lds()["region"])


def test_its_dispatcher_picks_the_tile_and_a_knob_overrules_it():
    short = wb.Problem.from_flags(FLAGS).replace(s=16)
    assert dispatch(short, "gfx950", PIPELINE).tile.m0 == 16
    assert dispatch(short, "gfx950", PIPELINE, {"m0": 128}).tile.m0 == 128


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-d=16", "dispatcher has no such instance"),
        ("-p_drop=0.1", "does not support dropout"),
        ("-kv_eff_lens=3,4", "its arguments have no cu_seqlen_k_ptr"),
    ],
)
def test_what_it_cannot_serve_is_refused(flags, reason):
    with pytest.raises(wb.Unsupported, match=reason):
        wb.run(f"{FLAGS} {flags}", pipeline=PIPELINE)
    assert reason in str(explain(wb.Problem.from_flags(f"{FLAGS} {flags}"), "gfx950", PIPELINE)[0])


def test_a_misspelt_kind_gets_a_hint():
    with pytest.raises(wb.Unsupported, match="ck:qr_async"):
        wb.run(FLAGS, pipeline="ck:qr_asynk")


def test_a_sample_checks_the_rows_of_its_workgroups():
    run = wb.run(FLAGS, pipeline=PIPELINE, sample=[(1, 3, 0), (0, 2, 1)])
    assert run.plan.rows((1, 3, 0)) == [(0, 3, range(128, 130))]
    assert run.valid and run.validation.checked == (2 + 128) * 8


def test_a_sample_of_split_kv_grows_to_whole_heads():
    heads = WholeHeads(wb.Problem(b=2, h=4, h_k=2, s=1), [(3, 2, 2), (1, 4, 2)])
    assert heads.widen(((2, 1, 0),)) == [[(0, 1, 0), (1, 1, 0), (2, 1, 0)], [(0, 2, 0), (0, 3, 0)]]
    assert heads.rows((0, 1, 0)) == [(0, 2, range(1)), (0, 3, range(1))]


def test_attention_takes_any_strides():
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 2, 20, 16)).astype(np.float16)
    q, k, v = q[..., ::2], k[..., :8], v[..., 8:]
    np.testing.assert_allclose(
        wb.attention(q, k, v, pipeline=PIPELINE), wb.attention(q, k, v), atol=4e-3
    )


def test_two_checkouts_stand_side_by_side():
    before = checkout()
    racy = f"{PIPELINE}@{ck.edited(NO_BARRIER)}"
    assert checkout() == before
    table = wb.sweep(FLAGS, pipeline=[PIPELINE, racy])
    assert table["pipeline"].tolist() == [PIPELINE, racy]
    assert (table["findings"] > 0).tolist() == [False, True]
    assert not wb.diff(*(wb.run(FLAGS, pipeline=one) for one in (PIPELINE, racy))).identical
    assert "lds_race" in wb.try_case(racy, FLAGS).symptoms


def test_hard_cases_and_comparisons_take_it():
    cases = wb.hard_cases(PIPELINE, "-prec=fp16 -d=8 -s=20 -s_k=5", mixed=0)
    assert cases.failures["edge"].tolist() == ["offsets over 32 bits"]  # Its offsets are ints.
    table = wb.compare_kernels(FLAGS, pipelines=[PIPELINE], tilings=[])
    assert table["status"][0] == "valid" and table["cycles"][0] > 0


def test_builds_are_cached_by_content(own_checkout, capfd):
    wb.run(FLAGS, pipeline=PIPELINE)
    capfd.readouterr()
    mine = f"{PIPELINE}@{own_checkout}"
    assert wb.run(FLAGS, pipeline=mine).valid
    assert "compiling" not in capfd.readouterr().err

    header = own_checkout / HEADER
    text = header.read_text()
    header.write_text(text.replace("out[c] / sum", "out[c] / sum + 1"))
    assert not wb.run(FLAGS, pipeline=mine).valid
    progress = capfd.readouterr().err
    assert progress.count("compiling fmha_fwd") == 1 and "dispatcher" not in progress

    header.write_text(text)
    assert wb.run(FLAGS, pipeline=mine).valid
    assert "compiling" not in capfd.readouterr().err


def test_a_failed_build_names_the_line_and_leaves_nothing(own_checkout, downloaded):
    wb.run(FLAGS, pipeline=PIPELINE)
    header = own_checkout / HEADER
    header.write_text(header.read_text().replace("float score = 0;", "float score = 0"))
    with pytest.raises(wb.CompileError, match=r"my ck/.*tiny\.hpp:\d+.*expected ';'"):
        wb.run(FLAGS, pipeline=f"{PIPELINE}@{own_checkout}")
    assert not list(downloaded.rglob("*.partial"))


def test_a_build_is_not_kept_if_the_checkout_changed_meanwhile(own_checkout):
    header = own_checkout / HEADER
    header.write_text(f"{header.read_text()}// one\n")
    variant = dispatch(wb.Problem.from_flags(FLAGS), "gfx950", f"{PIPELINE}@{own_checkout}")
    header.write_text(f"{header.read_text()}// two\n")
    with pytest.raises(wb.WorkbenchError, match="edited meanwhile"):
        variant.compile()


def test_a_failing_generator_is_quoted(own_checkout):
    (own_checkout / "example/ck_tile/01_fmha/codegen/ops/fmha_fwd.py").write_text("1 / 0")
    with pytest.raises(wb.WorkbenchError, match="ZeroDivisionError"):
        wb.run(FLAGS, pipeline=f"{PIPELINE}@{own_checkout}")


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"iny.hpp": []}, "0 files"),
        ({"tiny.hpp": [("barrier();", "")]}, "stands 3 times"),
        ({"tiny.hpp": [("no such text", "")]}, "stands 0 times"),
    ],
)
def test_an_edit_must_fit_in_one_place(edits, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        ck.edited(edits)


@pytest.mark.parametrize(
    ("flags", "tables"),
    [
        ("-q_eff_lens=3,5", {"cu_seqlen_q_ptr": [0, 3, 8]}),
        ("-s_k=9 -page_block_size=128", {"seqlen_k_ptr": [9, 9]}),
        (
            "-mode=1 -s=3,5 -s_kpad=8",
            {"seqstart_q_ptr": [0, 3, 8], "seqstart_k_ptr": [0, 8, 16], "seqlen_k_ptr": [3, 5]},
        ),
    ],
)
def test_the_tables_of_lengths(flags, tables):
    made = fields.lengths(wb.Problem.from_flags(f"-b=2 -s=5 {flags}"))
    assert {name: table.tolist() for name, table in made.items()} == tables
