"""Tries each padding that TDM can write: a kernel copies one tile and reads it as qr_tdm does."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.api import kernel
from workbench.api.launch import Launch
from workbench.fmha.pipelines.tdm_padding import AMOUNTS, INTERVALS, UNPADDED, Padding
from workbench.support.errors import WorkbenchError
from workbench.targets import find_target

TARGET = find_target("gfx1250")
KEYS = 64
BANKS = TARGET.lds_banks
WIDTHS = range(32, 257, 32)  # In steps of one matrix op's depth.

# The padding is an argument here, so that one build serves the whole search.
_SOURCE = """
#include "arch/arch.hpp"
using namespace wb;
using Mma = arch::Mma<Half, 16>;

WB_KERNEL(32, 1) read_padded_tile(const Half* tile, Mma::Operand* out, u32 rows, u32 cols,
                                  u32 transposed, u32 every, u32 amount) {
  arch::copy_box_to_lds<Half>(0, {tile, {cols, rows}, {cols, rows}, {cols}}, {every, amount});
  arch::wait_for_boxes_and_sync<0>();
  out += arch::lane_id();
  for (u32 row = 0; row < rows; row += transposed ? Mma::kDepth : Mma::kCols) {
    for (u32 col = 0; col < cols; col += transposed ? Mma::kCols : Mma::kDepth) {
      const auto address_of = [&](Position lane, Position step) {
        const Position at = lane + step + Position{row, col};
        const u32 dense = (at.row * cols + at.col) * sizeof(Half);
        return LdsAddress(dense + (dense >> __builtin_ctz(every)) * amount);
      };
      *out = transposed ? Mma::read_transposed(address_of) : Mma::read(address_of);
      out += arch::kWaveSize;
    }
  }
}
"""


def search_padding(tensor: str, columns: int) -> pd.DataFrame:
    """One row for each padding that fits in LDS, for a tile of "k" or "v" of 64 keys.

    The best comes first: fewest `conflict_cycles` (of one wave that reads the tile once), then
    fewest `lds_bytes`, then fewest pads. `reads_back` says that the wave got what it gets from an
    unpadded tile.
    """
    _check_tile(tensor, columns)
    return _search(tensor, int(columns)).copy()


def best_padding(search: pd.DataFrame) -> Padding:
    return Padding(int(search["amount"].iloc[0]), int(search["every"].iloc[0]))


def read_padded(tensor: str, columns: int, padding: Padding) -> tuple[Launch, NDArray[np.uint16]]:
    """One launch of the search, and the elements that its wave read."""
    _check_tile(tensor, columns)
    tile = np.arange(KEYS * columns, dtype=np.uint16)
    out = np.zeros_like(tile)
    scalars = map(np.uint32, (KEYS, columns, tensor == "v", padding.every, padding.amount))
    arguments, size = [tile, out, *scalars], padding.padded(tile.nbytes)
    launch = _probe().launch(1, TARGET.wave_size, arguments, size, backend="emulator", check=False)
    return launch, out


def _check_tile(tensor: str, columns: int) -> None:
    if tensor not in ("k", "v"):
        raise WorkbenchError(f'the tensor is "k" or "v", not {tensor!r}')
    if columns not in WIDTHS:
        raise WorkbenchError(f"columns={columns!r} is not one of {', '.join(map(str, WIDTHS))}")


@cache
def _probe() -> kernel.Kernel:
    return kernel.compile(_SOURCE, TARGET.name, pad_hazards=True)


@cache
def _search(tensor: str, columns: int) -> pd.DataFrame:
    _, wanted = read_padded(tensor, columns, UNPADDED)
    rows = []
    for padding in [UNPADDED, *(Padding(n, every) for n in AMOUNTS if n for every in INTERVALS)]:
        if (size := padding.padded(wanted.nbytes)) <= TARGET.lds_bytes:
            launch, found = read_padded(tensor, columns, padding)
            conflicts = int(launch.counters["SQ_LDS_BANK_CONFLICT"])
            rows.append((*padding, conflicts, size, np.array_equal(found, wanted)))
    names = ["amount", "every", "conflict_cycles", "lds_bytes", "reads_back"]
    table = pd.DataFrame(rows, columns=names)
    order = ["conflict_cycles", "lds_bytes", "every"]
    return table.sort_values(order, ascending=[True, True, False], ignore_index=True)
