"""A problem and its arrays as the fields of CK's traits and arguments, by name."""

from __future__ import annotations

import itertools

import ml_dtypes
import numpy as np

from workbench.backends.device_arrays import is_borrowed
from workbench.fmha.pipelines.binding import (
    addressable,
    can_vectorise,
    check_tensors,
    floats,
    readable,
    tensor_fields,
)
from workbench.fmha.problem import Problem, paging
from workbench.fmha.problem.inputs import Array, Tensors, unshared
from workbench.fmha.problem.limits import check_fits
from workbench.fmha.problem.masks import NO_LIMIT
from workbench.support.errors import Unsupported
from workbench.targets import Target

Scalars = dict[str, int | float | str]
Arrays = dict[str, Array]

# Each pointer, with what the probes call its array.
POINTERS = {
    **{f"{name.lower()}_ptr": name for name in ("Q", "K", "V", "O", "LSE", "bias")},
    **{f"{name.lower()}_ptr": name for name in ("O_acc", "LSE_acc", "block_table")},
    **{
        f"{kind}_{side}_ptr": f"{kind}_{side}"
        for kind in ("seqstart", "seqlen", "cu_seqlen")
        for side in "qk"
    },
    "cache_batch_idx": "cache_batch_idx",
}
# What the arguments of v3 call the same thing.
SYNONYMS = {
    "nhead_k": "nhead_kv",
    "hdim_q": "hdim_qk",
    "scale_s": "softmax_scale",
    "cu_seqlen_k_ptr": "cu_seqlen_kv_ptr",
}
_STRIDED = ("q", "k", "v", "o", "lse", "bias", "o_acc", "lse_acc")
NAMES = (
    *POINTERS,
    *SYNONYMS.values(),
    *(f"{axis}stride_{name}" for name in _STRIDED for axis in ("", "nhead_", "batch_")),
    *("split_stride_o_acc", "split_stride_lse_acc", "batch_stride_block_table"),
    *("data_type", "is_group_mode", "is_v_rowmajor", "has_logits_soft_cap", "has_lse"),
    *("mask_type", "bias_type", "do_fp8_static_quant", "use_pagedkv", "page_block_size"),
    *("batch", "nhead_q", "nhead_k", "seqlen_q", "seqlen_k", "max_seqlen_q", "hdim_q", "hdim_v"),
    *("scale_s", "scale_p", "scale_o", "logits_soft_cap", "num_splits"),
    *("window_size_left", "window_size_right"),
)
_MASK_TYPES = {"n": 0, "t": 1, "g": 1, "b": 2}  # A generic mask is a top-left window.
_BIAS_TYPES = {"none": 0, "elementwise": 1, "alibi": 2}
_LARGEST_STRIDE = 2**31 - 1


def scalars(p: Problem) -> Scalars:
    return {
        "data_type": p.prec,
        "is_group_mode": int(p.group),
        "is_v_rowmajor": int(p.vlayout == "r"),
        "has_logits_soft_cap": int(p.logits_soft_cap > 0),
        "has_lse": int(p.lse),
        "mask_type": _MASK_TYPES[p.mask.kind],
        "bias_type": _BIAS_TYPES[p.bias_kind],
        "do_fp8_static_quant": int(p.qscale == "pt"),
        "use_pagedkv": int(p.page_block_size > 0),
        "page_block_size": p.page_block_size,
        "batch": p.b,
        "nhead_q": p.h,
        "nhead_k": p.h_k,
        "seqlen_q": p.q_starts[-1],
        "seqlen_k": p.k_starts[-1],
        "max_seqlen_q": p.max_s_q,
        "hdim_q": p.d,
        "hdim_v": p.d_v,
        "scale_s": p.scale,
        "scale_p": 1.0,
        "scale_o": 1.0,
        "logits_soft_cap": p.logits_soft_cap,
        "num_splits": max(1, p.num_splits),
        "window_size_left": -1 if p.mask.left >= NO_LIMIT else p.mask.left,
        "window_size_right": -1 if p.mask.right >= NO_LIMIT else p.mask.right,
    }


def lengths(p: Problem) -> Arrays:
    """The tables of sequences that CK's example passes for this problem."""
    tables: dict[str, tuple[int, ...]] = {}
    for side, starts, real, padded, effective in (
        ("q", p.q_starts, p.q_lengths, p.s_qpad, p.q_eff_lens),
        ("k", p.k_starts, p.k_lengths, p.s_kpad, p.kv_eff_lens),
    ):
        is_cached = side == "k" and paging.is_paged(p) and not p.group
        if p.group:
            tables[f"seqstart_{side}_ptr"] = starts
        if padded or is_cached:
            tables[f"seqlen_{side}_ptr"] = real
        elif effective:
            tables[f"cu_seqlen_{side}_ptr"] = (0, *itertools.accumulate(real))
    return {name: np.array(table, np.int32) for name, table in tables.items()}


def pointers(p: Problem) -> list[str]:
    """Those that are not null, which is all that a dispatcher knows of the arrays."""
    given = {
        "lse_ptr": p.lse,
        "bias_ptr": p.bias_kind != "none",
        "block_table_ptr": p.page_block_size,
        "cache_batch_idx": p.cache_batch_idx and not p.page_block_size,
    }
    return ["q_ptr", "k_ptr", "v_ptr", "o_ptr", *lengths(p), *filter(given.get, given)]


def essentials(p: Problem) -> list[str]:
    """The fields without which a checkout's kernel would solve another problem."""
    asked = {
        "scale_s": True,
        "mask_type": p.mask.active,
        "window_size_left": p.mask.active,
        "bias_type": p.bias_kind != "none",
        "logits_soft_cap": p.logits_soft_cap,
        "scale_o": p.qscale == "pt",
        "num_splits": p.num_splits > 1,
    }
    return [*pointers(p), *filter(asked.get, asked)]


def split_workspaces(p: Problem) -> Arrays:
    """[batch, head, split, row, ...], and NaN until written."""
    shape = (1 if p.group else p.b, p.h, max(1, p.num_splits), p.q_starts[-1])
    check_fits("the partial results", 4 * int(np.prod(shape, dtype=object)) * (p.d_v + 1))
    return {
        "O_acc": np.full((*shape, p.d_v), np.nan, np.float32),
        "LSE_acc": np.full(shape, np.nan, np.float32),
    }


def bound(p: Problem, t: Tensors, target: Target, workspaces: Arrays) -> tuple[Scalars, Arrays]:
    """An input whose strides CK cannot follow is copied; all others are used in place."""
    keys = (1 if p.group else p.b, p.h_k, p.k_starts[-1])
    if t.block_table is not None:
        keys = (len(t.k), p.h_k, paging.page_size(p))
        paging.check_table(t.block_table, p.k_lengths, keys[0], keys[2])
    check_tensors(p, t, target, keys)
    vectorised = can_vectorise(p)
    if not (addressable(t.o, vectorised) and _has_rows(t.o)):
        raise Unsupported(f"CK cannot write an output with byte strides {t.o.strides}")
    v = t.v if p.vlayout == "r" else t.v.swapaxes(2, 3)
    views = {name: _in_rows(x, vectorised) for name, x in {"q": t.q, "k": t.k, "v": v}.items()}
    views |= {"o": t.o} | ({} if t.lse is None else {"lse": t.lse})
    if t.lse is not None and not _has_rows(t.lse):
        raise Unsupported(f"CK cannot write an LSE with byte strides {t.lse.strides}")
    if t.bias is not None:
        if not p.fp8 and t.bias.dtype != t.q.dtype:
            raise Unsupported(f"CK takes a bias of {t.q.dtype}, not of {t.bias.dtype}")
        views["bias"] = _in_rows(t.bias, vectorised=False)

    values = scalars(p)
    for name, view in views.items():
        steps = tensor_fields(name, view, group=False)
        values[f"batch_stride_{name}"] = int(steps[f"{name}_batch_stride"])
        values[f"nhead_stride_{name}"] = int(steps[f"{name}_head_stride"])
        values[f"stride_{name}"] = int(steps[f"{name}_row_stride"])
    for name, array in workspaces.items():
        views[name.lower()] = array
        for axis, stride in zip(("batch_", "nhead_", "split_", ""), array.strides, strict=False):
            values[f"{axis}stride_{name.lower()}"] = stride // array.itemsize
    arrays = {f"{name}_ptr": view for name, view in views.items()} | lengths(p)
    if (slopes := floats(t.slopes, (p.b, p.h))) is not None:
        arrays["bias_ptr"], values["stride_bias"] = slopes, p.h
    if t.block_table is not None:
        name = "block_table_ptr" if p.page_block_size else "cache_batch_idx"
        arrays[name] = np.ascontiguousarray(t.block_table, np.int32)
        values["batch_stride_block_table"] = t.block_table.shape[1]
    if p.qscale == "pt":  # P is scaled up to the whole range of fp8, and O back down.
        largest = float(ml_dtypes.finfo(t.q.dtype).max)
        values["scale_s"] = p.scale * t.q_descale * t.k_descale
        values |= {"scale_p": largest, "scale_o": t.v_descale / largest}
    for name, value in values.items():
        if "stride" in name and abs(int(value)) > _LARGEST_STRIDE:
            raise Unsupported(f"{name}={value} does not fit CK's 32-bit strides")
    return values, arrays


def _has_rows(array: Array) -> bool:
    return array.shape[-1] <= 1 or not array.size or array.strides[-1] == array.itemsize


def _in_rows(array: Array, vectorised: bool) -> Array:
    if not _has_rows(array):
        if is_borrowed(array):
            raise Unsupported("a GPU tensor is never copied, and CK needs its rows contiguous")
        unique = unshared(array, 2)
        check_fits(f"the elements of an input of shape {array.shape}", unique.nbytes)
        array = np.broadcast_to(unique.copy(order="C"), array.shape)
    return readable(array, vectorised)
