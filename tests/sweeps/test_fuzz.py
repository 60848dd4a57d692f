"""Whatever the flag and shape parsers are given, they answer with problems or a WorkbenchError."""

import contextlib
import csv
import io

import pytest
from hypothesis import strategies as st

from workbench.experiments.sweeps.shapes import as_problems
from workbench.fmha.problem import FLAG_NAMES, Problem
from workbench.fmha.problem.flags import axis_values, split_flags
from workbench.support.errors import WorkbenchError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WORDS = "0 1 2 -1 64 1e9 1e999 nan inf 0.5 t b g xt xb e a n bf16 fp8 true causal status"
PIECES = [*WORDS.split(), *",;:|\t\n\r\"'\\#$&=-. \0\ufeff\u2212\u0663\xb2", "9" * 5000]
values = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=5).map("".join)
names = st.sampled_from([*FLAG_NAMES, *["mask", "s", "s_k", "mode", "b"] * 4, "problem", "causal"])
commands = st.lists(st.builds("-{}={}".format, names, values) | values, max_size=4).map(" ".join)
tables = st.builds(
    lambda mark, headings, rows: "\n".join(map(mark.join, [headings, *rows])),
    st.sampled_from(",;\t| "),
    st.lists(names, min_size=1, max_size=4),
    st.lists(st.lists(values, max_size=4), max_size=3),
)
problems = st.builds(
    Problem,
    prec=st.sampled_from(["fp16", "bf16"]),
    b=st.integers(1, 2000),
    s=st.integers(0, 1 << 20),
    s_k=st.integers(0, 1 << 20),
    mask=st.sampled_from(["0", "t", "b", "t:70,0", "b:1,0,2", "xt:128"]),
    p_drop=st.floats(0, 0.9),
    seed=st.integers(1, 2**64 - 1),
    lse=st.booleans(),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "shapes"


def test_flags(search):
    def check(command):
        with contextlib.suppress(WorkbenchError):
            axis_values(command)
        try:
            problem = Problem.from_flags(command)
        except WorkbenchError:
            return
        assert Problem.from_flags(problem.to_flags()) == problem

    search(check, commands)


def test_files(search, path):
    def check(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            found = as_problems(path)
        except WorkbenchError:
            return
        assert found and all(isinstance(problem, Problem) for problem in found)

    search(check, commands | tables | st.binary(max_size=40))


def test_a_table_reads_back_in_any_dialect(search, path):
    columns = ["prec", "b", "s", "s_k", "mask", "p_drop", "seed", "lse"]

    def check(wanted, mark, ending, encoding, case):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=mark, lineterminator=ending)
        writer.writerow(map(case, columns))
        for problem in wanted:
            flags = split_flags(problem.to_flags())
            writer.writerow(case(flags.get(name, "")) for name in columns)
        path.write_bytes(text.getvalue().encode(encoding))
        assert as_problems(path) == wanted

    search(
        check,
        st.lists(problems, min_size=1, max_size=3),
        st.sampled_from(",;\t"),
        st.sampled_from(["\n", "\r\n", "\r"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        st.sampled_from([str.lower, str.upper]),
    )
