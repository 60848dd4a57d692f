"""Attention on the user's own arrays."""

from collections.abc import Mapping
from typing import Any, cast

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from workbench.backends.device_arrays import borrow, is_borrowed, is_on_gpu
from workbench.backends.options import LaunchOptions
from workbench.backends.selection import default_target, is_emulated
from workbench.backends.tensors import as_numpy, as_tensor, is_host_tensor
from workbench.fmha.dispatcher import dispatch, usual_target
from workbench.fmha.pipelines.own import OwnPipeline
from workbench.fmha.problem import Problem, flags
from workbench.fmha.problem.inputs import Array, Tensors, element_types, unshared, unwritten_outputs
from workbench.fmha.problem.limits import check_fits, check_outputs, check_work
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import DEFAULT_TARGET, find_target

_VANISHING_SCALE = 1e-36
_MOST_AXES = 4
_PRECISIONS = {
    np.dtype(np.float16): "fp16",
    np.dtype(ml_dtypes.bfloat16): "bf16",
    np.dtype(ml_dtypes.float8_e4m3fn): "fp8bf16",
    np.dtype(ml_dtypes.float8_e4m3fnuz): "fp8bf16",
}


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: str | int | None = None,
    scale: float | None = None,
    bias: ArrayLike | None = None,
    return_lse: bool = False,
    *,
    alibi_slopes: ArrayLike | None = None,
    sink_logits: ArrayLike | None = None,
    target: str | None = None,
    pipeline: str | OwnPipeline | None = None,
    backend: str = "auto",
) -> Array | tuple[Array, Array]:
    """softmax(scale * q @ k.T + bias) @ v on [batch, head, row, column] arrays, by a real kernel.

    `bias` broadcasts to [b, h, s, s_k], `alibi_slopes` to [b, h] and `sink_logits` to [h].
    Nothing is probed or validated. With `return_lse`, also gives the float32 log-sum-exp.
    Tensors on a GPU are used in place, and the results are of their kind.
    """
    refuse_masked(locals())
    options = LaunchOptions(backend, check=False, timing=False)
    on_gpu = _all_on_gpu(q, k, v)
    given_q = q
    q, k, v = _operand("q", q), _operand("k", k), _operand("v", v)
    target = _target_of(q, target)
    prec = precision_of(q, k, v, target or default_target())
    _check_shapes(q, k, v)
    (b, h, s, d), (_, h_k, s_k, d_v) = q.shape, v.shape
    if bias is not None and alibi_slopes is not None:
        raise Unsupported("bias together with alibi_slopes; add the ALiBi term to the bias")
    is_flat = scale is not None and flags.real("scale", scale) == 0
    if is_flat:  # To CK's flag, 0 means the default.
        scale = _VANISHING_SCALE if on_gpu else 1.0
    problem = Problem(
        **{"prec": prec, "b": b, "h": h, "h_k": h_k, "s": s, "s_k": s_k, "d": d, "d_v": d_v},
        mask=mask,
        scale_s=scale or 0,
        bias="e:2" if bias is not None else "n" if alibi_slopes is None else "a:1",
        lse=bool(return_lse),
        init_sink=sink_logits is not None,
    )
    target = target or usual_target(problem, pipeline)
    variant = dispatch(problem, target, pipeline, {})
    if on_gpu:
        o, lse = _gpu_outputs(problem, q)
    else:
        check_size(problem, target, options)
        q = zeros_like("q", q) if is_flat else q
        o, lse = unwritten_outputs(problem, element_types(prec, target).output)
    tensors = Tensors(
        *(q, k, v, o, lse),
        bias=spread("bias", bias, (b, h, s, s_k), q.dtype if q.itemsize == 2 else None),
        slopes=spread("alibi_slopes", alibi_slopes, (b, h)),
        sink_logits=spread("sink_logits", sink_logits, (h,)),
    )
    variant.plan(problem, tensors).run(options)
    return as_given(o, given_q) if lse is None else (as_given(o, given_q), as_given(lse, given_q))


def refuse_masked(arguments: Mapping[str, object]) -> None:
    """NumPy's conversions drop a mask in silence, also that of an array inside a list."""

    def is_masked(value: object, depth: int) -> bool:
        if isinstance(value, list | tuple):
            return depth > 0 and any(is_masked(entry, depth - 1) for entry in value)
        return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))

    for name, value in arguments.items():
        if is_masked(value, _MOST_AXES):
            raise WorkbenchError(
                f"{name} has np.ma's mask, which a kernel cannot see; give {name}.filled(...). "
                "To hide keys, use a mask, lengths or a bias of -inf"
            )


def check_size(problem: Problem, target: str, options: LaunchOptions) -> None:
    check_outputs(problem)
    if is_emulated(target, options):
        check_work(problem, "give fewer heads or rows at a time, or use a GPU")


def zeros_like(name: str, array: Array) -> Array:
    check_fits(f"the elements of {name}", array.nbytes)
    return np.zeros_like(array)


def _all_on_gpu(q: object, k: object, v: object) -> bool:
    places = {is_on_gpu(q), is_on_gpu(k), is_on_gpu(v)}
    if len(places) > 1:
        raise WorkbenchError("q, k and v must be all on the GPU or all on the host")
    return places.pop()


def _target_of(q: Any, named: str | None) -> str | None:
    """The target that is named, or that q's place or its kind of fp8 leaves no choice about."""
    if is_borrowed(q) and q.backend == "cuda" and find_target(named or DEFAULT_TARGET).is_emulated:
        raise Unsupported('q is on an NVIDIA GPU, which cannot run AMD code; pass target="sm_90"')
    if named is not None:
        return find_target(named).name
    if is_borrowed(q):
        return default_target(q.device)
    if q.dtype == ml_dtypes.float8_e4m3fn and find_target(default_target()).fp8 == "FNUZ":
        return DEFAULT_TARGET
    return None


def _gpu_outputs(p: Problem, q: Any) -> tuple[Array, Array | None]:
    if q.itemsize == 1 and q.backend == "cuda":
        raise Unsupported("fp8 tensors on the GPU; pass them as NumPy arrays")
    rows = (p.b, p.h, p.max_s_q)
    o = q.new_empty((*rows, p.d_v), "bfloat16" if q.itemsize == 1 else None)
    return o, q.new_empty(rows, "float32") if p.lse else None


def as_given(array: Any, q: Any) -> Any:
    """A result is of q's kind where q is on a GPU, even an emulated one."""
    if is_host_tensor(q) and q.is_cuda:
        return as_tensor(array, like=q)
    return array.owner if is_borrowed(array) else array


def as_array(name: str, value: ArrayLike) -> Array:
    if is_on_gpu(value):
        raise Unsupported(f"{name} is on a GPU, and this takes only arrays on the host")
    if is_host_tensor(value):
        return as_numpy(name, value)
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise WorkbenchError(f"{name} is not an array that NumPy can read: {error}") from None


def _wherever(name: str, value: ArrayLike) -> Array:
    """Binding reads only what NumPy's arrays and borrowed ones both have."""
    return cast(Array, borrow(name, value)) if is_on_gpu(value) else as_array(name, value)


def _operand(name: str, value: ArrayLike) -> Array:
    array = _wherever(name, value)
    if array.ndim != 4:
        raise WorkbenchError(f"{name} has shape {array.shape}; it must be [b, h, s, d]")
    return array


def precision_of(q: Array, k: Array, v: Array, target: str) -> str:
    if not q.dtype == k.dtype == v.dtype:
        raise WorkbenchError(f"q, k and v must share a type, not {q.dtype}, {k.dtype}, {v.dtype}")
    if q.dtype not in _PRECISIONS:
        raise Unsupported(f"no kernel takes {q.dtype}; convert to float16 or ml_dtypes.bfloat16")
    find_target(target).check_fp8("q", q.dtype.name)
    return _PRECISIONS[q.dtype]


def _check_shapes(q: Array, k: Array, v: Array) -> None:
    rules = {
        "the same batch size": q.shape[0] == k.shape[0] == v.shape[0],
        "the same head size in q and k": q.shape[3] == k.shape[3],
        "the same heads and keys in k and v": k.shape[1:3] == v.shape[1:3],
    }
    for rule, holds in rules.items():
        if not holds:
            raise WorkbenchError(f"q {q.shape}, k {k.shape} and v {v.shape} need {rule}")


def spread(
    name: str, value: ArrayLike | None, shape: tuple[int, ...], keep: np.dtype[Any] | None = None
) -> Array | None:
    """Broadcast to `shape` with a dense last axis: as float32, unless it has the type `keep`."""
    if value is None:
        return None
    array = _wherever(name, value)
    if array.dtype.kind not in "fiu" and array.dtype not in _PRECISIONS:
        raise WorkbenchError(f"{name} must hold real numbers to add, not {array.dtype}")
    borrowed: Any = array if is_borrowed(array) else None
    if borrowed and len(shape) < 4:  # A number for each head is too little to call a copy.
        array, borrowed = borrowed.to_host(), None
    try:
        if borrowed:
            return cast(Array, borrowed.broadcast_to(shape))
        whole = np.broadcast_to(array, shape)
    except ValueError:
        raise WorkbenchError(
            f"{name} of shape {array.shape} does not broadcast to {shape}"
        ) from None
    distinct = unshared(whole, -1)
    dtype = keep if keep is not None and array.dtype == keep else np.float32
    check_fits(f"the elements of {name}", distinct.size * np.dtype(dtype).itemsize)
    with np.errstate(over="ignore"):
        return np.broadcast_to(np.ascontiguousarray(distinct, dtype), shape)
