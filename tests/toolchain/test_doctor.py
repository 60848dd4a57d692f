import os
import subprocess
import sys

import pytest

from workbench import WorkbenchError
from workbench.cli import doctor, main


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
