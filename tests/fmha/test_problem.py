import itertools

import numpy as np
import pytest

from workbench.fmha.problem import Problem
from workbench.fmha.problem.inputs import alibi_slopes, key_rows, make_tensors
from workbench.fmha.problem.masks import Mask
from workbench.support.errors import WorkbenchError


def test_defaults_are_cks():
    p = Problem()
    assert (p.prec, p.b, p.h, p.h_k, p.s, p.s_k, p.d, p.d_v) == (
        "fp16",
        2,
        8,
        8,
        3328,
        3328,
        128,
        128,
    )
    assert not p.features


@pytest.mark.parametrize(
    ("shape", "flop", "traffic"),
    [
        ("-b=1 -s=1024", 17_196_646_400, 35_651_584),
        ("-b=8 -s=16384", 35_186_519_572_480, 4_563_402_752),
    ],
)
def test_work_is_counted_as_in_cks_d256_results(shape, flop, traffic):
    p = Problem.from_flags(f"-prec=bf16 -d=256 -h=32 -h_k=2 -mask=t {shape}")
    assert (p.flop, p.traffic_bytes) == (flop, traffic)


@pytest.mark.parametrize(
    "command",
    [
        "./bin/tile_example_fmha_fwd -b=1 -s=64 -mask=1",
        "$ HIP_VISIBLE_DEVICES=0 tile_example_fmha_fwd -b=1 \\\r\n  -s=64 -mask=t\r\n",
        "\u2013b=1\xa0-S=64 --mask='t:-1,0'",
        ["-b=1", "-s=64,32", "-mask=xt:-1"],
    ],
)
def test_pasted_lines(command):
    assert Problem.from_flags(command) == Problem(b=1, s=64, mask="t")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-h=6 -h_k=4", "must divide"),
        ("-mask=t:5", "not a mask"),
        ("-mask=t:x,0", "not a mask"),
        ("-s=1e3", "whole number"),
        ("-s=-4", "outside"),
        ("-b=1 -s 64", "-name=value"),
        ("b=1", "-name=value"),
        ("-precc=fp16", "did you mean -prec"),
        ("-prec=int4", "not one of"),
        ("-p_drop=1", "below 1"),
        ("-scale_s=nan", "finite"),
        ("-s_qpad=9999", "group mode"),
        ("-mode=1 -s=8 -s_kpad=4", "shorter"),
        ("-mode=1 -s=1,2,3", "b=2"),
        ("-s=8 -kv_eff_lens=9", "exceeds"),
        ("-qscale=pt", "8-bit"),
    ],
)
def test_bad_flags_name_their_cause(flags, cause):
    with pytest.raises(WorkbenchError, match=cause):
        Problem.from_flags(flags)


def test_flags_round_trip_and_followers_follow():
    p = Problem(
        mode=1, b=3, s=(5, 6, 7), s_k=[9, -1], mask="xb:4", bias="alibi:1", seed=0, lse=True
    )
    assert p.k_lengths == (9, 6, 7) and p.seed and p.mask == Mask("b", 2, 1)
    assert Problem.from_flags(p.to_flags()) == p == p.replace()
    assert Problem(s=8, d_v=16).replace(s=32, d=64).changed()["d_v"] == 16
    assert Problem(s=8).replace(s=32).s_k == 32


def test_masks_follow_cks_coordinates():
    """block_masking.hpp works from x and y; Mask works from left and right."""
    sizes = itertools.product((1, 5, 8), (1, 5, 9), "tb", (-1, 0, 2, 9), (-1, 0, 3), (0, 3))
    for s_q, s_k, kind, left, right, sinks in sizes:
        offset = s_k - s_q if kind == "b" else 0
        x = s_k if right < 0 else 1 + right + offset
        y = s_q if left < 0 else 1 + left - offset
        i, j = np.ogrid[:s_q, :s_k]
        window = (i - y < j) & (j < i + x)
        sunk = (j < sinks) & (y < s_q) & (i + x > 1) & (i < s_k)
        mask = Mask.parse(f"{kind}:{left},{right},{sinks}")
        assert (mask.visible(i[:, 0], j[0], s_q, s_k) == window | sunk).all()
        assert mask.area(s_q, s_k) == window.sum() and Mask.parse(mask.flag) == mask


def test_layouts_padding_and_seeds():
    p = Problem(mode=1, b=2, h=2, s=(3, 5), s_kpad=8, d=16, iperm=0, vlayout="c")
    t = make_tensors(p)
    assert t.q.strides[1:] == (32, 64, 2) and t.v.strides[2] == 2 and t.o.flags.c_contiguous
    assert np.isnan(t.k[0, :, 3:8]).all() and not np.isnan(key_rows(p, t.k, 1)).any()
    assert np.array_equal(t.q, make_tensors(p).q) and t.q.min() < -2 and t.q.max() > 2
    assert not np.array_equal(t.q, make_tensors(p.replace(seed=1)).q)
    assert make_tensors(p.replace(init="uf")).q.min() >= 0


def test_alibi_slopes_between_powers_of_two():
    assert list(-np.log2(alibi_slopes(6))) == [2, 4, 6, 8, 1, 3]


def test_absurd_shapes_are_refused_before_allocation():
    with pytest.raises(WorkbenchError, match="GiB"):
        make_tensors(Problem(b=4096, h=4096, s=1 << 20))
