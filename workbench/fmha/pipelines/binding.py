"""A problem and its arrays as a launch: the fields of kernels/attention/arguments.hpp, in order."""

from typing import Any

import numpy as np

from workbench.backends.device_arrays import address_of, is_borrowed
from workbench.fmha.pipelines.tiles import PIECE_BYTES, Tile
from workbench.fmha.pipelines.variant import Binding
from workbench.fmha.problem import Problem, dropout
from workbench.fmha.problem.inputs import Array, Tensors, element_types, unshared
from workbench.fmha.problem.limits import check_fits
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import Target

# A kernel's offsets within one tile, of at most 256 rows and 256 columns, have 31 bits.
_LARGEST_STRIDE_BYTES = 2**31 // 512


def query_tiles(problem: Problem, tile: Tile) -> int:
    return -(-problem.max_s_q // tile.m0)


def can_vectorise(problem: Problem) -> bool:
    """Whether every row of Q, K, V and O is made of whole 16-byte pieces."""
    piece = PIECE_BYTES // element_types(problem.prec).inputs.itemsize
    return problem.d % piece == problem.d_v % piece == 0 and problem.vlayout == "r"


def bind(
    problem: Problem, tensors: Tensors, tile: Tile, target: Target, vectorised: bool
) -> Binding:
    """An input whose strides the kernel cannot follow is copied; all others are used in place."""
    p, t = problem, tensors
    check_tensors(p, t, target, (1 if p.group else p.b, p.h_k, p.k_starts[-1]))
    if not addressable(t.o, vectorised):
        raise Unsupported(f"the kernel cannot write an output with byte strides {t.o.strides}")
    views = {
        "q": readable(t.q, vectorised),
        "k": readable(t.k, vectorised),
        "v": readable(t.v, vectorised),
        "o": t.o,
        "lse": t.lse,
        "bias": None if t.bias is None else readable(t.bias, vectorised=False),
    }
    args: dict[str, Any] = {}
    for name, view in views.items():
        args |= tensor_fields(name, view, p.group)
    sequences = zip(p.q_starts, p.q_lengths, p.k_starts, p.k_lengths, strict=False)
    args |= {
        "sequences": np.array(list(sequences), np.int32),
        "slopes": floats(t.slopes, (p.b, p.h)),
        "sink_logits": floats(t.sink_logits, (p.h,)),
        "heads": np.uint32(p.h),
        "heads_per_kv_head": np.uint32(p.h // p.h_k),
        "query_tiles": np.uint32(query_tiles(p, tile)),
        **score_fields(p, t),
        **mask_fields(p),
        "bias_is_float": np.uint32(t.bias is not None and t.bias.dtype == np.float32),
        "dropout_stream": np.uint32(dropout.stream(p)),
        "dropout_threshold": np.uint32(dropout.threshold(p)),
        "output_scale": np.float32(t.v_descale / (1 - p.p_drop)),
    }
    return Binding((p.h, query_tiles(p, tile), p.b), (tile.waves * target.wave_size, 1, 1), args)


def score_fields(p: Problem, t: Tensors) -> dict[str, Any]:
    return {
        "d": np.int32(p.d),
        "d_v": np.int32(p.d_v),
        "scale": np.float32(p.scale * t.q_descale * t.k_descale),
        "soft_cap": np.float32(p.logits_soft_cap),
    }


def mask_fields(p: Problem) -> dict[str, Any]:
    return {
        "window_left": np.int32(p.mask.left),
        "window_right": np.int32(p.mask.right),
        "sink_keys": np.int32(p.mask.sinks),
        "mask_bottom_right": np.uint32(p.mask.bottom_right),
        "alibi_bottom_right": np.uint32(p.mask.bottom_right or not p.mask.active),
    }


def check_tensors(p: Problem, t: Tensors, target: Target, keys: tuple[int, ...]) -> None:
    """A wrong shape would give a wrong answer and no fault. K and V begin with the axes `keys`."""
    batch, s_q = 1 if p.group else p.b, p.q_starts[-1]
    inputs, output = element_types(p.prec, target.name)
    float32 = np.dtype(np.float32)
    wanted = {
        "q": ((batch, p.h, s_q, p.d), [inputs]),
        "k": ((*keys, p.d), [inputs]),
        "v": ((*keys, p.d_v), [inputs]),
        "o": ((batch, p.h, s_q, p.d_v), [output]),
        "lse": ((batch, p.h, s_q), [float32]),
        "bias": ((batch, p.h, s_q, p.max_s_k), [float32] if p.fp8 else [inputs, float32]),
    }
    for name, (shape, dtypes) in wanted.items():
        if (array := getattr(t, name)) is None:
            continue
        target.check_fp8(name, array.dtype.name)
        if array.shape != shape or array.dtype not in dtypes:
            raise WorkbenchError(
                f"{name} is {array.dtype}{list(array.shape)}, "
                f"but the problem needs {dtypes[0]}{list(shape)}"
            )
    for name, needed in (("bias", "elementwise"), ("slopes", "alibi")):
        if (getattr(t, name) is not None) != (p.bias_kind == needed):
            raise WorkbenchError(f"the tensor {name} does not go with bias={p.bias}")


def _strides(array: Array) -> tuple[int, ...]:
    """In bytes. NumPy's stride is arbitrary along an axis that is never stepped along."""
    shape, strides = (*array.shape, 1)[:4], (*array.strides, 0)[:4]
    packed = (0, 0, shape[3] * array.itemsize, array.itemsize)
    steps = zip(shape, strides, packed, strict=True)
    return tuple(given if length > 1 and array.size else plain for length, given, plain in steps)


def addressable(array: Array, vectorised: bool) -> bool:
    *outer, row, col = strides = _strides(array)
    if not all(0 <= stride <= _LARGEST_STRIDE_BYTES for stride in (row, col)):
        return False
    if not vectorised:
        return all(stride % array.itemsize == 0 for stride in (*strides, address_of(array)))
    aligned = all(stride % PIECE_BYTES == 0 for stride in (*outer, row, address_of(array)))
    return not array.size or (aligned and col == array.itemsize and row >= array.shape[3] * col)


def readable(array: Array, vectorised: bool) -> Array:
    if addressable(array, vectorised):
        return array
    if is_borrowed(array):
        raise Unsupported(
            f"a GPU tensor is never copied, and one at {address_of(array):#x} with byte strides "
            f"{array.strides} does not have rows of aligned 16-byte pieces; make it contiguous"
        )
    # A shared batch or head stays shared.
    unique = unshared(array, 2)
    check_fits(f"the elements of an input of shape {array.shape}", unique.nbytes)
    copy = np.broadcast_to(unique.copy(order="C"), array.shape)
    if not addressable(copy, vectorised):
        raise Unsupported(f"rows of {array.shape[3]} elements are too far apart for the kernel")
    return copy


def tensor_fields(name: str, array: Array | None, group: bool) -> dict[str, Any]:
    strides = (0, 0, 0, 0) if array is None else [s // array.itemsize for s in _strides(array)]
    return {
        name: array,
        f"{name}_batch_stride": np.int64(0 if group else strides[0]),
        f"{name}_head_stride": np.int64(strides[1]),
        f"{name}_row_stride": np.uint32(strides[2]),
        f"{name}_col_stride": np.uint32(strides[3]),
    }


def floats(array: Array | None, shape: tuple[int, ...]) -> Array | None:
    return None if array is None else np.broadcast_to(array, shape).astype(np.float32, order="C")
