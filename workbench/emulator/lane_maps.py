"""DPP controls and ds_swizzle patterns, as the lane that each lane reads (-1 for none)."""

import re
from collections.abc import Callable

from workbench.emulator.syntax import Line, Refusal

LANES = range(64)


def _in_row(position: Callable[[int, int], int]) -> Callable[[int, int], int]:
    def source(lane: int, amount: int) -> int:
        place = position(lane % 16, amount)
        return lane - lane % 16 + place if 0 <= place < 16 else -1

    return source


def _row_broadcast(lane: int, last: int) -> int:
    if last == 15:
        return lane - lane % 16 - 1
    return 31 if lane >= 32 else -1


DPP_CONTROLS: dict[str, Callable[[int, int], int]] = {
    "row_shl": _in_row(lambda place, amount: place + amount),
    "row_shr": _in_row(lambda place, amount: place - amount),
    "row_ror": _in_row(lambda place, amount: (place - amount) % 16),
    "row_mirror": _in_row(lambda place, _: 15 - place),
    "row_half_mirror": _in_row(lambda place, _: place ^ 7),
    "row_share": _in_row(lambda _, chosen: chosen),
    "row_newbcast": _in_row(lambda _, chosen: chosen),
    "row_xmask": _in_row(lambda place, mask: place ^ mask),
    "row_bcast": _row_broadcast,
    "wave_shl": lambda lane, _: lane + 1 if lane < 63 else -1,
    "wave_shr": lambda lane, _: lane - 1,
    "wave_rol": lambda lane, _: (lane + 1) % 64,
    "wave_ror": lambda lane, _: (lane - 1) % 64,
}


def _within_groups(choices: list[int]) -> list[int]:
    return [lane - lane % len(choices) + choices[lane % len(choices)] for lane in LANES]


def dpp_map(line: Line) -> list[int] | None:
    for name in ("quad_perm", "dpp8"):
        if name in line.modifiers:
            return _within_groups(line.numbers(name))
    for name, source in DPP_CONTROLS.items():
        if name in line.modifiers:
            amount = int(line.modifiers.pop(name) or "0", 0)
            return [source(lane, amount) for lane in LANES]
    return None


def dpp_enabled_lanes(row_mask: int, bank_mask: int) -> int:
    return sum((row_mask >> lane // 16 & bank_mask >> lane // 4 % 4 & 1) << lane for lane in LANES)


def swizzle_map(pattern: str) -> list[int]:
    """`pattern` is the offset as LLVM prints it, such as swizzle(SWAP,1)."""
    if not pattern:
        return _by_bits(0, 0, 0)
    mode, *values = re.findall(r"\w+", pattern.removeprefix("swizzle"))
    if mode == "BITMASK_PERM":
        # From the top bit of the lane's number: clear, set, preserve or invert.
        kept, forced, flipped = (
            int("".join("01"[action in actions] for action in values[0]), 2)
            for actions in ("pi", "1", "i")
        )
        return _by_bits(kept, forced, flipped)
    numbers = [int(value, 0) for value in values]
    match mode:
        case "QUAD_PERM":
            return _within_groups(numbers)
        case "SWAP":
            return _by_bits(31, 0, numbers[0])
        case "REVERSE":
            return _by_bits(31, 0, numbers[0] - 1)
        case "BROADCAST":
            return _by_bits(32 - numbers[0], numbers[1], 0)
        case "ROTATE":
            step = -numbers[1] if numbers[0] else numbers[1]
            return _within_groups([(lane + step) % 32 for lane in range(32)])
    raise Refusal(f"the pattern {pattern}")


def _by_bits(kept: int, forced: int, flipped: int) -> list[int]:
    return _within_groups([(lane & kept | forced) ^ flipped for lane in range(32)])
