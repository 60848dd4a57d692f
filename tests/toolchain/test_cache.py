import errno
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.toolchain import cache
from workbench.toolchain.stages import Stages

STORE = "__global__ void store(int* out) { *out = 5; }"
pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def builds(monkeypatch):
    """Grows by one for each build that was not taken from the cache."""
    seen, build = [], Stages.build
    monkeypatch.setattr(Stages, "build", lambda *given: seen.append(1) or build(*given))
    return seen


def test_everything_that_shapes_the_code_is_in_the_key(builds):
    changes = [{}, {"source": STORE + " "}, {"target": "gfx942"}, {"defines": {"A": 1}}]
    changes += [{"defines": {"A": 2}}, {"flags": ["-O1"]}]
    for change in 2 * changes:
        wb.compile(**{"source": STORE, **change})
    assert len(builds) == len(changes)


def test_a_header_that_changes_or_comes_to_shadow_another(tmp_path, builds):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()

    def name():
        source = '#include "h.h"\nextern "C" __global__ void K() {}'
        return wb.compile(source, include=[first, second]).name

    (second / "h.h").write_text("#define K a")
    assert (name(), name(), len(builds)) == ("a", "a", 1)
    times = (second / "h.h").stat()
    (second / "h.h").write_text("#define K b")
    os.utime(second / "h.h", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert name() == "b"
    (first / "h.h").write_text("#define K c")
    assert name() == "c"


@pytest.mark.parametrize(
    "damage",
    [lambda entry: b"", lambda entry: entry[:-9], lambda entry: entry[:99] + b"??" + entry[101:]],
)
def test_a_damaged_entry_is_rebuilt_and_mended(empty_cache, builds, damage):
    good = wb.compile(STORE).code.data
    (entry,) = (empty_cache / "builds").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert wb.compile(STORE).code.data == wb.compile(STORE).code.data == good
    assert len(builds) == 2


def test_an_entry_under_another_key_is_a_miss(empty_cache):
    cache.write("kind", "one", [1])
    (empty_cache / "kind/one").rename(empty_cache / "kind/two")
    assert cache.read("kind", "two") is None


def test_readers_never_see_half_an_entry():
    def write_and_read(index):
        cache.write("kind", "key", [index, os.urandom(200_000)])
        return cache.read("kind", "key")[0]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, range(64))) <= set(range(64))


def test_concurrent_builds_agree(empty_cache):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: wb.compile(STORE).code.sha256, range(4)))) == 1
    assert len(list((empty_cache / "builds").iterdir())) == 1


def test_a_full_cache_disk_costs_only_a_warning(empty_cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", full)
    with pytest.warns(UserWarning, match="No space left on device"):
        assert wb.compile(STORE).name == "_Z5storePi"
    assert not list((empty_cache / "builds").iterdir())


@pytest.mark.parametrize("room", [10, 1000])
def test_no_room_for_the_source_or_the_compilers_output(room):
    script = f"""import workbench as wb
try: wb.compile({STORE!r})
except wb.WorkbenchError as error: print(error)"""
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert "File too large" in done.stdout or "File size limit" in done.stdout, done


@pytest.mark.parametrize("place", ["builds", "builds/*"])
def test_something_else_in_the_caches_place_costs_only_a_warning(empty_cache, place):
    good = wb.compile(STORE).code.data
    (path,) = empty_cache.glob(place)
    path.rename(empty_cache / "moved")
    path.symlink_to(path) if place == "builds" else path.mkdir()
    with pytest.warns(UserWarning, match="set WORKBENCH_CACHE"):
        assert wb.compile(STORE).code.data == good
