"""Files of shapes as people save them: the clean file's problems, or a message with the cause."""

import json

import pandas as pd
import pytest

from workbench.experiments.store.columns import tidy
from workbench.experiments.sweeps.points import expand
from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.problem import Problem
from workbench.support.errors import WorkbenchError

WANTED = [
    Problem(prec="bf16", b=1, h=4, s=1024, mask="t:70,0", p_drop=0.25, lse=1),
    Problem(prec="fp16", b=2, h=8, s=64),
]
CSV = 'prec,b,h,s,mask,p_drop,lse\nbf16,1,4,1024,"t:70,0",0.25,1\nfp16,2,8,64,0,0,0\n'
FIRST = "-prec=bf16 -b=1 -h=4 -s=1024 -mask=t:70,0 -p_drop=0.25 -lse=1"
FORMS = {
    "clean": CSV.encode(),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "title and blanks": f"Shapes, for d=128\n\n{CSV},,,\n\n".encode(),
    "european": (
        "sep=;\nPREC;B;H;S;Mask;P drop;LSE;Notes\n"
        "BF16;1;4;1 024;t:70,0;0,25;TRUE;café\nFP16;2,0;8;64;;;FALSE;\n"
    ).encode("cp1252"),
    "other names": (
        b"\tdtype\tbatch\tHeads\tseq_len\tmask\tp_drop\tlse\n"
        b"0\tbfloat16\t1\t4\t1,024\tt:70,0\t.25\tyes\n1\ttorch.float16\t2\t8\t64.0\tnone\n"
    ),
    "numpy's savetxt": (
        b"prec b h s mask p_drop lse\nbf16 1.000e+00 4e0 1.024000e+03 t:70,0 2.5e-01 1\n"
        b"fp16 2 8 6.40E+01 0 0 0\n"
    ),
    "side by side": f"$EXE {FIRST} & $EXE -s=64 &  # not this; -s=3\nwait\n".encode(),
    "markdown": (
        b"| prec | b | h | s | mask | p_drop | lse |\n|---|--:|---|---|---|---|---|\n"
        b"| bf16 | 1 | 4 | 1024 | t:70,0 | 0.25 | 1 |\n| fp16 | 2 | 8 | 64 | 0 | 0 | 0 |\n"
    ),
    "command lines": f"My shapes\n\n{FIRST}\n# -b=9\n-s=64".encode(),
    "quoted command lines": f'"{FIRST}"\r\n"-s=64"\r\n'.encode(),
    "a column of flags": f'name,flags\nwindow,"{FIRST}"\nsmall,\'-s=64\n'.encode(),
    "shell script": (
        f"#!/bin/sh\nset -x\nEXE=./bin/tile_example_fmha_fwd\n$EXE {FIRST} | tee log ; sleep 3\n"
        "cd build && $EXE -b=2 \\\n  -s=64  # small\necho done\n"
    ).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form, tmp_path):
    path = tmp_path / "mes formes é.csv"
    path.write_bytes(FORMS[form])
    assert as_problems(path) == as_problems(str(path)) == WANTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("b,h,s\n1,2,1.024\n", "line 2: s='1.024'"),
        ('b,h,s\n1,2,"128,256"\n', "set mode=1"),
        ('mode,b,h,s\n1,2,2,"1,024"\n', "thousands"),
        ("b,h,s,mask\n1,2,64,t:70,0\n", "quote values"),
        ("b,h,s\n1,2,64\n1,2\n", "line 3: s is empty"),
        ("b,h,s,window_size\n1,2,64,8\n", "'window_size' is none of CK's flags"),
        ("b,batch,s\n1,2,64\n", "two columns give b"),
        ("b,s,s_k,causal\n1,8,64,true\n", "use a mask column"),
        ("-s=64\n-s=$LENGTH\n", "line 2"),
        ("-s=64\nb 1 s 64\n", "line 2"),
        ("b,h,s\n1,2,64\n#REF!,2,64\n", "line 3: b='#ref!'"),
        ("b,h,s\n1,2,1.31E+05\n", "may have been rounded"),
        ("prec,b,h,d,s,note\nbf16,1,1,64,1,024\n", "s may be 1 or 1,024"),
        ("b,s,d,note\n1,16,384,64\n", "s may be 16 or 16,384"),
        ("b,s,p_drop,note\n1,64,0,25\n", "p_drop may be 0 or 0,25"),
        ('b,s\n1,"64,128"\n', "set mode=1"),
        ("b;s\n1;64,000\n", "thousands or a fraction"),
        ("b,s\n1,2\xb9\u2070\n", "not a whole number"),
        ('b,s,note\n1,64,"\n2,96,"\n', "line 2: a quote opens"),
        ("b,s,model_dim\n1,64,512\n", "'model_dim' is none of CK's flags"),
        ("b,s,mask,causal\n1,64,t,0\n", "causal=0 is unclear"),
        ('[{"s": 64, "s": 96}]', "'s' stands twice"),
        ('[{"s": 64}, {"s"', "not sound JSON"),
        ("./tile_example_fmha_fwd ${ARGS} -s=64\n", "variables are not expanded"),
        ("$EXE $ARGS\n$EXE -s=64\n", "line 1.*variables are not expanded"),
        ("b,h,s\n", "holds no problem"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_what_is_unclear_is_refused(text, cause, tmp_path):
    (tmp_path / "shapes.csv").write_text(text)
    with pytest.raises(WorkbenchError, match=cause):
        as_problems(tmp_path / "shapes.csv")


def test_an_unrelated_column_is_ignored_aloud(tmp_path):
    (tmp_path / "shapes.csv").write_text("b,s,causal,owner\n1,64,TRUE,us\n")
    with pytest.warns(UserWarning, match="'owner'"):
        assert as_problems(tmp_path / "shapes.csv") == [Problem(b=1, s=64, mask="t")]


def test_a_row_named_like_a_comment_is_skipped_aloud(tmp_path):
    (tmp_path / "shapes.csv").write_text('name,b,s\nlong,1,"131,072"\n#2,1,64\n')
    with pytest.warns(UserWarning, match="comments: lines 3"):
        assert as_problems(tmp_path / "shapes.csv") == [Problem(b=1, s=131072)]


def test_python_values():
    frame = pd.DataFrame({"s": [8, 16], "h_k": [2, None]})
    assert as_problems([frame, {"s": 4}, "-s=2"]) == [
        *(Problem(s=8, h_k=2), Problem(s=16), Problem(s=4), Problem(s=2))
    ]
    with pytest.raises(WorkbenchError, match="expected problems"):
        as_problems(3)
    with pytest.raises(WorkbenchError, match=r"^problems\[2\], line 1: s='abc'"):
        as_problems(["-s=1", "-s=2", "-s=abc"])


def read(text, tmp_path):
    (tmp_path / "shapes").write_text(text)
    return as_problems(tmp_path / "shapes")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("b,s,model_dtype,model_size\n1,64,bf16,7B\n", "-b=1 -s=64 -prec=bf16"),
        ("batch,q_nheads,kv_nheads,seqlen,causal\n1,4,2,64,0\n", "-b=1 -h=4 -h_k=2 -s=64"),
        ("b,s,tflops\n1,512,338\n", "-b=1 -s=512"),
        ('b,s\n1,"16,384"\n', "-b=1 -s=16384"),
        ("b;s\n1;1.024\n", "-b=1 -s=1024"),
        ('b,s,note\n1,64,"two\nlines, of prose"\n', "-b=1 -s=64"),
        ('[{"batch": 2, "mode": 1, "s": [16, 384]}]', "-mode=1 -s=16,384"),
        ('["-b=1 -s=64"]', "-b=1 -s=64"),
    ],
)
def test_a_plain_table_is_read_with_no_warning(text, wanted, tmp_path):
    assert read(text, tmp_path) == [Problem.from_flags(wanted)]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("2,96\nb,s\n1,64\n", "titles: lines 1"),
        ("b,s\n1,64\nmeasured on Monday\n", "no shape: lines 3"),
        ("b,s,mask\n1,64\n", "empty cells under mask"),
        ("b,s,\n1,64,t\n", "ignored: number 3"),
        ("| b | s | FWD | |\n|--|--|--|--|\n| | | A | B |\n| 1 | 64 | 3.5 | 7 |\n", "lines 3|FWD"),
    ],
)
def test_what_is_left_out_is_named(text, word, tmp_path):
    with pytest.warns(UserWarning) as caught:
        assert read(text, tmp_path) == [Problem(b=1, s=64)]
    assert all(any(part in str(one.message) for one in caught) for part in word.split("|"))


def test_model_shapes(tmp_path):
    windowed = {"hq": 6, "hkv": 2, "dqk": 64, "dv": 64, "sink": True, "sliding_window_left": 32}
    plain = {"comment": "x", "hq": 4, "hkv": 4, "dqk": 192, "dv": 128}
    models = {"one": {"rmsnorm": [{"N": 8}], "mha": [windowed]}, "two": {"mha": [plain]}}
    with pytest.warns(UserWarning, match="-s=4096.*left out: rmsnorm"):
        found = read(json.dumps(models), tmp_path)
    common = Problem(prec="bf16", b=1, s=4096)
    assert found == [
        common.replace(h=6, h_k=2, d=64, mask="b:32,0", init_sink=1),
        common.replace(h=4, d=192, d_v=128, mask="b"),
    ]


def test_a_frames_index_and_lists_are_read():
    frame = pd.DataFrame({"b": [2], "mode": [1], "s": [64], "s_k": [(16, 384)]})
    for keys in ("s", ["b", "s"]):
        for drop in (True, False):
            found = as_problems(frame.set_index(keys, drop=drop))
            assert found == [Problem(mode=1, s=64, s_k=(16, 384))]
    with pytest.raises(WorkbenchError, match="no column such as"):
        as_problems(pd.DataFrame([[1, 64]]))
    with pytest.raises(WorkbenchError, match="set mode=1"):
        as_problems({"s": [64, 128]})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sweeps_table_runs_as_edited():
    first, ragged = Problem(b=1, s=64, p_drop=0.5), Problem(mode=1, s=(5, 9), seed=7)
    table = tidy([point.columns() for point in expand([first, ragged], {"target": "gfx942"})])
    with pytest.warns(UserWarning, match="ignored: 'target'"):
        assert as_problems(table) == as_problems(table[["command"]]) == [first, ragged]
    assert as_problems(table["command"]) == [first, ragged]
    assert as_problems(table.assign(prec="bf16"))[1] == ragged.replace(prec="bf16")

    row = table[:1]
    with pytest.warns(UserWarning, match="s_k stays"):
        assert as_problems(row.assign(s=96)) == [first.replace(s=96, s_k=64)]
    longer = row["problem"].str.replace("-s=64", "-s=96")
    assert as_problems(row.assign(problem=longer)) == [first.replace(s=96)]
    for unclear in (
        row.assign(problem=longer, s=128),
        row.assign(problem=longer).drop(columns="command"),
        row.assign(command=row["command"].str.replace("-s=64", "-s=96")),
        row.assign(command=row["command"] + " -lse=1"),
    ):
        with pytest.raises(WorkbenchError, match="disagree on"):
            as_problems(unclear)
