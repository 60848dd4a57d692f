"""A cache in which our tiny checkout and a tiny HIP stand where the downloads would."""

import shutil
import subprocess
from pathlib import Path

import pytest

from workbench.fmha.pipelines.ck import downloads
from workbench.toolchain.discovery import find_compiler

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def tiny_hip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hip") / "hip"
    shutil.copytree(HERE / "tiny_hip", folder)
    (folder / "lib").mkdir()
    command = [*find_compiler().clang, "--target=amdgcn-amd-amdhsa", "-nogpulib", "-x", "ir", "-w"]
    library = folder / "lib/ocml.bc"
    subprocess.run([*command, "-c", "-emit-llvm", "-", "-o", library], input=b"", check=True)
    shutil.copy(library, folder / "lib/ockl.bc")
    return folder


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("ck cache")


@pytest.fixture
def downloaded(shared_cache, tiny_hip, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(shared_cache))
    for part, files in ((downloads.HIP, tiny_hip), (downloads.SOURCE, HERE / "tiny_checkout")):
        if not part.folder.exists():
            shutil.copytree(files, part.folder)
    downloads.CLANG_HEADERS.folder.mkdir(exist_ok=True)
    (downloads.CLANG_HEADERS.folder / "__clang_hip_runtime_wrapper.h").touch()
    return shared_cache


@pytest.fixture
def own_checkout(tmp_path):
    return Path(shutil.copytree(HERE / "tiny_checkout", tmp_path / "my ck"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
