"""The reference against a textbook formula, and the validator against right and wrong outputs."""

import math
from dataclasses import replace

import numpy as np
import pytest

from workbench.fmha.problem import Problem, dropout
from workbench.fmha.problem.inputs import key_rows, make_tensors, query_rows
from workbench.fmha.reference.forward import all_rows, reference_blocks, reference_outputs
from workbench.fmha.reference.validation import validate
from workbench.support.errors import NotCollected


def textbook_row(p, t, sequence, head, i):
    s_q, s_k = p.q_lengths[sequence], p.k_lengths[sequence]
    q = query_rows(p, t.q, sequence)[head, i].astype(float) * t.q_descale
    k = key_rows(p, t.k, sequence)[head * p.h_k // p.h].astype(float) * t.k_descale
    v = key_rows(p, t.v, sequence)[head * p.h_k // p.h].astype(float) * t.v_descale
    total = 0 if t.sink_logits is None else math.exp(t.sink_logits[head])
    out = np.zeros(p.d_v)
    for j in np.flatnonzero(p.mask.visible(np.array([i]), np.arange(s_k), s_q, s_k)[0]):
        score = p.scale * (q @ k[j])
        if p.logits_soft_cap:
            score = p.logits_soft_cap * math.tanh(score / p.logits_soft_cap)
        if t.bias is not None:
            score += float(query_rows(p, t.bias, sequence)[head, i, j])
        if t.slopes is not None:
            offset = 0 if p.mask.kind in "tg" else s_k - s_q
            score -= float(t.slopes[sequence, head]) * abs(i + offset - j)
        total += math.exp(score)
        if dropout.kept(p, sequence, head, np.array([i]), np.array([j]))[0, 0]:
            out += math.exp(score) * v[j] / (1 - p.p_drop)
    return (out / total, math.log(total)) if total else (out, -math.inf)


@pytest.mark.parametrize(
    "flags",
    [
        "-s=7 -s_k=9 -bias=a:1",
        "-s=9 -s_k=5 -mask=b -bias=e:2 -iperm=0 -vlayout=c",
        "-mode=1 -s=5,8 -s_k=9,0 -s_qpad=8,8 -s_kpad=12,3 -bias=e:1 -init_sink=1",
        "-s=12 -mask=t:2,1,2 -bias=a -logits_soft_cap=2 -scale_s=0.7",
        "-s=8 -q_eff_lens=3,8 -kv_eff_lens=8,2 -p_drop=0.3 -mask=g:3,2",
        "-s=6 -prec=fp8bf16 -qscale=pt",
    ],
)
def test_reference_is_the_textbook_formula(flags):
    p = Problem.from_flags(f"-b=2 -h=4 -h_k=2 -d=8 -d_v=5 {flags}")
    t = make_tensors(p)
    o, lse = reference_outputs(p, t)
    for sequence, length in enumerate(p.q_lengths):
        for head, i in np.ndindex(p.h, length):
            wanted_o, wanted_lse = textbook_row(p, t, sequence, head, i)
            assert query_rows(p, o, sequence)[head, i] == pytest.approx(wanted_o, abs=1e-12)
            assert query_rows(p, lse, sequence)[head, i] == pytest.approx(wanted_lse)


def rounded_attention(p, t, skip=slice(0)):
    """What a right kernel computes: float32 scores, with P rounded before the second product."""
    q, k, v = (x.astype(np.float32) for x in (t.q, t.k, t.v))
    scores = q @ k.swapaxes(2, 3) * np.float32(p.scale * t.q_descale * t.k_descale)
    s_q, s_k = scores.shape[2:]
    scores[..., ~p.mask.visible(np.arange(s_q), np.arange(s_k), s_q, s_k)] = -np.inf
    scores[..., skip] = -np.inf
    sink = -np.inf if t.sink_logits is None else t.sink_logits[:, None, None]
    peak = np.maximum(scores.max(axis=3, keepdims=True), sink)
    weights = np.exp(scores - peak)
    total = weights.sum(axis=3, keepdims=True) + np.exp(sink - peak)
    o = weights.astype(t.v.dtype).astype(np.float32) @ v * t.v_descale / total
    return o.astype(t.o.dtype)


CASES = [
    "-prec=bf16 -s=256 -mask=t",
    "-prec=fp16 -s=64 -s_k=1024",
    "-prec=bf16 -s=64 -s_k=512 -init_sink=1",
    "-prec=fp16 -s=64 -s_k=512 -init_sink=1",
    "-prec=bf16 -s=32 -s_k=512 -init_sink=1 -init=nf",
    "-prec=bf16 -s=16 -s_k=16384 -scale_s=0.005",
    "-prec=fp8bf16 -qscale=pt -s=64 -s_k=1024",
]


@pytest.fixture(params=CASES, scope="module")
def case(request):
    problem = Problem.from_flags(f"-b=1 -h=1 -d=64 {request.param}")
    return problem, make_tensors(problem)


def test_rounding_passes(case):
    p, t = case
    verdict = validate(p, replace(t, o=rounded_attention(p, t)))
    assert verdict.valid and not verdict.zeros_would_pass and not verdict.sampled
    assert 0.05 < verdict.error_ratio < 1


@pytest.mark.parametrize("fault", ["zeros", "signs", "dropped tile", "shuffled K", "unwritten"])
def test_faults_fail(case, fault):
    p, t = case
    shuffled = t.k[..., np.random.default_rng(0).permutation(p.d)]
    o = {
        "zeros": lambda: np.zeros_like(t.o),
        "signs": lambda: -rounded_attention(p, t),
        "dropped tile": lambda: rounded_attention(p, t, skip=slice(64, 128)),
        "shuffled K": lambda: rounded_attention(p, replace(t, k=shuffled)),
        "unwritten": lambda: t.o,
    }[fault]()
    verdict = validate(p, replace(t, o=o))
    assert not verdict.valid and verdict.wrong_share > 0.1
    assert "outputs wrong" in str(verdict)


def test_no_tolerance_is_wide_enough_for_nan():
    p = Problem.from_flags("-prec=bf16 -b=1 -h=1 -s=32 -init=3")
    verdict = validate(p, make_tensors(p))
    assert verdict.wrong == verdict.checked


def test_inputs_that_cannot_tell_are_called_out():
    p = Problem.from_flags("-prec=fp16 -b=1 -h=1 -s=32 -init=uf -init_sink=1")
    t = make_tensors(p)
    assert "zeros would pass" in str(validate(p, replace(t, o=np.zeros_like(t.o))))


@pytest.fixture
def solved():
    p = Problem.from_flags("-mode=1 -b=2 -h=2 -s=9,4 -s_k=5,4 -s_qpad=12,4 -d=16 -mask=b -lse=1")
    t = make_tensors(p)
    t.o[...], t.lse[...] = reference_outputs(p, t)
    assert validate(p, t).valid
    return p, t


def test_one_wrong_element_is_located(solved):
    p, t = solved
    t.o[0, 1, 14, 3] += 0.25
    verdict = validate(p, t)
    assert verdict.wrong == 1 and verdict.first_mismatch[:4] == (1, 1, 2, 3)
    assert (verdict.error_map() > 1).stack().idxmax() == (2, 3)
    sampled = validate(p, t, [(0, 1, range(9))])
    assert sampled.valid and sampled.sampled
    with pytest.raises(NotCollected):
        sampled.error_map(head=0)


def test_lse_and_padding_are_checked(solved):
    p, t = solved
    assert t.lse[0, 0, 0] == -np.inf
    t.lse[0, 0, 0], t.o[0, 0, 10, 0] = 0, 0
    verdict = validate(p, t)
    assert (verdict.valid, verdict.lse_wrong, verdict.stray_writes) == (False, 1, 1)


def test_dropout_keeps_the_stated_share_independently():
    p, index = Problem(p_drop=0.2), np.arange(256)
    kept = dropout.kept(p, 0, 0, index, index)
    assert kept.mean() == pytest.approx(0.8, abs=0.01)
    others = [dropout.kept(q, 0, 0, index, index) for q in (p.replace(drop_offset=1),)]
    for other in (*others, dropout.kept(p, 0, 1, index, index), np.roll(kept, 1, 0), kept.T):
        assert (kept == other).mean() == pytest.approx(0.68, abs=0.01)


def test_the_tolerance_shrinks_with_the_output_however_heavy_the_sink():
    p = Problem.from_flags("-prec=bf16 -b=1 -h=1 -s=8 -s_k=70 -d=16 -init_sink=1")

    def relative_tolerance(sink):
        t = replace(make_tensors(p), sink_logits=np.float32([sink]))
        (block,) = reference_blocks(p, t, all_rows(p))
        return block.o_tolerance / np.abs(block.o)

    np.testing.assert_allclose(relative_tolerance(60), relative_tolerance(20), rtol=0.05)
