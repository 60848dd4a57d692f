"""Random machine code may only fail with a WorkbenchError. `make sanitize` adds ASan and UBSan."""

import random
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from assembly import WAVE, assemble

import workbench as wb
from workbench.emulator.decoder import decode
from workbench.targets import find_target
from workbench.toolchain.disassembler import find_disassembler

NOP = (0xBF800000).to_bytes(4, "little")
ROOM, PROGRAMS = 32, 30  # dwords of random code, and programs a seed and target
# The top bytes of each encoding, so that rare families come up as often as common ones.
FAMILIES = [0x7C, 0x7E, 0x7F, 0xBE, 0xBF, *range(0xC0, 0xF8)]


@cache
def instructions(target):
    """The encodings that the emulator takes, by mnemonic, out of many random ones."""
    rng, found = random.Random(target), defaultdict(list)
    for _ in range(120):
        words = bytearray()
        for _ in range(150):
            sparse = rng.getrandbits(64) & rng.getrandbits(64) & rng.getrandbits(64)
            first = rng.getrandbits(32) if rng.random() < 0.3 else rng.choice(FAMILIES) << 24
            first |= rng.getrandbits(24) & (rng.getrandbits(16) | 0xFF0000)
            words += first.to_bytes(4, "little") + sparse.to_bytes(8, "little") + NOP * 2
        try:
            listing = find_disassembler().disassemble(target, bytes(words), 0)
        except wb.WorkbenchError:  # Some illegal encodings crash LLVM's worker.
            continue
        for pc, size, text in listing:
            if not (decoded := decode(text, find_target(target))).refusal:
                found[decoded.mnemonic].append(bytes(words[pc : pc + size]))
    assert len(found) > 400
    return list(found.values())


@cache
def shell(target, kind):
    """A code object whose registers hold pointers, small numbers or noise before the gap."""
    setup = {
        "pointers": [f"s_mov_b64 s[{n}:{n + 1}], s[0:1]" for n in range(2, 64, 2)]
        + [f"v_mov_b32 v{n}, {'s1' if n % 2 else 's0'}" for n in range(1, 96)],
        "offsets": [f"s_mov_b64 s[{n}:{n + 1}], s[0:1]" for n in range(4, 64, 4)]
        + [f"s_mov_b64 s[{n}:{n + 1}], 0x1000" for n in range(2, 64, 4)]
        + [f"v_mul_u32_u24 v{n}, {n}, v0" for n in range(1, 96)],
        "noise": [f"s_mov_b32 s{n}, {n * 0x9E3779B9 % 2**32}" for n in range(64)]
        + [f"v_mul_lo_u32 v{n}, s{n % 64}, v0" for n in range(1, 96)],
    }[kind]
    gap = f".rept {ROOM}; s_nop 0; .endr"
    return assemble(";".join([*setup, gap]), target, lds=2048, scratch=64).code.data


def probe(launch):
    """Each of these replays the workgroup with other monitors."""
    return launch.findings, launch.first_nan(), launch.lds_map(), launch.cycles


@pytest.mark.wide(share=0.02)
@pytest.mark.parametrize("seed", range(50))
def test_random_machine_code(seed, monkeypatch):
    monkeypatch.setenv("WORKBENCH_PATIENCE", "0.02")
    rng, finished = random.Random(seed), 0
    for target in list(WAVE) * PROGRAMS:
        code = b"".join(rng.choice(rng.choice(instructions(target))) for _ in range(5))
        empty = shell(target, rng.choice(["pointers", "offsets", "noise"]))
        kernel = wb.load(empty.replace(NOP * ROOM, code + NOP * (ROOM - len(code) // 4), 1))
        guarded = np.zeros(3 * 4096, np.uint8)
        options = {"schedule": rng.choice(["early", "late", seed]), "check": True}
        try:
            probe(kernel.launch(1, 2 * WAVE[target] - 3, [guarded[4096:8192]], **options))
            finished += 1
        except wb.WorkbenchError:
            pass
        assert not guarded.reshape(3, -1)[::2].any()
    assert finished >= PROGRAMS // 3
