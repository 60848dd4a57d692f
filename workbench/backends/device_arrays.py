"""Arrays that are already on a GPU, borrowed through DLPack."""

import ctypes
import math
import sys
from dataclasses import dataclass, field, replace
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip import backend as hip_backend
from workbench.backends.hip import runtime as hip_runtime
from workbench.support.errors import Unsupported, WorkbenchError

# By DLDeviceType. A ROCm build of torch calls its tensors "cuda", but gives DLPack kDLROCM.
BACKENDS = {2: "cuda", 10: "hip"}
# How DLPack names the stream that kernels run on.
DEFAULT_STREAMS = {"cuda": 1, "hip": 0}
# By DLDataTypeCode and bits.
TYPES: dict[tuple[int, int], Any] = {
    **{(0, bits): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16): ml_dtypes.bfloat16,
    (6, 8): np.bool_,
    (10, 8): ml_dtypes.float8_e4m3fn,
    (11, 8): ml_dtypes.float8_e4m3fnuz,
    (12, 8): ml_dtypes.float8_e5m2,
    (13, 8): ml_dtypes.float8_e5m2fnuz,
    (14, 8): ml_dtypes.float8_e8m0fnu,
}


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Describes itself as a NumPy array does, with strides in bytes. `owner` is the original."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    device: int
    owner: Any = field(repr=False)
    capsule: object = field(repr=False)  # Left unconsumed, so that it frees itself.
    backend: str = "cuda"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def bounds(self) -> tuple[int, int]:
        """The address of its lowest byte, and that after its highest."""
        if not self.size:
            return self.address, self.address
        reaches = [(n - 1) * s for n, s in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(min(reach, 0) for reach in reaches)
        return low, low + sum(map(abs, reaches)) + self.itemsize

    def broadcast_to(self, shape: tuple[int, ...]) -> Self:
        """Raises ValueError as NumPy does."""
        np.broadcast_to(np.broadcast_to(0, self.shape), shape)
        kept = (s if n != 1 else 0 for n, s in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - self.ndim), *kept))

    def to_host(self) -> NDArray[Any]:
        from workbench.backends.cuda.jobs import download

        low, high = self.bounds
        is_amd = self.backend == "hip"
        with (hip_runtime if is_amd else cuda_runtime).on_device(self.device):
            content = (hip_backend.download if is_amd else download)(low, high - low)
        return self.within(content, low)

    def within(self, content: NDArray[np.uint8], low: int) -> NDArray[Any]:
        """Itself, in a copy of the GPU's memory from the address `low` on."""
        if not self.size:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, content, self.address - low, self.strides)

    def new_empty(self, shape: tuple[int, ...], kind: str | None = None) -> "DeviceArray":
        """An array of the owner's library, on its device, with its type or the one named."""
        owner = self.owner
        if hasattr(owner, "__array_namespace__"):
            library = owner.__array_namespace__()
        else:
            names = (kind.__module__.partition(".")[0] for kind in type(owner).__mro__)
            library = next((sys.modules[n] for n in names if n in ("torch", "cupy")), None)
        if library is None:
            raise Unsupported(f"cannot make an output like a {type(owner).__name__}")
        dtype = getattr(library, kind) if kind else owner.dtype
        if library.__name__ == "cupy":
            with owner.device:
                return borrow("the output", library.empty(shape, dtype))
        return borrow("the output", library.empty(shape, dtype=dtype, device=owner.device))


def is_on_gpu(value: object) -> bool:
    locate = getattr(value, "__dlpack_device__", None)
    return locate is not None and int(locate()[0]) in BACKENDS


def borrow(name: str, value: Any) -> DeviceArray:
    """The owner orders its pending work before the default stream, on which kernels run."""
    backend = BACKENDS[int(value.__dlpack_device__()[0])]
    try:
        capsule = value.__dlpack__(stream=DEFAULT_STREAMS[backend])
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise WorkbenchError(f"{name} cannot be shared through DLPack: {error}") from None
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if (tensor.code, tensor.bits) not in TYPES or tensor.lanes != 1:
        raise Unsupported(f"{name} has the type {value.dtype}, which no kernel takes")
    dtype = np.dtype(TYPES[tensor.code, tensor.bits])
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    steps = (
        tensor.strides[axis] if tensor.strides else math.prod(shape[axis + 1 :])
        for axis in range(tensor.ndim)
    )
    strides = tuple(step * dtype.itemsize for step in steps)
    address = (tensor.data or 0) + tensor.byte_offset
    return DeviceArray(address, shape, strides, dtype, tensor.device_id, value, capsule, backend)


def address_of(array: NDArray[Any] | DeviceArray) -> int:
    return array.address if isinstance(array, DeviceArray) else array.ctypes.data


def is_borrowed(array: object) -> bool:
    return isinstance(array, DeviceArray)
