import os
import subprocess
import sys

import pytest
from numpy._core import _multiarray_umath

from workbench import WorkbenchError
from workbench.cli import doctor, main
from workbench.emulator import native


def test_a_working_installation(capsys):
    assert main(["doctor"]) == 0
    assert "MISSING" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("has_gpu", "status", "verdict"), [(True, 0, "Ready for sm_90 alone"), (False, 1, "Not ready")]
)
def test_a_hopper_gpu_needs_no_amd_toolchain(monkeypatch, capsys, has_gpu, status, verdict):
    def missing():
        raise WorkbenchError("not here")

    monkeypatch.setattr(doctor, "find_compiler", missing)
    monkeypatch.setattr(doctor, "_nvidia_gpus", (lambda: "H100 (sm_90)") if has_gpu else missing)
    assert main(["doctor"]) == status
    assert capsys.readouterr().out.splitlines()[-1].startswith(verdict)


def test_each_missing_part_comes_with_its_remedy(tmp_path):
    (tmp_path / "file").touch()
    broken = {f"WORKBENCH_{name}": str(tmp_path / "file") for name in ("CLANG", "LIBLLVM", "CACHE")}
    done = subprocess.run(
        [sys.executable, "-c", "from workbench.cli import main; exit(main(['doctor']))"],
        env=os.environ | broken,
        capture_output=True,
        text=True,
    )
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1
    assert "MISSING" in lines["clang"] and "WORKBENCH_CLANG" in lines["clang"]
    assert "pip install 'fmha-workbench[llvm]'" in lines["libLLVM"]
    assert "export WORKBENCH_CACHE" in lines["cache"]


@pytest.fixture
def machine(monkeypatch):
    """Pretends that these levels were built, for a CPU that has AVX2 and no more."""

    def pretend(*built):
        features = {"AVX2": True, "FMA3": True, "AVX512_SKX": False}
        monkeypatch.delenv("WORKBENCH_SIMD", raising=False)
        monkeypatch.setattr(_multiarray_umath, "__cpu_features__", features)
        monkeypatch.setattr(native, "find_spec", lambda name: name.endswith(built))
        native.available_levels.cache_clear()

    yield pretend
    native.available_levels.cache_clear()


def test_the_best_level_that_the_cpu_has_is_chosen(machine):
    machine("avx512", "avx2", "plain")
    assert native.available_levels() == ("avx2", "plain")


def test_a_core_for_another_cpu_is_explained(machine, capsys):
    machine("avx512")
    assert main(["doctor"]) == 1
    assert "MISSING the emulator's core was built for another CPU" in capsys.readouterr().out
    assert main(["run", "-b=1", "-h=1", "-s=8", "--backend=emulator"]) == 2
    assert "built for another CPU: for avx512" in capsys.readouterr().err


def test_doctor_outlives_a_core_that_dies(tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text("import signal; signal.raise_signal(signal.SIGILL)")
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["doctor"]) == 1
    assert "died of SIGILL: it was built for another CPU" in capsys.readouterr().out
