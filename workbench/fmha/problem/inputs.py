"""The arrays of a problem, laid out in memory as its flags say."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.fmha.problem import Problem, paging
from workbench.fmha.problem.definition import AXIS_ORDERS
from workbench.fmha.problem.limits import check_memory
from workbench.support.errors import Unsupported
from workbench.targets import find_target

Array = NDArray[Any]

_LEVELS = 1 << 16
_CHUNK = 1 << 18
# Q and K uniform in +-2.5 give scaled scores a deviation of 2.1: each row has a few keys that
# matter, so an error in K moves the output. CK's U[0, 1) gives 0.3 and a nearly flat softmax.
_SIGNED_RANGE = 2.5


@dataclass(frozen=True)
class Tensors:
    """Views indexed [batch, head, row, column] whatever the layout, with its real strides.

    Group mode has one batch entry, with the sequences end to end at `problem.q_starts` and
    `problem.k_starts`. Padding rows hold NaN, and so do `o` and `lse` until a kernel writes them.
    With a `block_table`, `k` and `v` are pools [page, head, slot, column] with NaN in unused slots.
    """

    q: Array
    k: Array
    v: Array
    o: Array
    lse: Array | None = None  # float32 [batch, h, row]
    bias: Array | None = None  # [batch, h, row, key within the sequence]; stride 0 where shared
    slopes: Array | None = None  # float32 [b, h]; stride 0 where shared
    sink_logits: Array | None = None  # float32 [h], in the units of scaled scores
    q_descale: float = 1.0
    k_descale: float = 1.0
    v_descale: float = 1.0
    block_table: Array | None = None  # int32 [b, page within the sequence]
    workspaces: Mapping[str, Array] = field(default_factory=dict)  # An OwnPipeline's, in `bind`.

    @property
    def inputs(self) -> dict[str, Array]:
        """Those that the problem has, by the names that messages give them."""
        named = {"Q": self.q, "K": self.k, "V": self.v, "bias": self.bias, "slopes": self.slopes}
        named |= {"sink_logits": self.sink_logits, "block_table": self.block_table}
        return {name: array for name, array in named.items() if array is not None}

    @property
    def outputs(self) -> dict[str, Array]:
        return {"O": self.o} if self.lse is None else {"O": self.o, "LSE": self.lse}

    def with_fresh_outputs(self) -> Tensors:
        """The same inputs, for another run."""
        lse = None if self.lse is None else np.full_like(self.lse, np.nan)
        return replace(self, o=np.full_like(self.o, np.nan), lse=lse)


def bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def unshared(array: Array, axes: int | None = None) -> Array:
    """One entry of each broadcast axis, among the first `axes`."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:axes])]


def query_rows(problem: Problem, array: Array, sequence: int) -> Array:
    """One sequence of q, o, lse or bias, without padding: [head, row, ...]."""
    start = problem.q_starts[sequence]
    return array[0 if problem.group else sequence, :, start : start + problem.q_lengths[sequence]]


def key_rows(problem: Problem, array: Array, sequence: int) -> Array:
    """One sequence of k or v, without padding: [head, key, column]."""
    start = problem.k_starts[sequence]
    return array[0 if problem.group else sequence, :, start : start + problem.k_lengths[sequence]]


class ElementTypes(NamedTuple):
    inputs: np.dtype[Any]
    output: np.dtype[Any]


def element_types(prec: str, target: str = "gfx950") -> ElementTypes:
    fnuz = find_target(target).fp8 == "FNUZ"
    fp8 = ml_dtypes.float8_e4m3fnuz if fnuz else ml_dtypes.float8_e4m3fn
    types: dict[str, tuple[DTypeLike, DTypeLike]] = {
        "fp16": (np.float16, np.float16),
        "bf16": (ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        "fp32": (np.float32, np.float32),
        "fp8": (fp8, fp8),
        "fp8bf16": (fp8, ml_dtypes.bfloat16),
        "fp8fp32": (fp8, np.float32),
    }
    if prec not in types:
        raise Unsupported(f"prec={prec} is not supported")
    return ElementTypes(*(np.dtype(one) for one in types[prec]))


def alibi_slopes(heads: int) -> NDArray[np.float32]:
    """The slopes of Press et al., "Train Short, Test Long" (2021)."""
    power = 1 << (heads.bit_length() - 1)
    steps = np.concatenate([np.arange(1, power + 1), np.arange(heads - power) + 0.5])
    return np.asarray(2.0 ** (-8 * steps / power), np.float32)


def make_tensors(problem: Problem, target: str = "gfx950") -> Tensors:
    """Seeded inputs and unwritten outputs. The target only chooses the flavour of fp8."""
    p = problem
    dtype, out_dtype = element_types(p.prec, target)
    check_memory(p)
    batch, s_q, s_k = (1 if p.group else p.b), p.q_starts[-1], p.k_starts[-1]
    q_random, k_random, v_random, random = np.random.default_rng(p.seed).spawn(4)
    # Descales that differ, and are no powers of two, show a kernel that swaps or drops one.
    descales = (0.046875, 0.078125, 0.109375) if p.qscale == "pt" else (1.0, 1.0, 1.0)
    order, v_order = AXIS_ORDERS[p.iperm, "r"], AXIS_ORDERS[p.iperm, p.vlayout]

    q = _filled((batch, p.h, s_q, p.d), order, p.init, dtype, descales[0], q_random)
    k = _filled((batch, p.h_k, s_k, p.d), order, p.init, dtype, descales[1], k_random)
    v = _filled((batch, p.h_k, s_k, p.d_v), v_order, p.init, dtype, descales[2], v_random)
    _poison_padding(p, q, p.q_starts, p.q_lengths)
    _poison_padding(p, k, p.k_starts, p.k_lengths)
    _poison_padding(p, v, p.k_starts, p.k_lengths)

    bias = slopes = sink_logits = None
    if p.bias_kind == "elementwise":
        bias_dtype = np.dtype(np.float32) if p.fp8 else dtype
        bias = _filled(p.bias_shape, (0, 1, 2, 3), p.init, bias_dtype, 1.0, random)
        bias = _shared(bias, (batch, p.h, s_q, p.max_s_k))
    elif p.bias_kind == "alibi":
        slopes = alibi_slopes(p.h)[None]
        if p.bias == "a:1":
            slopes = slopes * random.uniform(0.5, 1.5, (p.b, 1)).astype(np.float32)
        slopes = _shared(slopes, (p.b, p.h))
    if p.init_sink:
        sink_logits = _sink_logits(p, random)
    o, lse = unwritten_outputs(p, out_dtype)
    table = None
    if paging.is_paged(p):
        table = paging.shuffled_table(p, random)
        k, v = (paging.scatter(p, table, [key_rows(p, x, i) for i in range(p.b)]) for x in (k, v))
    return Tensors(q, k, v, o, lse, bias, slopes, sink_logits, *descales, table)


def unwritten_outputs(problem: Problem, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    shape = (1 if problem.group else problem.b, problem.h, problem.q_starts[-1], problem.d_v)
    order = AXIS_ORDERS[problem.operm, "r"]
    o = np.empty([shape[axis] for axis in order], dtype)
    bits(o).fill(bits(np.array(np.nan, dtype)))
    return o.transpose(order), np.full(shape[:3], np.nan, np.float32) if problem.lse else None


def _shared(array: Array, shape: tuple[int, ...]) -> Array:
    """Writable, or a GPU's backend would not copy back what a kernel wrongly stores there."""
    view = np.broadcast_to(array, shape)
    view.flags.writeable = True
    return view


def _sink_logits(problem: Problem, random: np.random.Generator) -> NDArray[np.float32]:
    if problem.init != "signed":
        return random.integers(30, 61, problem.h).astype(np.float32)
    # CK's 30..60 drowns every key. These weigh about as much as all of a row's keys together.
    return (math.log1p(problem.max_s_k) + random.uniform(0, 2, problem.h)).astype(np.float32)


@cache
def _levels(init: str, dtype: np.dtype[Any], descale: float) -> Array:
    """Equally likely values of a distribution: drawing from them is several times as fast."""
    uniform = (np.arange(_LEVELS) + 0.5) / _LEVELS
    normal = np.random.default_rng(0).standard_normal(_LEVELS)
    largest = float(ml_dtypes.finfo(dtype).max)
    values = {
        "signed": (2 * uniform - 1) * _SIGNED_RANGE,
        "uf": uniform,
        "ui": np.floor(7 * uniform) - 3,
        "ni": np.round(normal * 3**0.5),
        "nf": normal * 3**0.5,
        "tf": np.cos(np.arange(_LEVELS)) - np.sin(np.arange(_LEVELS)),
        "3": (2 * uniform - 1) * largest * descale,
    }[init]
    return np.asarray(np.clip(values / descale, -largest, largest), np.float32).astype(dtype)


def _filled(
    shape: tuple[int, ...],
    order: tuple[int, ...],
    init: str,
    dtype: np.dtype[Any],
    descale: float,
    random: np.random.Generator,
) -> Array:
    """An array of `shape` whose axes lie in memory in `order`, the slowest first."""
    physical = np.empty([shape[axis] for axis in order], dtype)
    levels, flat = bits(_levels(init, dtype, descale)), bits(physical.reshape(-1))
    for start in range(0, flat.size, _CHUNK):
        part = flat[start : start + _CHUNK]
        if init == "tf":
            picks = np.arange(start, start + part.size).astype(np.uint16)
        else:
            picks = random.bit_generator.random_raw(-(-part.size // 4)).view(np.uint16)
        levels.take(picks[: part.size], out=part, mode="wrap")
    return physical.transpose(np.argsort(order))


def _poison_padding(
    problem: Problem, array: Array, starts: tuple[int, ...], lengths: tuple[int, ...]
) -> None:
    for sequence, length in enumerate(lengths):
        if problem.group:
            array[0, :, starts[sequence] + length : starts[sequence + 1]] = np.nan
        else:
            array[sequence, :, length:] = np.nan
