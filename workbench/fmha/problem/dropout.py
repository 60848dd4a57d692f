"""Which probabilities dropout keeps: a hash of their position, so that any tiling agrees.

In 32-bit unsigned arithmetic, with `head` counted over the whole batch (sequence * h + head) and
`row` and `key` counted within the sequence:

    row_state = mix(mix(stream + head) + row)
    keep      = mix(row_state + key * 0x9E3779B9) >= threshold

Kept probabilities are divided by 1 - p_drop; the softmax denominator and LSE ignore dropout.
"""

import numpy as np
from numpy.typing import NDArray

from workbench.fmha.problem import Problem

_KEY_STEP = np.uint32(0x9E3779B9)


def _mix(x: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """MurmurHash3's 32-bit finaliser."""
    x = (x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35)
    return x ^ (x >> np.uint32(16))


def stream(problem: Problem) -> int:
    """drop_seed and drop_offset folded into the one word that the kernel takes."""
    state = np.ones(1, np.uint32)
    for word in np.array([problem.drop_seed, problem.drop_offset], "<u8").view("<u4"):
        state = _mix(state + word)
    return int(state[0])


def threshold(problem: Problem) -> int:
    return int(problem.p_drop * 2**32)


def kept(
    problem: Problem, sequence: int, head: int, rows: NDArray[np.int64], keys: NDArray[np.int64]
) -> NDArray[np.bool_]:
    start = (stream(problem) + sequence * problem.h + head) % 2**32
    row_state = _mix(_mix(np.array([start], np.uint32)) + rows.astype(np.uint32))
    return _mix(row_state[:, None] + keys.astype(np.uint32) * _KEY_STEP) >= threshold(problem)
