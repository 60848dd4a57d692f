"""Lists of command lines and shell scripts give the problems that a shell would run."""

import subprocess

import pytest

from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.problem import Problem
from workbench.support.errors import WorkbenchError

SCRIPT = """\
#!/bin/sh
EXE="$(find . -name tile_example_fmha_fwd -type f | head -n 1)"
if [ -z "$EXE" ]; then
    exit 1
fi
export QUIET='-v=0 -kname=1'
for prec in "fp16" bf16; do
  for width in 64 128
  do
    heads=$((512 / $width))  # a fixed model size
    $EXE -prec=$prec -h=${heads} -d=$width -s=$(((width + 1) * 2)) $QUIET 2>&1; true
  done
done
one="-s=7 -b=3" many="-s=8 -s=9"
for flags in "-s=6 -b=1" "$one" $many; do $EXE $flags; done
lengths="5,9"
both="-mode=1 -s=$lengths"
HIP_VISIBLE_DEVICES=0 "$EXE" $both \\
    -mask=t:3,0
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "run.sh").write_text(text)
        return as_problems(tmp_path / "run.sh")

    return read


@pytest.mark.filterwarnings("error")
def test_a_script_gives_what_a_shell_runs(read, tmp_path):
    found = read(SCRIPT)
    (program := tmp_path / "tile_example_fmha_fwd").touch(0o700)
    program.write_text('#!/bin/sh\necho "$@"\n')
    lines = subprocess.check_output(["sh", "run.sh"], cwd=tmp_path, text=True).splitlines()
    assert len(found) == 9
    assert found == list(map(Problem.from_flags, lines))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("E=./bin/tile_example_fmha_fwd\n$E -s=64\n", ["-s=64"]),
        ("tile_example_fmha_fwd -b=1\n   -s=64\n   -d=64\n", ["-b=1 -s=64 -d=64"]),
        ("-b=1 -s=64;-b=1 -s=96\n", ["-b=1 -s=64", "-b=1 -s=96"]),
        ("./tile_example_fmha_fwd\n./tile_example_fmha_fwd -s=64 > a.log\n", ["", "-s=64"]),
        ("-s=64\nmake tile_example_fmha_fwd\necho done\n", ["-s=64"]),
        ("rocprofv3 --pmc SQ_WAVES -d out -- ./tile_example_fmha_fwd -s=64\n", ["-s=64"]),
        ("for Bob's model\n$ tile_example_fmha_fwd -s=64\n", ["-s=64"]),
        ("+ EXE=./fwd.exe\n+ ./fwd.exe -s=64\n+ sleep 3\n", ["-s=64"]),
        ('$EXE -jsonfile="a b" | python3 plot.py || exit 1\n', ["-jsonfile='a b'"]),
        ("`-s=64`\n", ["-s=64"]),
    ],
)
def test_lines(read, text, wanted):
    assert read(text) == list(map(Problem.from_flags, wanted))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("./benchmark_mha_fwd -s=64 -fwd_v3=1\n", "-fwd_v3 concerns AITER's kernels"),
        ("$EXE -s=64 && rocm-smi\n", "'rocm-smi' is skipped"),
        ("-s=32 -s=64\n", "-s=64 replaces -s=32"),
        ("batch 1, length 512\n-s=64\n", "titles: lines 1"),
        ("./a.out -s=64\n", "'./a.out' is taken to be"),
        ("workbench run -s=64 --target=gfx942\n", "ignored: --target"),
        ("head size 96: -d=96\n-s=64\n", "line 1 is skipped"),
        ('LONG="-s=96"\n$EXE -s=64\n', "nothing uses the variable LONG"),
        ("batch=1 seqlen=96\n-s=64\n", "nothing uses the variable"),
    ],
)
def test_what_is_left_out_or_assumed_is_named(read, text, word):
    with pytest.warns(UserWarning, match=word):
        assert read(text) == [Problem(s=64)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tile_example_gemm -b=1 -s=64\n", "not forward attention"),
        ('EXE="$(find . -name tile_example_fmha_bwd)"\n$EXE -s=64\n', "not forward attention"),
        ("-b 1 -s 512\n-s=64\n", "line 1: cannot read"),
        ("./run -b 1 -s 512\n-s=64\n", "line 1: cannot read"),
        ("b=1 -s=64\n", "cannot read 'b=1'"),
        ("s=96\n-s=64\n", "nothing uses the variable s"),
        ("-s=1,024\n", "thousands"),
        ("-s=64,128\n", "set mode=1"),
        ("-s=64 | 128\n", "cannot read '128'"),
        ("-s=64;128\n", "cannot read '128'"),
        ("tile_example_fmha_fwd -b=1\n-s=64\n", "line 2: this may be a problem or the rest"),
        ("| -b=1 | -s=64 |\n", "only a shell can tell"),
        ("if true; then\n$EXE -s=64\nfi\n", "line 2: only a shell can tell"),
        ("run() {\n$EXE -s=64\n}\n", "line 2: only a shell can tell"),
        ("out=$($EXE -s=96)\n$EXE -s=64\n", "line 1: only a shell can tell"),
        ("if true; then $EXE $ARGS; fi\n$EXE -s=64\n", "line 1: only a shell can tell"),
        ("true || $EXE -s=64\n", "only a shell can tell"),
        ("S=64\nif true; then S=96; fi\n$EXE -s=$S\n", "line 3.*not expanded"),
        ('S=64\n[ -n "$LONG" ] && S=96\n$EXE -s=$S\n', "line 3.*not expanded"),
        ("S=64\nread S\n$EXE -s=$S\n", "line 3.*not expanded"),
        ("for S in $(seq 3); do $EXE -s=$S; done\n", "not expanded"),
        ("for S in 1 2; do\n$EXE -s=$S\n", "line 1: cannot find where this block ends"),
        ("for S in 1 2; do\n$EXE -s=$S; break\ndone\n", "cannot read 'break'"),
        ("for a in 1 2 3 4 5 6 7 8; do\n" * 9 + "$EXE\n" + "done\n" * 9, "steps to expand"),
    ],
)
def test_what_is_unclear_is_refused(read, text, cause):
    with pytest.raises(WorkbenchError, match=cause):
        read(text)


def test_one_problem_takes_the_first_length_aloud_and_no_thousands():
    with pytest.warns(UserWarning, match="only the first"):
        assert Problem.from_flags("-s=64,128").s == 64
    with pytest.raises(WorkbenchError, match="thousands"):
        Problem.from_flags("-s=1,024")
