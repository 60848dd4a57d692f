"""`workbench ck`, its download and its cache."""

import errno
import hashlib
import shlex
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.cli import main
from workbench.fmha.pipelines import ck
from workbench.fmha.pipelines.ck import downloads
from workbench.fmha.pipelines.ck.checkout import root_of
from workbench.fmha.pipelines.ck.products import made, place
from workbench.support.wheels import Wheel
from workbench.toolchain.discovery import find_compiler


def test_it_builds_one_instance_once_and_runs_the_example(downloaded, capfd):
    assert main(["ck", "-s=9", "--target", "gfx942"]) == 0
    first = capfd.readouterr()
    assert first.out == "s:9, valid:y\n" and "emulated gfx942" in first.err
    assert first.err.count("compiling fmha_fwd") == 1 and "_b16x" in first.err
    assert main(["ck", "./bin/tile_example_fmha_fwd -s=9", "--target", "gfx942"]) == 0
    second = capfd.readouterr()
    assert second.out == first.out and "compiling" not in second.err

    assert main(["ck", "-d=16", "--target", "gfx942"]) == 254
    assert capfd.readouterr().out == "not supported yet\n"


def test_an_edited_pipeline_rebuilds_only_its_instance(downloaded, own_checkout, capfd):
    assert main(["ck", "-s=130", "--target", "gfx942", "--build-only"]) == 0
    assert capfd.readouterr().out.endswith("/tile_example_fmha_fwd\n")
    header = own_checkout / "include/ck_tile/ops/fmha/pipeline/tiny.hpp"
    header.write_text(header.read_text().replace("barrier();  //", "//"))
    assert main(["ck", "-s=130", "--target", "gfx942", "--source", str(own_checkout)]) == 1
    report = capfd.readouterr().err
    assert "lds_race" in report and "tiny.hpp:" in report
    assert "example_fmha_fwd.cpp" not in report and "dispatcher" not in report


def test_a_rocm_and_a_checkout_need_no_download(empty_cache, tiny_hip, own_checkout, capfd):
    tools = find_compiler()
    if downloads.CLANG_HEADERS in downloads.for_compiler(tools):
        pytest.skip("this clang cannot stand in for ROCm's, as it has no headers for HIP")
    rocm = own_checkout.with_name("rocm")
    shutil.copytree(tiny_hip, rocm)
    (rocm / "amdgcn/bitcode").mkdir(parents=True)
    switches = (
        "daz_opt",
        "unsafe_math",
        "finite_only",
        "correctly_rounded_sqrt",
        "wavefrontsize64",
    )
    names = [f"oclc_{name}_{state}" for name in switches for state in ("on", "off")]
    for name in (*names, "ocml", "ockl", "opencl", "oclc_isa_version_950", "oclc_abi_version_600"):
        shutil.copy(tiny_hip / "lib/ocml.bc", rocm / f"amdgcn/bitcode/{name}.bc")
    (rocm / "llvm/bin").mkdir(parents=True)
    for name, command in (("clang", tools.clang), ("ld.lld", tools.linker)):
        (rocm / "llvm/bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (rocm / "llvm/bin" / name).chmod(0o755)
    choices = ["--source", str(own_checkout), "--compiler", str(rocm / "llvm/bin/clang")]
    assert main(["ck", "-s=9", *choices]) == 0
    assert "valid:y" in capfd.readouterr().out and not ck.available()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give CK's flags"),
        (["-s=9", "d=8"], "flags are written -name=value"),
        (["-s=9", "--source", "/no/such/ck"], "there is no folder"),
        (["-s=9", "--source", "/usr"], "not a checkout of Composable Kernel"),
        (["-s=9", "--target", "sm_90"], "only AMD code"),
        (["-s=9", "--compiler", "no-such-clang"], "not an executable"),
    ],
)
def test_bad_input_is_refused_before_any_download(empty_cache, capfd, words, message):
    assert main(["ck", *words]) == 2
    assert message in capfd.readouterr().err and not (empty_cache / "ck").exists()


def test_a_checkout_is_found_inside_rocm_libraries(own_checkout, tmp_path):
    (tmp_path / "projects").mkdir()
    inner = own_checkout.rename(tmp_path / "projects/composablekernel")
    assert root_of(tmp_path) == inner.resolve()


def test_a_pipeline_never_downloads(empty_cache):
    assert not ck.available()
    with pytest.raises(wb.WorkbenchError, match="workbench ck --download"):
        wb.run("-s=9", pipeline="ck:qr")


@pytest.fixture
def published(empty_cache, tmp_path, monkeypatch):
    """A folder of our own is all that pip sees."""
    index = tmp_path / "index"
    index.mkdir()
    path = index / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
        wheel.writestr("tree/include/a.hpp", "kept")
        wheel.writestr("tree/other/b.hpp", "left")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    wheel = Wheel("tiny==1", 3, hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setattr(downloads, "SOURCE", downloads.Part("it", wheel, "tree/", ("include/",)))
    return path


def test_a_download_says_its_size_and_survives_failures(published, capfd):
    content = published.read_bytes()
    published.unlink()
    with pytest.raises(wb.WorkbenchError, match="pip could not download tiny==1"):
        ck.download([downloads.SOURCE])
    published.write_bytes(content + b"\0")
    with pytest.raises(wb.WorkbenchError, match="SHA-256 differs"):
        ck.download([downloads.SOURCE])
    assert not downloads.SOURCE.folder.exists()

    published.write_bytes(content)
    capfd.readouterr()
    ck.download([downloads.SOURCE])
    assert capfd.readouterr().err.startswith("workbench: 3 MB to download")
    assert [path.name for path in downloads.SOURCE.folder.rglob("*.hpp")] == ["a.hpp"]
    ck.download([downloads.SOURCE])
    assert capfd.readouterr().err == ""


def test_a_full_disk_leaves_the_cache_usable(empty_cache):
    def fill(folder):
        (folder / "half").write_text("")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(wb.WorkbenchError, match=r"No space left on device.*WORKBENCH_CACHE"):
        made(place("host", 1), fill)
    (place("host", 1).with_suffix(".partial") / "of a killed process").mkdir(parents=True)
    folder = made(place("host", 1), lambda folder: (folder / "whole").write_text(""))
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_those_who_want_one_product_make_it_once(empty_cache):
    makers = []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: made(place("host", 2), makers.append), range(8)))
    assert len(makers) == 1
