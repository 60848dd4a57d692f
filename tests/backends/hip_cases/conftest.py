"""Cases that test_hip.py runs under `workbench exec`, with a watch on every call into HIP."""

import pytest

from workbench.backends.hip import runtime
from workbench.backends.selection import matching_gpu

# A real GPU would not forgive the calls that these cases spoil.
if not ((gpu := matching_gpu("gfx950")) and gpu.is_emulated):
    collect_ignore_glob = ["*"]

RELEASES = {
    "hipMalloc": "hipFree",
    "hipModuleLoadData": "hipModuleUnload",
    "hipEventCreateWithFlags": "hipEventDestroy",
}


class Watch:
    """Passes calls on to hip-python. `answers` replace some, and get the true function first."""

    def __init__(self, real):
        self.real = real
        self.calls = []
        self.answers = {}
        self.failures = {}  # by position in `calls`
        self.unreleased = 0

    def __getattr__(self, name):
        true = getattr(self.real, name)
        if isinstance(true, type) or name in ("hipGetErrorString", "hipGetLastError"):
            return true

        def watched(*arguments):
            failure = self.failures.get(len(self.calls))
            self.calls.append((name, arguments))
            if failure:
                return (self.real.hipError_t(failure),)
            answer = self.answers.get(name, lambda true, *given: true(*given))(true, *arguments)
            if answer[0] == self.real.hipError_t.hipSuccess:
                self.unreleased += (name in RELEASES) - (name in RELEASES.values())
            return answer

        return watched

    def named(self, function):
        return [arguments for name, arguments in self.calls if name == function]

    def pretend(self, *gpus):
        """Each is a name and a target with its modes. All of them are the one emulated GPU."""
        success, self.current = self.real.hipError_t.hipSuccess, 0

        def properties(_, ordinal):
            name, target = gpus[ordinal]
            return success, type("Properties", (), {"name": name, "gcnArchName": target})

        def select(_, ordinal):
            self.current = ordinal
            return (success,)

        self.answers |= {
            "hipGetDeviceCount": lambda _: (success, len(gpus)),
            "hipGetDeviceProperties": properties,
            "hipGetDevice": lambda _: (success, self.current),
            "hipSetDevice": select,
        }
        runtime.inventory.cache_clear()


@pytest.fixture(autouse=True)
def hip(monkeypatch):
    watch = Watch(runtime.bindings())
    runtime.inventory()
    monkeypatch.setattr(runtime, "bindings", lambda: watch)
    yield watch
    runtime.inventory.cache_clear()


@pytest.fixture
def hardware(hip):
    """The backend takes the GPU for a real one."""
    hip.pretend(("AMD Instinct MI355X", "gfx950:sramecc+:xnack-"))
