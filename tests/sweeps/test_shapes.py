"""Files of shapes as people save them: the clean file's problems, or a message with the cause."""

import pandas as pd
import pytest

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
        ('ARGS="-b=1 -h=2"\n$EXE $ARGS -s=64\n', "line 1.*variables are not expanded"),
        ('export ARGS="-b=1"\n$EXE $ARGS -s=64\n', "line 2.*variables are not expanded"),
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
