import contextlib
import multiprocessing
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.toolchain.disassembler import find_disassembler

S_NOP = 0xBF800000


def first_text(target, *words):
    return find_disassembler().disassemble(target, struct.pack(f"<{len(words)}I", *words), 0)[0][2]


@pytest.mark.parametrize(
    ("target", "words", "text"),
    [
        ("gfx950", [0x7E0002FF], ".long 0x7e0002ff"),  # its literal is cut off
        # These are as LLVM 23 encodes them, and must read the same with LLVM 22.
        ("gfx1250", [0xD71C0020, 0x0202EF42], "v_ldexp_f32 v32, v66, v119"),
        ("gfx1250", [0xD684002B, 0x0201002B], "v_s_rcp_f32 s43, s43"),
        ("gfx1250", [0xB980081A, 2], "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"),
        ("gfx1250", [0x7F40395E], "v_mov_b16_e32 v32.h, v94.l"),
    ],
)
def test_awkward_encodings(target, words, text):
    assert first_text(target, *words) == text


@pytest.mark.parametrize("absent_source", [0, 0x80, 0x100])
@pytest.mark.parametrize(
    ("prefix", "kind", "scales"),
    [(0xCC350000, "scale", "v24, v22"), (0xCC3A0000, "scale16", "v[24:25], v[22:23]")],
)
def test_a_scaled_wmma_reads_the_same_from_each_assembler(prefix, kind, scales, absent_source):
    words = prefix, 0x22D18 | absent_source << 18, 0xCC330028, 0x02020502
    text = f"v_wmma_{kind}_f32_16x16x128_f8f6f4 v[40:47], v[2:17], v[2:17], 0, {scales}"
    assert first_text("gfx1250", *words) == text


def test_a_crash_of_llvm_is_an_error_and_the_next_call_works():
    with pytest.raises(wb.WorkbenchError, match="illegal encoding"):
        first_text("gfx950", 0x2264ACF9, 0x4087306C)  # a reserved SDWA selector
    assert first_text("gfx950", S_NOP) == "s_nop 0"


def test_a_killed_worker_is_replaced():
    first_text("gfx950", S_NOP)
    find_disassembler()._worker.kill()
    assert first_text("gfx950", S_NOP + 1) == "s_nop 1"


def all_answers_match(_=None):
    return all(
        first_text("gfx950", S_NOP + count) == f"s_nop {count}" for count in [*range(16)] * 9
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_processes_get_their_own_answers():
    assert all_answers_match()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: exit(not all_answers_match())
    )
    child.start()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(all_answers_match, range(8)))
    child.join()
    assert child.exitcode == 0


@pytest.mark.wide(share=0.1)
@pytest.mark.parametrize("seed", range(10))
def test_any_words_are_covered_end_to_end_or_refused(seed):
    generator, sizes = random.Random(seed), []
    for target in ("gfx942", "gfx950", "gfx1250") * 10:
        with contextlib.suppress(wb.WorkbenchError):
            decoded = find_disassembler().disassemble(target, generator.randbytes(2000), 0)
            sizes.append(sum(size for _, size, _ in decoded))
    assert set(sizes) == {2000}
