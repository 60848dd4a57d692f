"""Every tensor lives on the host, and its storage remembers whether it stands for the GPU's.

So `.cuda()` and `.cpu()` copy exactly when they would with a GPU. A program that kept its
reference on the host must not see a kernel overwrite it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from workbench.backends.tensors import borrowed
from workbench.emulator.written import leave_unwritten
from workbench.programs.emulation import Emulation
from workbench.programs.torch.exposure import expose, unmap_if_moved
from workbench.support.errors import Unsupported, WorkbenchError

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")
_MARK = "_stands_for_gpu_memory"


class Placement(TorchFunctionMode):  # type: ignore[misc]
    # Gives the emulation. It is None outside one, which a thread or an operator can outlive.
    current: Callable[[], Emulation] | None = None

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if Placement.current is None:
            return function(*args, **kwargs or {})
        return _placed(function, args, kwargs or {})

    def __enter__(self) -> None:
        """A second one would take what the first passes down for the host's."""
        if not any(isinstance(mode, Placement) for mode in _get_current_function_mode_stack()):
            super().__enter__()

    def __exit__(self, *error: object) -> None:
        """A default device may have been set meanwhile, and that is a mode too."""
        if self in _get_current_function_mode_stack():
            depth = torch._C._len_torch_function_stack()
            for mode in reversed([torch._C._pop_torch_function_stack() for _ in range(depth)]):
                if mode is not self:
                    torch._C._push_on_torch_function_stack(mode)


def _placed(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls one of torch's functions, with the host for the GPU."""
    if function in _ANSWERS:
        return _ANSWERS[function](*args, **kwargs)
    inputs = [_on_gpu(tensor) for tensor in _tensors((*args, *kwargs.values()))]
    on_gpu = any(inputs)
    if kwargs.get("device") is not None:
        on_gpu = is_gpu(kwargs["device"])
        if function in _SHARING and args and inputs and inputs[0] != on_gpu:
            args = (args[0].clone(), *args[1:]) if isinstance(args[0], Tensor) else args
        kwargs = kwargs | {"device": HOST} if on_gpu else kwargs
    if kwargs.get("pin_memory"):
        kwargs = kwargs | {"pin_memory": False}
    result = function(*args, **kwargs)
    if function in _SHARING and on_gpu and not inputs:
        result = result.clone()  # It may share a NumPy array's memory.
    for tensor in _tensors((result,)):
        _mark(tensor, on_gpu)
    if function in _UNWRITTEN and on_gpu and kwargs.get("out") is None:
        _leave_unwritten(result)
    return result


def _leave_unwritten(tensor: Any) -> None:
    """A subclass, such as a fake tensor, may have no memory."""
    if type(tensor) is Tensor and tensor.is_cpu:
        with suppress(Unsupported):  # No kernel could take it either.
            view, whole = borrowed("tensor", tensor)
            leave_unwritten(whole.reshape(-1).view("u1"), tensor.untyped_storage(), view.dtype)


def is_gpu(device: Any) -> bool:
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise WorkbenchError(f"there is one emulated GPU, cuda:0, and no {device}")
    return bool(device.type == "cuda")


def mark_as_gpus(storage: Any) -> None:
    vars(storage)[_MARK] = True


def _tensors(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], (int, float)):
            yield from _tensors(value)


def _mark(tensor: Any, on_gpu: bool) -> bool:
    """A storage keeps its first mark, which this returns."""
    try:
        storage = tensor.untyped_storage()
    except (RuntimeError, NotImplementedError):  # It is sparse, or a wrapper.
        return False
    unmap_if_moved(storage)
    return bool(vars(storage).setdefault(_MARK, on_gpu))


def _on_gpu(tensor: Any) -> bool:
    """Autograd makes gradients where no mode sees it, and those count as the GPU's."""
    return _mark(tensor, torch._C._current_graph_task_id() != -1)


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    like = args[0] if args else kwargs.get("other", kwargs.get("tensor"))
    on_gpu = was_on_gpu = _on_gpu(tensor)
    if isinstance(like, Tensor):
        on_gpu = _on_gpu(like)
    elif isinstance(like, (str, int, torch.device)):
        on_gpu = is_gpu(like)
        args = (HOST, *args[1:]) if on_gpu else args
    elif kwargs.get("device") is not None:
        on_gpu = is_gpu(kwargs["device"])
        kwargs = kwargs | {"device": HOST} if on_gpu else kwargs
    result = tensor.to(*args, **kwargs)
    if result is tensor and on_gpu != was_on_gpu:
        result = tensor.clone()
    _mark(result, on_gpu)
    return result


def _cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
    return _to(tensor, GPU if device is None else device, **options)


def _data_ptr(tensor: Any) -> int:
    if Placement.current and tensor.is_cpu:
        expose(Placement.current().device, tensor.untyped_storage())
    return int(tensor.data_ptr())


# Fresh host memory is often zero, which would hide a kernel that counts on that.
_UNWRITTEN = {
    *(torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted),
    *(Tensor.new_empty, Tensor.new_empty_strided),
}
_SHARING = {torch.as_tensor, torch.asarray}
_ANSWERS: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: lambda tensor: GPU if _on_gpu(tensor) else tensor.device,
    Tensor.is_cuda.__get__: lambda tensor: _on_gpu(tensor) or tensor.is_cuda,
    Tensor.is_cpu.__get__: lambda tensor: not _on_gpu(tensor) and tensor.is_cpu,
    Tensor.get_device: lambda tensor: 0 if _on_gpu(tensor) else tensor.get_device(),
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda tensor, **options: _to(tensor, HOST, **options),
    Tensor.type_as: lambda tensor, other: _to(tensor, other),
    Tensor.pin_memory: lambda tensor, device=None: tensor.clone(),
    Tensor.record_stream: lambda tensor, stream: None,
    Tensor.data_ptr: _data_ptr,
    # These only read a device's name.
    torch.device: torch.device,
    torch._C._nn._parse_to: torch._C._nn._parse_to,
    # These are most of a program's calls, and need nothing.
    **{f: f for f in (Tensor.shape.__get__, Tensor.dtype.__get__, Tensor.stride)},
}
