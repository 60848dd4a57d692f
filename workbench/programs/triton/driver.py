"""Triton's AMD driver, with the emulator for HIP."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial, wraps
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.amd.driver import HIPDriver
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, Heuristics, JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from workbench.api.kernel import Kernel
from workbench.api.triton_kernel import for_triton
from workbench.model.devices import device_for
from workbench.programs.emulation import Emulation
from workbench.programs.torch.exposure import inside_triton
from workbench.programs.triton import descriptors, timing
from workbench.programs.triton.launcher import Launcher
from workbench.toolchain.code_object import CodeObject


class DeviceIndex(int):
    """Zero. Triton keeps compiled kernels by device, and must not mix ours with a real GPU's, or
    one target's with another's; so as a key, each target's zero is its own."""

    target: str

    def __new__(cls, target: str) -> "DeviceIndex":
        index = super().__new__(cls, 0)
        index.target = target
        return index

    def __hash__(self) -> int:
        return hash(self.target)

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (0,)


class Utilities:
    def __init__(self, current: Callable[[], Emulation]) -> None:
        self._current = current

    def get_device_properties(self, device: int) -> dict[str, Any]:
        target = self._current().target
        model, lanes = device_for(target), target.simds_per_cu * target.wave_size
        return {
            "arch": target.name,
            "warpSize": target.wave_size,
            "max_shared_mem": target.lds_bytes,
            "max_num_regs": lanes * target.vgprs_per_simd,
            "max_threads_per_sm": lanes * target.waves_per_simd,
            "multiprocessor_count": model.compute_units,
            "sm_clock_rate": int(model["peak_mhz"] * 1000),
            "cooperativeLaunch": 0,
        }

    def load_binary(self, name: str, image: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """The module, the function, its registers, its spilled dwords and its most lanes."""
        kernel = Kernel(_code_object(image), name)
        info = kernel.info
        return kernel.code, kernel, info.vgprs, info.scratch_bytes // 4, info.max_block

    def unload_module(self, module: CodeObject) -> None:
        pass

    create_tdm_descriptor = staticmethod(descriptors.create_tdm_descriptor)


_code_object = lru_cache(maxsize=64)(CodeObject)


class Driver(HIPDriver):  # type: ignore[misc]
    def __init__(self, current: Callable[[], Emulation]) -> None:
        self._current = current
        self.utils = Utilities(current)
        self.launcher_cls = partial(Launcher, current)

    def get_current_device(self) -> int:
        return DeviceIndex(self._current().target.name)

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        target = self._current().target
        return GPUTarget("hip", target.name, target.wave_size)

    def get_device_capability(self, device: int | None = None) -> Any:
        return self.get_device_interface().get_device_capability(device)

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass

    def modelled_milliseconds(self, function: Callable[[], object]) -> float:
        return timing.milliseconds(self._current(), function)


def install(undo: ExitStack, current: Callable[[], Emulation]) -> None:
    driver = Driver(current)
    loaded: weakref.WeakSet[Any] = weakref.WeakSet()
    load, describe = CompiledKernel._init_handles, TensorDescriptor.from_tensor

    def remembering(compiled: Any) -> None:
        if compiled.module is None:
            loaded.add(compiled)
        load(compiled)

    replacements = [
        (triton.runtime.driver, "_active", driver),
        (triton.runtime.driver, "_default", driver),
        (CompiledKernel, "_init_handles", remembering),
        (TensorDescriptor, "from_tensor", staticmethod(_taking_arrays(describe))),
        (Autotuner, "run", _taking_arrays(Autotuner.run)),
        (Heuristics, "run", _taking_arrays(Heuristics.run)),
        (JITFunction, "run", _taking_arrays(inside_triton()(JITFunction.run))),
    ]
    for owner, name, value in replacements:
        undo.enter_context(patch.object(owner, name, value))
    undo.callback(_unload, loaded)
    timing.install(undo, current)


def _unload(loaded: "weakref.WeakSet[Any]") -> None:
    """Or Triton would hand our modules to the next driver."""
    for compiled in list(loaded):
        compiled.module = compiled.function = compiled._run = None


def _taking_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*for_triton(args), **for_triton(kwargs))

    return call
