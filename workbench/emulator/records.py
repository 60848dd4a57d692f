"""The layouts of the records that the core hands back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WORKGROUP = np.dtype(
    [(name, "u8") for name in ("instructions", "path_hash", "output_hash", "access_hash")]
    + [("longest_wave", "u8"), ("delay", "u8")]
)
TOUCH = np.dtype(
    [("host", "u8"), ("bytes", "u8"), ("instruction", "u4"), ("writes", "u2"), ("coherent", "u2")]
)
LDS_TOTALS = np.dtype([("cycles", "u8"), ("ideal", "u8"), ("conflicts", "u8")])
STEP = np.dtype(
    [
        ("instruction", "u4"),
        ("lds_cycles", "u2"),
        ("lds_ideal", "u2"),
        ("lines", "u4"),
        ("bytes", "u4"),
        ("lds_partitions", "u4"),
    ]
)
LDS_USE = np.dtype(
    [
        ("instruction", "u4"),
        ("wave", "u4"),
        ("barriers_passed", "u4"),
        ("buffer", "i4"),
        ("low", "u4"),
        ("high", "u4"),
    ]
)
COMPUTED_BYTES, UNWRITTEN_BYTES = -1, -2  # in place of a buffer
LANE_ADDRESS = np.dtype([(name, "u4") for name in ("wave", "step", "lane", "piece", "address")])

# A tag is the guest address that a byte came from, 0 for a computed byte, or one of these.
ZERO_FILL_TAG, UNWRITTEN_TAG = 1, 1 << 63
WRITER_WAVES = 32  # a writer is instruction * WRITER_WAVES + wave, or -1


class WaveTrace(NamedTuple):
    """`lines` holds the 128-byte lines of all steps, end to end."""

    steps: NDArray[Any]
    lines: NDArray[np.uint64]


class WaveState(NamedTuple):
    """`held` says that the wave reached the stop, and stands before `instruction`."""

    held: bool
    instruction: int
    barriers_passed: int
    exec: int
    vgpr: NDArray[np.uint32]  # register, lane
    sgpr: NDArray[np.uint32]
    tags: NDArray[np.uint64]  # register, lane, byte


class WorkgroupState(NamedTuple):
    """`visits` counts how often each wave came to the stop."""

    lds: NDArray[np.uint8]
    tags: NDArray[np.uint64]
    writers: NDArray[np.int32]
    in_flight: NDArray[np.bool_]
    waves: list[WaveState]
    visits: list[int]


def workgroup_state(collected: dict[str, Any]) -> WorkgroupState:
    def wave_state(fields: dict[str, Any]) -> WaveState:
        arrays: dict[str, Any] = {
            "vgpr": np.frombuffer(fields["vgpr"], np.uint32).reshape(-1, 64),
            "sgpr": np.frombuffer(fields["sgpr"], np.uint32),
            "tags": np.frombuffer(fields["tags"], np.uint64).reshape(-1, 64, 4),
        }
        return WaveState(**fields | arrays)

    return WorkgroupState(
        np.frombuffer(collected["lds"], np.uint8),
        np.frombuffer(collected["lds_tags"], np.uint64),
        np.frombuffer(collected["lds_writer"], np.int32),
        np.frombuffer(collected["lds_in_flight"], np.bool_),
        [wave_state(fields) for fields in collected["waves"]],
        collected["visits"],
    )
