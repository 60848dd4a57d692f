"""Puts the emulated GPU into torch, and takes it out again."""

import functools
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import checkpoint
from torch.utils._device import DeviceContext, _device_constructors

from workbench.programs.emulation import Emulation
from workbench.programs.torch.cuda import HIP_VERSION, cuda_functions
from workbench.programs.torch.placement import HOST, Placement, is_gpu, mark_as_gpus


def install(undo: ExitStack, current: Callable[[], Emulation]) -> None:
    loaders = torch.serialization._package_registry
    replacements: list[tuple[Any, str, Any]] = [
        *((torch.cuda, name, value) for name, value in cuda_functions(current).items()),
        *((torch.cuda.nvtx, name, _ignore) for name in ("range_push", "range_pop", "mark")),
        (torch._C, "_cuda_getCurrentRawStream", lambda device: 0),
        (torch.serialization, "_package_registry", [_LOADER, *loaders]),
        (torch.version, "hip", HIP_VERSION),
        (torch.version, "cuda", None),
        (torch, "Generator", _generator_class()),
        (torch, "compile", _uncompiled),
        (torch.autocast, "__init__", _autocast(torch.autocast.__init__)),
        (DeviceContext, "__torch_function__", _default_device(DeviceContext.__torch_function__)),
        (Placement, "current", current),
        # A mode belongs to one thread, and is off within the call that it handles.
        (
            threading.Thread,
            "_bootstrap_inner",
            _placing(vars(threading.Thread)["_bootstrap_inner"]),
        ),
        (torch.autograd, "_engine_run_backward", _placing(torch.autograd._engine_run_backward)),
        (torch.library.Library, "impl", _operator_registration(torch.library.Library.impl)),
    ]
    for owner, name, value in replacements:
        undo.enter_context(patch.object(owner, name, value, create=True))
    checks = checkpoint._allowed_determinism_checks_to_fns
    undo.enter_context(patch.dict(checks, default=_without_modes(checks["default"])))
    undo.callback(_restore_default_device, _default_device_name())
    undo.enter_context(Placement())


def _placing(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def with_mode(*args: Any, **kwargs: Any) -> Any:
        with Placement():
            return function(*args, **kwargs)

    return with_mode


def _without_modes(function: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpoint compares devices that it read within an operation and outside one."""

    def plainly(*args: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return function(*args)

    return plainly


def _load_for_gpu(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    mark_as_gpus(storage.untyped())
    return storage


# Its priority, what it saves and how it loads.
_LOADER = (0, lambda storage: None, _load_for_gpu)


def _operator_registration(impl: Callable[..., Any]) -> Callable[..., Any]:
    """A custom operator's function for the GPU also serves host tensors that stand for it."""
    functions: dict[tuple[str, str], dict[str, Any]] = {}

    def register(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **rest: Any) -> Any:
        key = dispatch_key or library.dispatch_key
        is_ours = isinstance(op_name, str) and library.ns not in ("aten", "prims", "quantized")
        if not is_ours or fn is torch.library.fallthrough_kernel or key == "Meta":
            return impl(library, op_name, fn, dispatch_key, **rest)
        if key not in ("CPU", "CUDA"):
            return impl(library, op_name, _placing(fn), dispatch_key, **rest)
        if key == "CUDA":
            impl(library, op_name, fn, key, **rest)
        by_key = functions.setdefault((library.ns, op_name), {})
        is_registered = f"{library.ns}/{op_name.split('::')[-1]}/CPU" in torch.library._impls
        by_key[key] = fn
        if not is_registered:
            impl(library, op_name, _placing(functools.partial(_by_device, by_key)), "CPU", **rest)
        return None

    return register


def _by_device(functions: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    on_gpu = any(isinstance(value, torch.Tensor) and value.is_cuda for value in args)
    chosen = functions.get("CUDA" if on_gpu else "CPU") or next(iter(functions.values()))
    return chosen(*args, **kwargs)


def _default_device(handler: Callable[..., Any]) -> Callable[..., Any]:
    """The default device may be added below every other mode, where ours would not see it."""

    def handle(self: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _device_constructors() and kwargs.get("device") is None:
            with Placement():
                return function(*args, **kwargs | {"device": self.device})
        return handler(self, function, types, args, kwargs)

    return handle


def _default_device_name() -> Any:
    context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return context and context.device


def _restore_default_device(before: Any) -> None:
    now = _default_device_name()
    if now != before and now is not None and now.type == "cuda":
        torch.set_default_device(before)


def _generator_class() -> type:
    real = torch.Generator

    class AnyGenerator(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    class Generator(metaclass=AnyGenerator):
        def __new__(cls, device: Any = HOST) -> Any:
            return real(HOST if is_gpu(device) else device)

    return Generator


def _autocast(initialize: Callable[..., None]) -> Callable[..., None]:
    def on_host(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        initialize(self, device_type, dtype, *args, **kwargs)

    return on_host


def _ignore(*args: Any) -> None:
    pass


def _uncompiled(model: Any = None, **options: Any) -> Any:
    """Inductor would write GPU code for tensors that are on the host."""
    return _uncompiled if model is None else model
