"""The tensor data mover against NumPy, from descriptors packed by the CDNA5 manual's tables."""

import random
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from assembly import assemble

import workbench as wb

LDS = 8192
# The one buffer holds three descriptors, what LDS starts as, what it ends as, and the tensor.
FIRST, LAST, TENSOR, SIZE = 256, 256 + LDS, 256 + 2 * LDS, 1 << 17
SLOT = 80


@dataclass(frozen=True)
class Box:
    tile: tuple
    tensor: tuple
    stride: tuple = ()  # Of the second dimension onwards.
    size: int = 2
    lds: int = 0
    address: int = TENSOR
    pad: tuple = (0, 8)  # Bytes, after each so many bytes.
    rows: tuple = ()  # To gather.
    index_bits: int = 16
    repeat: tuple = ()  # The count, and the steps in LDS and in memory.
    flags: int = 0

    def packed(self):
        tile, tensor, stride = ((*x, 0, 0, 0, 0, 0) for x in (self.tile, self.tensor, self.stride))
        amount, every = self.pad
        places = {0: 1, 30: self.index_bits == 32, 31: bool(self.rows), 32: self.lds}
        places |= {64: self.address, 126: 2}
        shape = {0: self.flags, 16: self.size.bit_length() - 1, 19: bool(self.repeat)}
        shape |= {20: 1, 22: every.bit_length() - 4, 25: amount // 4 - 1} if amount else {}
        shape |= {48: tensor[0], 80: tensor[1], 112: tile[0], 128: tile[1], 144: tile[2]}
        shape |= {160: stride[0], 208: stride[1]}
        outer = {0: tensor[2], 32: tensor[3], 64: stride[2], 112: tile[3]}
        outer |= {128: stride[3], 176: tensor[4], 208: tile[4]}
        if self.repeat:
            outer |= {112: self.repeat[0] - 1, 32: self.repeat[1], 64: self.repeat[2]}
        if self.rows:
            outer = {n * self.index_bits: row for n, row in enumerate(self.rows)}
        return b"".join(
            sum(value << low for low, value in group.items()).to_bytes(size, "little")
            for group, size in ((places, 16), (shape, 32), (outer, 32))
        )

    def bytes_moved(self):
        """For each byte of the tile: its dense offset, its address, and whether that is inside."""
        at = list(np.indices(self.tile[::-1]).reshape(len(self.tile), -1)[::-1])
        if self.rows:
            at[1] = np.array(self.rows)[at[1]]
        inside = np.all([x < length for x, length in zip(at, self.tensor, strict=True)], axis=0)
        element = sum(x * stride for x, stride in zip(at, (1, *self.stride), strict=True))
        address = (self.address + element[:, None] * self.size + np.arange(self.size)).ravel()
        return np.arange(len(address)), address, inside.repeat(self.size)


@cache
def copier(instruction):
    """Fills LDS, makes the copy under test, and writes LDS out. Copies end in order."""
    steps = [
        f"s_load_b128 s[4:7], s[0:1], {n * SLOT}; s_load_b256 s[8:15], s[0:1], {n * SLOT + 16};"
        f"s_load_b256 s[16:23], s[0:1], {n * SLOT + 48}; s_wait_kmcnt 0;"
        f"s_add_nc_u64 s[6:7], s[6:7], s[0:1]; {name} s[4:7], s[8:15], s[16:19], s[20:23];"
        for n, name in enumerate(["tensor_load_to_lds", instruction, "tensor_store_from_lds"])
    ]
    # No lane is active, which a tensor copy ignores.
    return assemble(f"s_mov_b32 exec_lo, 0; {''.join(steps)} s_wait_tensorcnt 0", "gfx1250", LDS)


def copy(box, instruction="tensor_load_to_lds", **options):
    data = np.random.default_rng(0).integers(1, 256, SIZE, np.uint8)
    fill, dump = (Box((LDS,), (LDS,), size=1, address=at) for at in (FIRST, LAST))
    data[: 3 * SLOT] = list(fill.packed() + box.packed() + dump.packed())
    before = data.copy()
    launch = copier(instruction).launch(1, 32, {"data": data}, backend="emulator", **options)
    return before, data, launch


def lds_after(before, *boxes):
    lds = before[FIRST:LAST].copy()
    for box in boxes:
        (amount, every), (dense, address, inside) = box.pad, box.bytes_moved()
        lds[box.lds + dense + dense // every * amount] = np.where(inside, before[address], 0)
    return lds


def random_box(generator):
    pick, rank = generator.choice, generator.randint(1, 5)
    tile = (pick([4, 8, 12, 20]), *(generator.randint(1, 7 - rank) for _ in range(rank - 1)))
    box = Box(
        tile,
        tensor=tuple(pick([n, n, n + 3, n - 1, generator.randint(0, n)]) for n in tile),
        stride=tuple(3**axis * 60 + pick([0, 1, 8]) for axis in range(rank - 1)),
        size=pick([1, 2, 4, 8]),
        lds=pick([0, 16, 1028]),
        address=TENSOR + pick([0, 8, 72]),
        pad=pick([(0, 8), (4, 8), (4, 16), (16, 64), (32, 256), (512, 1024)]),
    )
    if rank == 2 and pick([False, True]):
        rows = sorted(generator.choices(range(12), k=tile[1]))
        box = replace(box, rows=tuple(rows), index_bits=pick([16, 32]), tensor=(box.tensor[0], 9))
    return box


@pytest.mark.parametrize("seed", range(40))
def test_a_load_pads_and_fills_with_zeros(seed):
    box = random_box(random.Random(seed))
    before, after, launch = copy(box, schedule=["early", "late"][seed % 2])
    assert (after[LAST:TENSOR] == lds_after(before, box)).all(), box
    assert not launch.recording.findings


@pytest.mark.parametrize("seed", range(20))
def test_a_store_drops_what_is_outside_and_ignores_padding(seed):
    box = random_box(random.Random(f"store {seed}"))
    wanted, after, _ = copy(box, "tensor_store_from_lds")
    dense, address, inside = box.bytes_moved()
    wanted[address[inside]] = wanted[FIRST + box.lds + dense[inside]]
    assert (after[TENSOR:] == wanted[TENSOR:]).all(), box


def test_a_descriptor_can_repeat_its_tile():
    box = Box((8, 3), (8, 3), (200,), repeat=(4, 40, 50))
    each = [replace(box, lds=n * 80, address=TENSOR + n * 100) for n in range(4)]
    before, after, _ = copy(box)
    assert (after[LAST:TENSOR] == lds_after(before, *each)).all()


def test_a_launch_lists_what_the_bits_say():
    box = Box((12, 3, 2), (10, 70000, 2), (100, 1 << 10), lds=64, pad=(12, 32))
    row = copy(box)[2].descriptors().iloc[1]
    assert (row["tile"], row["tensor"], row["stride"]) == (box.tile, box.tensor, (1, *box.stride))
    assert (row["pad_bytes"], row["pad_interval"], row["element_bytes"]) == (12, 32, 2)
    assert (row["element"], row["lds_address"]) == (f"data[{TENSOR}]", 64)


def test_a_tile_beyond_the_allocation_is_a_finding():
    launch = copy(Box((64,), (64,), lds=LDS - 64))[2]
    assert list(launch.findings["kind"]) == ["lds_out_of_bounds"]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box((8, 2), (8, 2), (SIZE,)), "outside"),
        (Box((8,), (8,), flags=0b11), "multicast"),
        (Box((8,), (8,), flags=1 << 18), "LDS barrier"),
        (Box((65535, 65535), (0, 0), (0,)), "larger than LDS"),
    ],
)
def test_what_cannot_be_copied_stops_the_launch(box, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        copy(box)
