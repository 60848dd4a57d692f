"""A workbench for flash-attention kernels on AMD GPUs."""

from importlib import import_module
from typing import Any

# Each public name and its module, imported on first use so that `import workbench` stays light.
_PUBLIC = {
    "CompileError": "errors",
    "KernelFault": "errors",
    "NotCollected": "errors",
    "Unsupported": "errors",
    "WorkbenchError": "errors",
    "Kernel": "kernel",
    "compile": "kernel",
    "load": "kernel",
    "Launch": "launch",
    "agreement": "probes.comparison",
    "Problem": "fmha.problem",
    "Run": "fmha.runs",
    "run": "fmha.runs",
    "attention": "fmha.arrays",
    "paged_attention": "fmha.unified.arrays",
    "OwnPipeline": "fmha.own",
    "hard_cases": "fmha.hard.search",
    "try_case": "fmha.hard.trials",
    "time_ab": "fmha.timing",
    "sweep": "sweeps.runner",
    "compare_kernels": "baselines.comparison",
    "compare": "store.comparison",
    "load_results": "store.results",
    "save_results": "store.results",
    "study": "studies",
    "from_triton": "triton_kernel",
    "diff": "kernel_diff",
    "compare_measured": "measurements.comparison",
    "read_ck_results": "measurements.ck_results",
    "read_rocprof": "measurements.rocprof",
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
    import_module("workbench.magic").register(shell)
