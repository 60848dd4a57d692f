import pytest

from workbench.emulator.native import available_levels


@pytest.fixture(params=available_levels())
def simd(request, monkeypatch):
    """Each build of the core that this CPU can run."""
    monkeypatch.setenv("WORKBENCH_SIMD", request.param)
    return request.param
