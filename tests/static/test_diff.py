import random
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from static_listings import listing

import workbench as wb
from workbench.cli import main

BODY = """s_load_dwordx2 s[20:21], s[0:1], 0
v_lshlrev_b32 v1, 2, v0
v_add_u32 v2, s2, v0
top:
ds_read_b32 v3, v1
s_waitcnt lgkmcnt(0)
v_sub_u32 v2, v2, v3
v_cmp_lt_u32 vcc, v2, v3
middle:
v_cndmask_b32 v4, v2, v3, vcc
s_cbranch_vccnz top
global_store_dword v1, v4, s[20:21]"""
STRIDED = """__global__ void strided(float* x) {
  __shared__ float staged[64 * 64];
  staged[threadIdx.x * STEP] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[(63 - threadIdx.x) * STEP];
}"""


def changes(old, new):
    table = wb.diff(listing(old), listing(new)).instructions.query("change != 'same'")
    texts = table.new_text.fillna(table.old_text)
    return [(change, text.split()[0]) for change, text in zip(table.change, texts, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_renamed_registers_are_no_change(seed):
    names = random.Random(seed).sample(range(1, 40), 5)
    renamed = re.sub(r"\bv([1-4])\b", lambda match: f"v{names[int(match[1])]}", BODY)
    difference = wb.diff(listing(BODY), listing(renamed.replace("s[20:21]", "s[30:31]")))
    assert difference.identical
    assert difference.mnemonics.empty and difference.loops.empty
    assert "The instructions are the same" in difference.to_markdown()


def test_a_mask_in_another_register_is_no_change():
    select = "v_cmp_lt_u32 vcc, v0, v1 \n v_cndmask_b32 v4, v2, v3, vcc"
    assert changes(select, select.replace("vcc", "s[20:21]")) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("s_waitcnt lgkmcnt(0)", "", [("removed", "s_waitcnt")]),
        ("middle:", "middle: s_nop 0", [("added", "s_nop")]),
        (
            "v1, 2, v0",
            "v1, 3, v0",
            [("added", "v_lshlrev_b32_e32"), ("removed", "v_lshlrev_b32_e32")],
        ),
        ("v2, v2, v3\nv_cmp", "v2, v3, v2\nv_cmp", [("rewired", "v_sub_u32_e32")]),
        ("v2, s2, v0", "v2, s3, v0", [("rewired", "v_add_u32_e32")]),
        ("v1, v4, s", "v1, v3, s", [("rewired", "global_store_dword")]),
    ],
)
def test_a_real_change_is_shown_and_nothing_else(old, new, expected):
    assert old in BODY
    assert sorted(changes(BODY, BODY.replace(old, new))) == expected


def test_a_branch_to_another_place():
    assert ("rewired", "s_cbranch_vccnz") in changes(BODY, BODY.replace("nz top", "nz middle"))


def test_counts_by_loop_and_mnemonic():
    difference = wb.diff(listing(BODY), listing(BODY.replace("s_waitcnt lgkmcnt(0)", "")))
    assert difference.mnemonics.to_numpy().tolist() == [["s_waitcnt", 1, 0, -1]]
    assert difference.loops.to_numpy().tolist() == [
        [1, "instructions", 6, 5, -1],
        [1, "wait", 1, 0, -1],
    ]
    assert "\n- s_waitcnt lgkmcnt(0)\n" in difference.to_markdown()


def test_launches_add_cycles_and_counters():
    old, new = (
        wb.compile(STRIDED, defines={"STEP": step}).launch(
            1, 64, [np.zeros(64, np.float32)], check=True
        )
        for step in (64, 1)
    )
    summary = wb.diff(old, new).summary
    assert summary.loc["cycles"].tolist() == [
        old.cycles,
        new.cycles,
        new.cycles - old.cycles,
        "modelled",
    ]
    assert summary.old["SQ_LDS_BANK_CONFLICT"] > summary.new["SQ_LDS_BANK_CONFLICT"] == 0
    assert "cycles" not in wb.diff(old, wb.compile(STRIDED, defines={"STEP": 1})).summary.index


def test_names_stay_text_in_markdown(tmp_path):
    name = "<img src=x> *a* [b](c) ``` @d"
    path = tmp_path / f"{name}.hip"
    path.write_text(STRIDED)
    old, new = (wb.compile(path, defines={"STEP": step}) for step in (64, 1))
    for text in (wb.diff(old, new).to_markdown(), old.report().to_markdown()):
        page = MarkdownIt().enable("table").render(text)
        assert name.replace("<", "&lt;").replace(">", "&gt;") in page
        assert not re.search("<(img|em|a) ?", page)


def test_the_command(tmp_path, capsys):
    old, new = tmp_path / "old.co", tmp_path / "new.s"
    old.write_bytes(listing(BODY).code.data)
    new.write_text(listing(BODY + "\ns_barrier").assembly)
    assert main(["diff", str(old), str(old), "--exit-code"]) == 0
    assert main(["diff", str(old), str(new), "--exit-code"]) == 1
    assert "+ s_barrier" in capsys.readouterr().out
    old.write_bytes(old.read_bytes()[:-40])
    assert main(["diff", str(old), str(new)]) == 2
    assert "old.co: the code object is cut" in capsys.readouterr().err


def test_what_is_not_a_build():
    with pytest.raises(wb.WorkbenchError, match="diff takes"):
        wb.diff(1, 2)
