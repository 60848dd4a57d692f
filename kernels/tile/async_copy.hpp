// Copies of a tile from memory straight into LDS, and waits that name them.
#pragma once

#include "tile/window.hpp"

namespace wb {

constexpr int kChunkBytes = arch::kWaveSize * arch::kCopyBytes;  // One instruction of one wave.

template <class Layout, int kWaves>
struct AsyncCopy {
  static constexpr int kTileBytes = Layout::kRows * Layout::kCols * Layout::kSize;
  static_assert(kTileBytes % (kWaves * kChunkBytes) == 0, "waves must copy equal shares");
  static constexpr int kInstructions = kTileBytes / (kWaves * kChunkBytes);
  static constexpr int kWaitUnits = arch::copy_wait_units(kInstructions);
  u32 wave;

  template <class Source>
  WB_DEVICE void issue(u32 lds, Source source, u32 first_col = 0) const {
    issue_share(0, 1, lds, source, first_col);
  }

  // Spreads a copy over `steps` calls among other work. A step outside them issues nothing.
  template <class Source>
  WB_DEVICE void issue_share(int step, int steps, u32 lds, Source source, u32 first_col = 0) const {
    if constexpr (Source::kVectorised) {
      WB_UNROLL for (int i = 0; i < kInstructions; ++i) {
        if (step == (arch::kSpreadsCopies ? i * steps / kInstructions : 0))
          arch::copy_to_lds(lds + chunk_offset(i), source.span(),
                            source.offset(position(i) + Position{0, first_col}));
      }
    } else if (step == 0) {
      // The hardware cannot gather, so ragged rows reach the same bytes through registers.
      constexpr int kDwords = arch::kCopyBytes / 4;
      _Pragma("unroll 1") for (int i = 0; i < kInstructions; ++i) {
        arch::lds_write<kDwords>(
            lds + chunk_offset(i) + arch::lane_id() * arch::kCopyBytes,
            source.template load<kDwords>(position(i) + Position{0, first_col}));
      }
    }
    if (step == steps - 1) arch::commit_copies();
  }

 private:
  WB_DEVICE u32 chunk_offset(int i) const {
    return Layout::template chunk_offset<kChunkBytes>(i * kWaves + wave);
  }
  WB_DEVICE Position position(int i) const {
    return Layout::template source<kChunkBytes>(i * kWaves + wave,
                                                arch::lane_id() * arch::kCopyBytes);
  }
};

template <int kUnits>
struct InFlight {};

// The copies that were issued after the awaited one, and need not have landed.
template <class... Copies>
WB_DEVICE auto leaving(const Copies&...) {
  return InFlight<(0 + ... + Copies::kWaitUnits)>{};
}

// On return every wave's share of the copy, and of all earlier ones, is in LDS, and every wave
// has finished its earlier LDS reads.
template <class Copy, int kUnits = 0>
WB_DEVICE void await(const Copy&, InFlight<kUnits> = {}) {
  arch::wait_for_copies_and_sync<kUnits>();
}

}  // namespace wb
