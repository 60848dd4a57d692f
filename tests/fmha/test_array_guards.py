"""wb.attention and wb.paged_attention refuse what they would misread or never finish."""

import numpy as np
import pytest

import workbench as wb
from workbench.fmha.problem import limits

ONES = np.ones((1, 1, 16, 64), np.float16)
SCORES = {"scale": 0.5, "alibi_slopes": [0.5], "sink_logits": [0.5]}
DENSE = {**dict.fromkeys("qkv", ONES), **SCORES, "bias": np.zeros((16, 16)), "mask": 1}
PAGED = {
    "q": ONES[0].swapaxes(0, 1),
    **dict.fromkeys(["k_cache", "v_cache"], ONES.swapaxes(1, 2)),
    **{"block_table": [[0]], "seq_lens": [16], "query_start_loc": [0, 16], "window_size": [4, 0]},
    **dict.fromkeys(["softcap", "q_descale", "k_descale", "v_descale", "num_splits"], 1),
    **SCORES,
}


def spread(*shape, dtype=np.float16):
    return np.broadcast_to(np.ones((), dtype), shape)


@pytest.mark.parametrize(("call", "given"), [(wb.attention, DENSE), (wb.paged_attention, PAGED)])
def test_a_masked_array_is_not_read_without_its_mask(call, given):
    for name, value in given.items():
        masked = np.ma.masked_array(value, mask=True)
        for form in (masked, list(masked) if masked.ndim else np.ma.masked):
            with pytest.raises(wb.WorkbenchError, match=f"^{name} has np.ma's mask"):
                call(**given | {name: form})


def test_a_mask_that_hides_nothing_is_no_obstacle():
    assert (wb.attention(ONES, np.ma.masked_array(ONES, mask=False), ONES) == 1).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (dict.fromkeys("qkv", spread(1024, 1024, 1 << 20, 64)) | {"scale": 0}, "GiB"),
        (dict.fromkeys("kv", spread(1, 1, 1 << 28, 256)) | {"q": spread(1, 1, 1, 256)}, "GiB"),
        (
            dict.fromkeys("kv", spread(1, 1, 1 << 28, 256)) | {"q": spread(1, 1, 1 << 20, 256)},
            "days",
        ),
    ],
)
def test_attention_refuses_a_huge_problem(changes, cause, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(limits, "_available_bytes", lambda: 16 << 30)
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.attention(**changes, backend="emulator")


@pytest.mark.parametrize(
    "changes",
    [
        {"q": spread(1 << 40, 1, 64)},
        {"q": spread(1 << 28, 4096, 64), "query_start_loc": [0, 1 << 28], "alibi_slopes": None},
        {"block_table": spread(1, 1 << 40, dtype=int)},
        {"seq_lens": spread(1 << 40, dtype=int)},
        {"k_descale": spread(1 << 40)},
    ],
)
def test_paged_attention_refuses_a_huge_problem(changes):
    with pytest.raises(wb.WorkbenchError, match=r"GiB|too many"):
        wb.paged_attention(**PAGED | changes)
