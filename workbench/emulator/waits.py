"""Wait instructions, as the number of operations that may remain in each queue."""

import re

from workbench.emulator.syntax import Line, Refusal

QUEUES = ("none", "ds", "scalar", "load", "store", "async", "tensor")

GFX9_COUNTERS = {"load": "vmcnt", "ds": "lgkmcnt", "scalar": "lgkmcnt"}
GFX12_WAITS = {
    "ds": "s_wait_dscnt",
    "scalar": "s_wait_kmcnt",
    "load": "s_wait_loadcnt",
    "store": "s_wait_storecnt",
    "async": "s_wait_asynccnt",
    "tensor": "s_wait_tensorcnt",
}
COMBINED_WAITS = {"s_wait_loadcnt_dscnt": "load", "s_wait_storecnt_dscnt": "store"}


def capacities(target: str) -> list[int]:
    """How many operations each counter holds; 0 where a full counter proves nothing."""
    in_order = {queue: 63 for queue in QUEUES if queue not in ("none", "scalar")}
    held = in_order if target == "gfx1250" else in_order | {"ds": 15}
    return [held.get(queue, 0) for queue in QUEUES]


def wait_limits(line: Line) -> dict[str, int]:
    limits = _written_limits(line)
    # Scalar loads finish in any order, so only a wait for all of them covers any one.
    return {queue: min(n, 63) for queue, n in limits.items() if queue != "scalar" or n == 0}


def _written_limits(line: Line) -> dict[str, int]:
    text = " ".join(line.modifiers)
    line.modifiers.clear()
    if line.mnemonic == "s_wait_idle":
        return dict.fromkeys(GFX12_WAITS, 0)
    if line.mnemonic == "s_waitcnt":
        counts = dict(re.findall(r"(\w+)\((\d+)\)", text))
        if not counts:
            raise Refusal(f"the wait {text}")
        return {queue: int(counts[name]) for queue, name in GFX9_COUNTERS.items() if name in counts}
    value = int(text, 0)
    if line.mnemonic in COMBINED_WAITS:
        return {COMBINED_WAITS[line.mnemonic]: value >> 8 & 63, "ds": value & 63}
    return {queue: value for queue, name in GFX12_WAITS.items() if name == line.mnemonic}


def wait_text(target: str, queue: str, outstanding: int) -> str:
    """The instruction that leaves at most `outstanding` operations in a queue."""
    if target == "gfx1250":
        return f"{GFX12_WAITS[queue]} {outstanding}"
    return f"s_waitcnt {GFX9_COUNTERS[queue]}({outstanding})"
