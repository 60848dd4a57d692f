// Which keys a query sees, and which key tiles a workgroup must therefore visit.
#pragma once

#include "tile/register_tile.hpp"

namespace wb {

// The sink tiles, then a jump to the tiles of the window.
template <int kKeys>
struct KeyTiles {
  int count, sink_tiles, jump, key_count;

  // A prefetch beyond the last tile must read nothing. Either its window stops at end(), which
  // costs nothing in the loop, or it asks first_key(), which then gives the end of the keys.
  WB_DEVICE int start(int tile) const { return tile * kKeys + (tile < sink_tiles ? 0 : jump); }
  WB_DEVICE int end() const { return count ? lesser(start(count - 1) + kKeys, key_count) : 0; }
  WB_DEVICE int first_key(int tile) const {
    const int key = start(tile);
    return tile < count ? key : key_count;
  }
};

// Row i sees the keys from i + lower to i + upper. Some rows also see the first `sinks` keys.
struct Mask {
  int lower, upper, key_count, sinks;

  // `diagonal` is the key that row 0 is aligned with. Sinks follow ck_tile's block_masking.hpp.
  WB_DEVICE Mask(int queries, int keys, int diagonal, int left, int right, int sink_keys)
      : lower(diagonal - left),
        upper(diagonal + right),
        key_count(keys),
        sinks(1 - lower < queries ? lesser(sink_keys, keys) : 0) {}

  WB_DEVICE int window_begin(int row) const { return clamp(row + lower, 0, key_count); }
  WB_DEVICE int window_end(int row) const { return clamp(row + upper + 1, 0, key_count); }
  WB_DEVICE int sink_end(int row) const { return row + upper > 0 && row < key_count ? sinks : 0; }

  template <int kKeys>
  WB_DEVICE KeyTiles<kKeys> tiles(int first_row, int last_row) const {
    const int sink_tiles = ceil_div(sinks, kKeys);
    const int begin = window_begin(first_row), end = window_end(last_row);
    const int first = greater(begin / kKeys, sink_tiles);
    const int window_tiles = begin < end ? greater(ceil_div(end, kKeys) - first, 0) : 0;
    return {sink_tiles + window_tiles, sink_tiles, (first - sink_tiles) * kKeys, key_count};
  }

  // Whether any of these rows misses any of these keys. Most tiles need no masking.
  WB_DEVICE bool cuts(int first_row, int last_row, int first_key, int keys) const {
    const int begin = window_begin(last_row), uncut = window_end(first_row) - keys + 1 - begin;
    // One comparison. Written with >=, it makes the compiler copy every score on gfx1250.
    const int first = uncut > 0 ? begin : -1;
    return u32(first_key - first) > u32(greater(uncut - 1, 0));
  }

  // row_of(slot) is the query row of each of the lane's rows.
  template <class Scores, class RowOf>
  WB_DEVICE void apply(Scores& scores, int first_key, RowOf row_of) const {
    const int lane_key = first_key + Scores::lane_col();
    int begin[Scores::kSlots], width[Scores::kSlots], sink[Scores::kSlots];
    WB_UNROLL for (int slot = 0; slot < Scores::kSlots; ++slot) {
      const int row = row_of(slot);
      begin[slot] = window_begin(row) - lane_key;
      width[slot] = greater(window_end(row) - window_begin(row), 0);
      sink[slot] = sink_end(row) - lane_key;
    }
    scores.transform([&](float x, int slot, int col) {
      const bool seen = (u32(col - begin[slot]) < u32(width[slot])) | (col < sink[slot]);
      return seen ? x : -arch::kInfinity;
    });
  }
};

}  // namespace wb
