"""CK's own qr_async_trload at d=256, in each state that its change may have passed through."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import product

import pandas as pd

from workbench.api.kernel import Kernel, load
from workbench.fmha.pipelines.variant import Variant
from workbench.fmha.problem import Problem
from workbench.studies.ck.edits import D256_STATES
from workbench.studies.ck.running import emulate, kernel_hash, schedule_name, variant_of
from workbench.studies.mutants import mutants_of
from workbench.support.errors import WorkbenchError
from workbench.targets import KIB

MERGED, OLD_SIZE = "as merged", "the old size formula"
_OLD_LDS_BYTES = 64 * KIB  # What the wheel's formula gives for this tile.
# The merged kernel's waits for loads, in the order of its code, after the one for Q.
DELETED_WAITS = ("no wait for the first K", "no wait for V", "no wait for the next K")
# The change's first test command, with two of its 32 heads.
UPSTREAM = Problem(prec="bf16", d=256, b=1, h=2, h_k=2, s=1024, mask="t", init="uf")
_LENGTHS = (128, 256, 1024)
_SCHEDULES: tuple[str | int, ...] = ("early", "late", 1)
_SIGNED = UPSTREAM.replace(h=1, h_k=1, s=256, s_k=256, init="signed")


def _in_the_old_size(kernel: Kernel) -> Kernel:
    """The formula gives only the first field of the descriptor, so this needs no build."""
    data = bytearray(kernel.code.data)
    # The descriptor is in the first segment, where an address is also a place in the file.
    struct.pack_into("<I", data, kernel.code.symbols[f"{kernel.name}.kd"], _OLD_LDS_BYTES)
    smaller = load(bytes(data), kernel.name)
    assert smaller.info.lds_bytes == _OLD_LDS_BYTES
    return smaller


def _kernels() -> Iterator[tuple[str, Variant, Kernel]]:
    variants = {
        state: variant_of(UPSTREAM, "qr_async_trload", edits)
        for state, edits in D256_STATES.items()
    }
    yield from ((state, variant, variant.compile()) for state, variant in variants.items())
    merged = variants[MERGED].compile()
    yield OLD_SIZE, variants[MERGED], _in_the_old_size(merged)
    _, *waits = (one for one in mutants_of(merged) if one.change == "vmcnt deleted")
    if len(waits) != len(DELETED_WAITS):
        raise WorkbenchError("this compiler adds waits of its own, so CK's cannot be told apart")
    for state, wait in zip(DELETED_WAITS, waits, strict=True):
        yield state, variants[MERGED], wait.build(merged)


def states() -> pd.DataFrame:
    rows = []
    for state, variant, kernel in _kernels():
        signed = emulate(_SIGNED, variant, kernel=kernel, schedule="late", check=True)
        known = {
            "state": state,
            "lds_bytes": kernel.info.lds_bytes,
            "findings": ", ".join(sorted(set(signed.findings["kind"]))) or "none",
            "wrong_signed": 100 * signed.validation.wrong_share,
            "kernel_hash": kernel_hash(kernel),
        }
        for s, schedule in product(_LENGTHS, _SCHEDULES):
            run = emulate(UPSTREAM.replace(s=s, s_k=s), variant, kernel=kernel, schedule=schedule)
            wrong = 100 * run.validation.wrong_share_by_ck
            rows.append({"s": s, "schedule": schedule_name(schedule), "wrong": wrong} | known)
    return pd.DataFrame(rows)
