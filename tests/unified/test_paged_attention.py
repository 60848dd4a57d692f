"""`wb.paged_attention` on arrays that the tests lay out, against attention written out here."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
PAGE, D = 16, 128


def batch(dtype, queries=(5, 1, 0), keys=(40, 64, 3), h=6, h_k=1):
    """vLLM's arrays: shuffled pages, NaN in unused slots, and rubbish after each table row."""
    random = np.random.default_rng(1)
    counts = [-(-length // PAGE) for length in keys]
    order = iter(random.permutation(sum(counts) + 1))
    table = np.full((len(keys), max(counts)), 10**9, np.int32)
    k_cache, v_cache = np.full((2, sum(counts) + 1, PAGE, h_k, D), np.nan, dtype)
    for sequence, length in enumerate(keys):
        table[sequence, : counts[sequence]] = [next(order) for _ in range(counts[sequence])]
        for cache in (k_cache, v_cache):
            cache[slots_of(table, sequence, length)] = random.normal(size=(length, h_k, D))
    return {
        "q": random.normal(size=(sum(queries), h, D)).astype(dtype),
        **{"k_cache": k_cache, "v_cache": v_cache, "block_table": table},
        **{"seq_lens": list(keys), "query_start_loc": np.cumsum([0, *queries])},
    }


def slots_of(table, sequence, length):
    return table[sequence, np.arange(length) // PAGE], np.arange(length) % PAGE


def plain_attention(arrays, scale=D**-0.5, left=10**6, right=0, softcap=0, slopes=0, sinks=-np.inf):
    outputs, sums, starts = [], [], arrays["query_start_loc"]
    for sequence, length in enumerate(arrays["seq_lens"]):
        q = arrays["q"][starts[sequence] : starts[sequence + 1]].astype(float)
        slots = slots_of(arrays["block_table"], sequence, length)
        k, v = (arrays[name][slots].astype(float) for name in ("k_cache", "v_cache"))
        k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
        ahead = np.arange(length) - np.arange(length - len(q), length)[:, None, None]
        scores = scale * np.einsum("qhd,khd->qhk", q, k)
        scores = softcap * np.tanh(scores / softcap) if softcap else scores
        scores -= np.reshape(slopes, (-1, 1)) * abs(ahead)
        weights = np.exp(scores) * (-left <= ahead) * (ahead <= right)
        sums.append(weights.sum(axis=2) + np.exp(sinks))
        outputs.append(np.einsum("qhk,khd->qhd", weights, v) / sums[-1][..., None])
    return np.concatenate(outputs), np.log(np.concatenate(sums))


SLOPES, SINKS = np.linspace(0.01, 0.3, 6), np.linspace(1, 5, 6)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {}),
        ({"num_splits": 4, "scale": 0.2}, {"scale": 0.2}),
        ({"scale": 0}, {"scale": 0}),
        ({"causal": False}, {"right": 10**6}),
        ({"window_size": (7, 3)}, {"left": 7}),
        ({"window_size": (7, 3), "causal": False}, {"left": 7, "right": 3}),
        ({"sink_logits": SINKS, "num_splits": 2}, {"sinks": SINKS}),
        ({"alibi_slopes": SLOPES, "softcap": 1.5}, {"slopes": SLOPES, "softcap": 1.5}),
    ],
)
def test_options(given, meant):
    arrays = batch(BF16, h_k=1)
    output, lse = wb.paged_attention(**arrays, **given, return_lse=True)
    wanted, wanted_lse = plain_attention(arrays, **meant)
    np.testing.assert_allclose(output.astype(float), wanted, atol=0.015)
    np.testing.assert_allclose(lse, wanted_lse, atol=1e-4)


def test_fp8_with_descales_as_vllm_spreads_them():
    arrays = batch(FP8, h=12, h_k=2)
    descales = {"q_descale": 0.7, "k_descale": np.full((3, 2), 1.9), "v_descale": [3.0]}
    output = wb.paged_attention(**arrays, **descales)
    wanted = 3 * plain_attention(arrays, scale=0.7 * 1.9 * D**-0.5)[0]
    assert output.dtype == BF16
    assert np.linalg.norm(output.astype(float) - wanted) < 0.03 * np.linalg.norm(wanted)


def test_padding_tokens_and_an_empty_batch_give_zeros():
    arrays = batch(BF16)
    padded = arrays | {"q": np.concatenate([arrays["q"], np.full((2, 6, D), np.nan, BF16)])}
    output = wb.paged_attention(**padded)
    assert output[:6].tobytes() == wb.paged_attention(**arrays).tobytes()
    assert not output[6:].any()
    empty = {"block_table": np.zeros((0, 0), int), "seq_lens": [], "query_start_loc": [0]}
    assert not wb.paged_attention(**arrays | empty).any()


def test_a_pool_beyond_4_gib():
    """Untouched zeros take no memory. An offset that wrapped at 32 bits would find them."""
    arrays = batch(BF16)
    small, skipped = len(arrays["k_cache"]), 2**32 // arrays["k_cache"][0].nbytes + 100
    pool = np.zeros((skipped + 2 * small, PAGE, 1, D), np.uint16).view(BF16)
    pool[skipped:] = np.concatenate([arrays["k_cache"], arrays["v_cache"]])
    large = {"k_cache": pool[:-small], "v_cache": pool[small:]}
    output = wb.paged_attention(**arrays | large | {"block_table": arrays["block_table"] + skipped})
    assert output.tobytes() == wb.paged_attention(**arrays).tobytes()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seq_lens": [40, 65, 3]}, "take 5 pages of 16, but block_table has 4 columns"),
        ({"seq_lens": [49, 64, 3]}, r"block_table\[0, 3\] is 1000000000"),
        ({"seq_lens": [40, -1, 3]}, "seq_lens must be a list of integers"),
        ({"query_start_loc": [0, 5, 6]}, "3 sequences need 4"),
        ({"query_start_loc": [0, 5, 4, 6]}, "must rise from 0"),
        ({"query_start_loc": [0, 5, 6, 7]}, "at most the 6 tokens"),
        ({"block_table": np.zeros((3, 4))}, "must hold integers"),
        ({"q": np.zeros((6, D), BF16)}, r"must be \[tokens, h, d\]"),
        ({"q": np.zeros((6, 6, 64), BF16)}, "same head size"),
        ({"q": np.zeros((6, 6, D), np.float16)}, "float16"),
        ({"k_descale": [1.0, 2.0]}, "one descale"),
        ({"window_size": 5}, r"\(left, right\)"),
        ({"relayot": "lds"}, "unknown knob"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.paged_attention(**batch(BF16) | change)
