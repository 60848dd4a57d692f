"""Each kind of command that CK's scripts and pull requests give its example, at a small size."""

import json

import pytest

from workbench.cli import main

# CK's scripts spell out the defaults of the cache and of reporting.
SPELLED_OUT = "-num_splits=1 -page_block_size=0 -cache_batch_idx=0 -vlayout=r -p_drop=0.0 -warmup=0"
SERVED = {
    "window_with_sink_keys": "-mode=1 -b=1 -d=16 -d_v=32 -s=8 -s_k=6 -iperm=0 -mask=b:2,0,2",
    "sink_logits": "-b=1 -s=140 -init_sink=1 -mask=1",
    "rows_with_no_key": "-b=1 -h_k=1 -s=255 -s_k=65 -mask=2",
    "odd_head_size": "-b=1 -h=10 -h_k=2 -d=160 -s=40 -s_k=130",
    "dropout": "-d=64 -d_v=24 -s=3 -s_k=99 -p_drop=0.2 -mask=2",
    "drawn_key_lengths": "-mode=1 -b=3 -h_k=1 -s=70 -s_k=150 -operm=0 -mask=t:128,30",
    "padded_lengths": "-mode=1 -s=130,64 -s_k=130,64 -s_qpad=192,80 -s_kpad=192,80",
    "effective_lengths": "-s=130 -q_eff_lens=100,3 -kv_eff_lens=65,130 -lse=1",
    "soft_cap": "-b=1 -d=64 -s=130 -logits_soft_cap=30",
    "split_kv": "-s=1 -s_k=700 -num_splits=3 -lse=1",
    "paged_kv": "-s=1 -s_k=300 -page_block_size=128 -num_splits=0",
    "fp8_with_the_old_flag": "-prec=fp8bf16 -init=0 -s=128 -squant=1",
}
REFUSED = {
    "-d=512 -bias=e -mode=1": "d=512",
    "-prec=fp32": "prec=fp32",
    "-s_knew=64 -rotary_dim=32 -rotary_interleaved=1 -page_block_size=128": "append_kv or rotary",
}


def run(flags):
    pasted = f"./build/bin/tile_example_fmha_fwd -prec=bf16 -h=2 {SPELLED_OUT} {flags} -kname=1"
    return main(["run", *pasted.split()])


@pytest.mark.parametrize("flags", SERVED.values(), ids=SERVED)
def test_it_runs_and_is_valid(flags, capsys, tmp_path):
    assert run(f"{flags} -json=1 -jsonfile={tmp_path}/result.json") == 0
    line = capsys.readouterr().out
    assert line.endswith("(modelled for MI355X), valid:y\n")
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["status"] == "valid" and result["kernel"] in line


@pytest.mark.parametrize(("flags", "name"), REFUSED.items())
def test_it_is_refused_by_name(flags, name, capsys):
    assert run(flags) == 2
    printed = capsys.readouterr()
    assert printed.out.endswith("not supported yet\n") and name in printed.err
