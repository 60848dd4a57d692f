"""The `wide` marker, of which a seeded share runs unless --full is given, and the backends."""

import math
import random
from collections import defaultdict

import pytest

from workbench.backends.selection import matching_gpu

DEFAULT_SHARE = 0.125


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case marked wide")
    parser.addoption("--wide-seed", default="0", help="chooses which wide cases run")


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


@pytest.fixture(params=["emulator", "hip"] if matching_gpu("gfx950") else ["emulator"])
def backend(request):
    """Each backend that can run gfx950 code here."""
    return request.param
