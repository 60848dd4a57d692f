"""Wait instructions, as the number of operations that may remain in each queue."""

import re

from workbench.emulator.syntax import Line, Refusal
from workbench.targets import Target

QUEUES = ("none", "ds", "scalar", "load", "store", "async", "tensor")
LARGEST_COUNT = 63
COMBINED_WAITS = {"s_wait_loadcnt_dscnt": "load", "s_wait_storecnt_dscnt": "store"}


def capacities(target: Target) -> list[int]:
    counters = target.isa.counters
    return [counters[queue].capacity if queue in counters else 0 for queue in QUEUES]


def wait_text(target: Target, queue: str, outstanding: int) -> str:
    """The instruction that leaves at most `outstanding` operations in a queue."""
    return target.isa.counters[queue].wait.format(outstanding)


def wait_limits(line: Line, target: Target) -> dict[str, int]:
    limits = _written_limits(line, target)
    # Scalar loads finish in any order, so only a wait for all of them covers any one.
    return {
        queue: min(count, LARGEST_COUNT)
        for queue, count in limits.items()
        if queue != "scalar" or count == 0
    }


def _written_limits(line: Line, target: Target) -> dict[str, int]:
    counters, text = target.isa.counters, " ".join(line.modifiers)
    line.modifiers.clear()
    if line.mnemonic == "s_wait_idle":
        return dict.fromkeys(counters, 0)
    if line.mnemonic in COMBINED_WAITS:
        value = int(text, 0)
        return {COMBINED_WAITS[line.mnemonic]: value >> 8 & 63, "ds": value & 63}
    if line.mnemonic == "s_waitcnt":
        fields = re.findall(r"(\w+)\((\d+)\)", text)
        if not fields:
            raise Refusal(f"the wait {text}")
        counts = {f"s_waitcnt {name}({{}})": int(count) for name, count in fields}
    else:
        counts = {f"{line.mnemonic} {{}}": int(text, 0)}
    return {queue: counts[one.wait] for queue, one in counters.items() if one.wait in counts}
