"""`workbench selftest` agrees with an honest GPU, and notices one that differs."""

import ctypes
import getpass
import json
import platform
from pathlib import Path

import pytest

from workbench.cli import main
from workbench.experiments.selftest import cases

CASES = cases.cases_for("gfx950", is_emulated=False)


def spoil(hip, byte, bits):
    """Flips bits in whatever comes back from the GPU, at a byte that `byte(size)` chooses."""

    def copy(true, to, source, size, kind):
        answer = true(to, source, size, kind)
        if kind.name == "hipMemcpyDeviceToHost" and (place := byte(size)) is not None:
            ctypes.c_uint8.from_address(to + place).value ^= bits
        return answer

    hip.answers["hipMemcpy"] = copy


def test_the_file_of_an_emulated_gpu(tmp_path, capsys):
    path = tmp_path / "report.json"
    assert main(["selftest", "-o", str(path), "--only", "integers", "--only", "time long"]) == 0
    assert "says nothing of hardware" in capsys.readouterr().out
    report = json.loads(text := path.read_text())
    assert [(one["case"], one["status"]) for one in report["cases"]] == [
        ("output integers", "agrees"),
        ("time long", "not measured"),
    ]
    assert (report["origin"], report["gpu"]["compute_units"]) == ("emulated", 256)
    assert all(report["versions"][name] for name in ("hip-python", "hip runtime", "clang"))
    for private in (f'"{platform.node()}', f'"{getpass.getuser()}', str(Path.home()), "/"):
        assert private not in text


def test_a_failed_case_gives_status_1_and_the_file(tmp_path):
    path = tmp_path / "report.json"
    assert main(["selftest", "-o", str(path), "--only", "integers", "--seconds", "0.01"]) == 1
    assert json.loads(path.read_text())["cases"][0]["status"] == "failed"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--only", "nothing"], "no case's name"),
        (["--seconds", "nan"], "positive"),
        (["-o", "."], "cannot write"),
    ],
)
def test_bad_options_are_refused_before_any_work(words, cause, capsys):
    assert main(["selftest", *words]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "bits", "status"),
    [("floats", 1, "differs"), ("approximations", 1, "agrees"), ("approximations", 4, "differs")],
)
def test_one_wrong_bit_in_a_result(name, bits, status, hip):
    spoil(hip, lambda size: 4 * (5 * 8 + 2), bits)
    result = CASES[f"output {name}"]()
    assert result["status"] == status
    assert [(one["lane"], one["result"]) for one in result["examples"]] == [(5, 2)]


def test_one_wrong_output_of_attention(hip):
    case = CASES["output qr d=64"]
    assert case()["status"] == "agrees"
    spoil(hip, lambda size: 1 if size == 2 * 200 * 64 * 2 else None, 0x40)
    assert case()["status"] == "differs"


def test_one_wrong_byte_of_lds(hip):
    case, log_header = CASES["lds qr_async_trload"], 4 * (9 + 2048)
    assert case()["status"] == "agrees"
    spoil(hip, lambda size: log_header + 100 if size % 16 == 4 else None, 1)
    result = case()
    assert (result["status"], result["examples"][0]["address"]) == ("differs", "100")


@pytest.mark.parametrize(("slowdown", "status"), [(1, "agrees"), (2, "differs")])
def test_a_gpu_slower_than_the_model(slowdown, status, hip, hardware, monkeypatch):
    def slowed(true, *pair):
        answer, milliseconds = true(*pair)
        return answer, slowdown * milliseconds

    hip.answers["hipEventElapsedTime"] = slowed
    monkeypatch.setattr(cases, "_WARMUP", 0)
    monkeypatch.setattr(cases, "_REPEAT", 2)
    result = cases.time("gfx950", cases.Problem(prec="bf16", b=1, h=2, s=256, d=64))
    assert (result["status"], len(result["measured_seconds"])) == (status, 2)
