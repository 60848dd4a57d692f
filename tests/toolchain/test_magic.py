import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

TWO = "__global__ void first(int* x) { *x = N; }\n__global__ void second() {}"


@pytest.fixture(scope="module")
def shell():
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell(config=config)
    shell.run_line_magic("load_ext", "workbench")
    yield shell
    shell.cleanup()


def test_each_kernel_becomes_a_variable_with_the_editors_line_numbers(shell):
    shell.run_cell_magic("hip", "--target gfx942 -DN=7", TWO)
    first, second = shell.user_ns["first"], shell.user_ns["second"]
    assert first.code.target.name == "gfx942"
    assert first.isa.text.str.endswith(", 7").any()
    assert set(second.isa.line) == {3}


def test_one_kernel_under_another_name(shell):
    shell.run_cell_magic("hip", "mine --name second -D N=7", TWO)
    assert shell.user_ns["mine"].name == "_Z6secondv"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "kernel.hip:2:.*'N'"),
        ("mine -DN=7", "several"),
        ("--target", "expected one"),
        ("a.b", "name"),
    ],
)
def test_mistakes_come_without_a_traceback(shell, line, cause):
    with pytest.raises(UsageError, match=cause):
        shell.run_cell_magic("hip", line, TWO)
