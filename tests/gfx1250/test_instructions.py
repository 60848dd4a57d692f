"""What gfx1250 has and gfx9 lacks, one mechanism at a time."""

import numpy as np
import pytest
from assembly import FILE, evaluate, launch

import workbench as wb
from workbench.toolchain.disassembler import find_disassembler

LANES = np.arange(32, dtype=np.uint32)
ADDRESS = "v_lshlrev_b32 v1, 2, v0"


def results(body, *inputs, outputs=1, **options):
    return evaluate(body, inputs, outputs, "gfx1250", **options)


def findings(body, waves=1):
    return list(launch(body, "gfx1250", waves, lds=1024).findings["kind"])


def test_both_halves_of_a_dual_issue_read_before_either_writes():
    body = "v_mov_b32 v40, v1; v_mov_b32 v41, v2;"
    body += "v_dual_mov_b32 v40, v41 :: v_dual_mov_b32 v41, v40"
    assert results(body, LANES, LANES + 100, outputs=2).tolist() == [[*LANES + 100], [*LANES]]


def test_each_operand_has_its_own_high_register_bits():
    # v1 of the four banks holds 2, 3, 5 and 7. The immediate is dst, src2, src1, src0.
    body = [f"s_set_vgpr_msb {n << 6}; v_mov_b32 v1, {x}" for n, x in enumerate((2, 3, 5, 7))]
    body += ["s_set_vgpr_msb 0b01111001; v_mad_u32_u24 v2, v1, v1, v1; s_set_vgpr_msb 0"]
    body += ["v_lshlrev_b32 v3, 2, v0; s_set_vgpr_msb 0b0100; global_store_b32 v3, v2, s[0:1]"]
    fields = {"target": "gfx1250", "load": "s_load_b64", "wait": "s_wait_idle", "wave": 32}
    fields |= {"layout": ".amdhsa_wavefront_size32 1", "vgprs": 1024, "lds": 0, "scratch": 0}
    kernel = wb.compile(FILE.format(body="\n".join(body).replace(";", "\n"), **fields))
    data = np.zeros(32, np.uint32)
    assert kernel.launch(1, 32, [data], backend="emulator").findings.empty
    assert (data == 3 * 5 + 7).all()


def test_the_transposing_load_turns_blocks_of_eight_by_eight():
    rows = np.arange(32 * 8, dtype=np.uint16).reshape(32, 8)
    body = "v_lshlrev_b32 v5, 4, v0; v_mov_b32 v8, v1; v_mov_b32 v9, v2; v_mov_b32 v10, v3;"
    body += "v_mov_b32 v11, v4; ds_store_b128 v5, v[8:11]; ds_load_tr16_b128 v[40:43], v5"
    found = results(body, *rows.view(np.uint32).T, outputs=4, lds=512)
    wanted = rows.reshape(4, 8, 8).swapaxes(1, 2).reshape(32, 8)
    assert (found.T.copy().view(np.uint16) == wanted).all()


def test_an_async_load_goes_where_each_lane_says():
    body = f"{ADDRESS}; v_xor_b32 v2, 124, v1; global_load_async_to_lds_b32 v2, v1, s[0:1] offset:8"
    body += "; s_wait_asynccnt 0; ds_load_b32 v40, v1 offset:8"
    assert results(body, LANES, LANES + 32, lds=256).tolist() == [[*(LANES + 2)[::-1]]]


TENSOR_LOAD = (  # 128 bytes, to the start of LDS.
    "s_mov_b64 s[4:5], 1; s_mov_b32 s6, s0; s_or_b32 s7, s1, 0x80000000; s_mov_b32 s8, 0;"
    "s_mov_b32 s9, 0x800000; s_mov_b32 s10, 0; s_mov_b32 s11, 0x800000; s_mov_b64 s[12:13], 0;"
    "s_mov_b64 s[14:15], 0; tensor_load_to_lds s[4:7], s[8:15]"
)
# By counter: an operation, and a use of what it brings.
COUNTED = {
    "loadcnt": ("global_load_b32 v2, v1, s[0:1]", "v_mov_b32 v3, v2"),
    "kmcnt": ("s_load_b32 s4, s[0:1], 0", "v_mov_b32 v3, s4"),
    "dscnt": ("ds_store_b32 v1, v0; ds_load_b32 v2, v1", "v_mov_b32 v3, v2"),
    "asynccnt": ("global_load_async_to_lds_b32 v1, v1, s[0:1]", "ds_load_b32 v2, v1"),
    "tensorcnt": (TENSOR_LOAD, "ds_load_b32 v2, v1"),
}


@pytest.mark.parametrize("counter", COUNTED)
def test_only_its_own_counter_waits_for_an_operation(counter):
    operation, use = COUNTED[counter]
    others = "; ".join(f"s_wait_{name} 0" for name in (*COUNTED, "storecnt") if name != counter)
    assert findings(f"{ADDRESS}; {operation}; s_wait_{counter} 0; {use}") == []
    assert findings(f"{ADDRESS}; {operation}; {others}; {use}") == ["missing_wait"]


STORE, LOAD = "ds_store_b32 v1, v0; s_wait_dscnt 0", "v_xor_b32 v2, 128, v1; ds_load_b32 v3, v2"
SIGNAL, WAIT = "s_barrier_signal -1", "s_barrier_wait -1"


@pytest.mark.parametrize(
    ("order", "races"),
    [
        ((STORE, SIGNAL, WAIT, LOAD), False),
        ((SIGNAL, STORE, WAIT, LOAD), True),
        ((STORE, SIGNAL, LOAD, WAIT), True),
    ],
    ids=["outside", "store_between", "load_between"],
)
def test_a_split_barrier_orders_nothing_between_its_halves(order, races):
    assert set(findings("; ".join([ADDRESS, *order]), waves=2)) == (
        {"lds_race"} if races else set()
    )


@pytest.mark.parametrize(("in_use", "advised"), [(22, 23), (23, 24)])
def test_a_word_that_llvm_cannot_decode_names_the_llvm_to_install(monkeypatch, in_use, advised):
    monkeypatch.setattr(find_disassembler(), "version", (in_use, 1, 0))
    word = f"0xbffe00{in_use}"  # An opcode that no LLVM has.
    advice = f"LLVM {in_use} cannot decode.*install LLVM {advised} .*libllvm{advised}.*{word}"
    with pytest.raises(wb.WorkbenchError, match=advice):
        launch(f".long {word}", "gfx1250")
    assert findings(f"s_branch end; .long {word}; end:") == []
