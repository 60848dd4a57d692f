"""A workbench for flash-attention kernels on AMD GPUs."""

from importlib import import_module
from typing import Any

from workbench.support import displays

# Each public name and its module, imported on first use so that `import workbench` stays light.
_PUBLIC = {
    "CompileError": "support.errors",
    "KernelFault": "support.errors",
    "NotCollected": "support.errors",
    "Unsupported": "support.errors",
    "WorkbenchError": "support.errors",
    "Kernel": "api.kernel",
    "compile": "api.kernel",
    "load": "api.kernel",
    "empty": "emulator.written",
    "Launch": "api.launch",
    "open_capture": "programs.capture",
    "agreement": "probes.comparison",
    "Problem": "fmha.problem",
    "Run": "fmha.runs",
    "run": "fmha.runs",
    "attention": "fmha.arrays",
    "paged_attention": "fmha.paged_arrays",
    "OwnPipeline": "fmha.pipelines.own",
    "hard_cases": "experiments.hard.search",
    "try_case": "experiments.hard.trials",
    "time_ab": "experiments.timing",
    "sweep": "experiments.sweeps.runner",
    "compare_kernels": "experiments.baselines.comparison",
    "compare": "experiments.store.comparison",
    "load_results": "experiments.store.results",
    "save_results": "experiments.store.results",
    "study": "studies",
    "from_triton": "api.triton_kernel",
    "emulate": "programs.triton.session",
    "diff": "experiments.diff",
    "compare_measured": "experiments.measurements.comparison",
    "read_ck_results": "experiments.measurements.ck_results",
    "read_rocprof": "experiments.measurements.rocprof",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_PUBLIC)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext workbench` adds the `%%hip` cell magic."""
    from workbench.views.magic import register

    register(shell)


def _register_displays() -> None:
    from workbench.views import display, steps, widgets  # noqa: F401


displays.providers.append(_register_displays)
