"""torch's tensors on the host as NumPy arrays, and back, with no copy. torch is never imported."""

import ctypes
import sys
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the names of the narrow floats)
import numpy as np
from numpy.typing import NDArray

from workbench.support.errors import Unsupported

# Both libraries have bf16 and fp8 under the same names, but will exchange them only as integers.
_INTEGERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64"}


def is_host_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return False
    with torch._C.DisableTorchFunction():  # Under emulation, a tensor may claim to be on a GPU.
        return bool(value.is_cpu)


def as_numpy(name: str, tensor: Any) -> NDArray[Any]:
    """The array keeps the memory alive, and so torch will no longer let the tensor grow."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        dtype = _element_type(name, tensor)
        bits = getattr(torch, _INTEGERS.get(dtype.itemsize, dtype.name))
        return np.asarray(tensor.detach().view(bits).numpy().view(dtype))


def borrowed(name: str, tensor: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The tensor, and all of its storage. Neither array keeps the memory alive.

    The storage has the shape of the tensor that this is a view of, or else is flat.
    """
    with sys.modules["torch"]._C.DisableTorchFunction():
        dtype, memory = _element_type(name, tensor), storage_bytes(tensor.untyped_storage())
        if not tensor.numel():
            return np.empty(tensor.shape, dtype), memory
        start, strides = tensor.storage_offset(), [n * dtype.itemsize for n in tensor.stride()]
        view = np.ndarray(tensor.shape, dtype, memory, start * dtype.itemsize, strides)
        base = tensor._base
        is_alike = base is not None and base.is_contiguous() and base.dtype == tensor.dtype
        if is_alike and base.nbytes == memory.size:
            return view, memory.view(dtype).reshape(base.shape)
    return view, memory if memory.size % dtype.itemsize else memory.view(dtype)


def storage_bytes(storage: Any) -> NDArray[np.uint8]:
    """The array does not keep the memory alive."""
    if not storage.nbytes():
        return np.empty(0, np.uint8)
    memory = (ctypes.c_uint8 * storage.nbytes()).from_address(storage.data_ptr())
    return np.frombuffer(memory, np.uint8)


def as_tensor(array: NDArray[Any], like: Any) -> Any:
    """`array` as a tensor that is where `like` is."""
    torch = sys.modules["torch"]
    bits = torch.from_numpy(array.view(_INTEGERS[array.itemsize]))
    return bits.view(getattr(torch, array.dtype.name)).to(like.device)


def _element_type(name: str, tensor: Any) -> np.dtype[Any]:
    """One that NumPy lacks, such as two fp4 numbers in a byte, becomes an integer of its size."""
    if tensor.layout != sys.modules["torch"].strided or tensor.is_nested or tensor.is_quantized:
        raise Unsupported(f"{name} is a sparse, nested or quantized tensor; make it dense")
    if tensor.is_conj() or tensor.is_neg():
        raise Unsupported(f"{name} is negated or conjugated only lazily; pass its clone()")
    try:
        dtype = np.dtype(str(tensor.dtype).removeprefix("torch."))
    except TypeError:
        return np.dtype(_INTEGERS[tensor.itemsize])
    return dtype if dtype.itemsize == tensor.itemsize else np.dtype(_INTEGERS[tensor.itemsize])
