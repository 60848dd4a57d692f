"""The `wide` marker, of which a seeded share runs unless --full is given, fuzzing and backends."""

import math
import random
from collections import defaultdict

import hypothesis
import pytest

from workbench.backends.selection import matching_gpu

DEFAULT_SHARE = 0.125
FUZZING_SEEDS = 12


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case marked wide")
    parser.addoption("--wide-seed", default="0", help="chooses which wide cases run")


def pytest_report_header(config):
    if config.getoption("--full"):
        return "wide cases: all"
    option = f"--wide-seed={config.getoption('--wide-seed')}"
    return f"wide cases: a share; repeat it with: make test ARGS={option}"


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    cases_by_test = defaultdict(list)
    for item in items:
        if item.get_closest_marker("wide"):
            cases_by_test[item.nodeid.partition("[")[0]].append(item)
    left_out = set()
    for test, cases in cases_by_test.items():
        share = cases[0].get_closest_marker("wide").kwargs.get("share", DEFAULT_SHARE)
        random.Random(f"{config.getoption('--wide-seed')}:{test}").shuffle(cases)
        left_out.update(cases[math.ceil(share * len(cases)) :])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(
    params=[
        pytest.param(seed, marks=pytest.mark.wide(share=1 / FUZZING_SEEDS))
        for seed in range(FUZZING_SEEDS)
    ]
)
def search(request):
    """`search(check, *strategies)` fuzzes. Each seed is a wide case, so --full has run them all."""
    chosen = hypothesis.settings(max_examples=150, deadline=None, database=None)
    seeded = hypothesis.seed(request.param)
    return lambda check, *strategies: seeded(chosen(hypothesis.given(*strategies)(check)))()


@pytest.fixture(params=["emulator", "hip"] if matching_gpu("gfx950") else ["emulator"])
def backend(request):
    """Each backend that can run gfx950 code here."""
    return request.param
