// Products of a tile in registers with a tile in LDS.
#pragma once

#include "tile/register_tile.hpp"

namespace wb {

enum class Read { kPlain, kTransposed };

// The column operands of one product, read from LDS kAhead fragments before their use. The first
// reads start on construction, so other work can go between that and multiply().
template <class Mma, class Layout, Read kRead = Read::kPlain, int kAhead = 4>
struct LdsOperands {
  static constexpr bool kPlain = kRead == Read::kPlain;
  static constexpr int kColBlocks = (kPlain ? Layout::kRows : Layout::kCols) / Mma::kCols;
  static constexpr int kSteps = (kPlain ? Layout::kCols : Layout::kRows) / Mma::kDepth;
  static constexpr int kCount = kColBlocks * kSteps;
  u32 lds;
  typename Mma::Operand pending[kAhead];

  explicit WB_DEVICE LdsOperands(u32 lds) : lds(lds) {
    WB_UNROLL for (int i = 0; i < lesser(kAhead, kCount); ++i) pending[i] = read(i);
  }

  // sum += rows[:, first_depth:] x this tile
  template <class Sum, class Rows>
  WB_DEVICE void multiply(Sum& sum, const Rows& rows, int first_depth = 0) {
    WB_UNROLL for (int i = 0; i < kCount; ++i) {
      arch::keep_order();
      consume(i, sum, rows, first_depth);
    }
  }

  // The same, with other work in the matrix ops' shadow: meanwhile(i) runs after fragment i of
  // kCount, which go across the columns first and then down the depth.
  template <class Sum, class Rows, class Work>
  WB_DEVICE void multiply(Sum& sum, const Rows& rows, int first_depth, Work meanwhile) {
    WB_UNROLL for (int i = 0; i < kCount; ++i) {
      arch::keep_all_order();
      consume(i, sum, rows, first_depth);
      meanwhile(i);
    }
  }

 private:
  template <class Sum, class Rows>
  WB_DEVICE void consume(int i, Sum& sum, const Rows& rows, int first_depth) {
    static_assert(Sum::kColBlocks == kColBlocks);
    const int step = first_depth / Mma::kDepth + i / kColBlocks;
    WB_UNROLL for (int block = 0; block < Sum::kRowBlocks; ++block) {
      auto& fragment = sum.fragments[block * kColBlocks + i % kColBlocks];
      fragment =
          Mma::multiply(rows.fragments[block * Rows::kSteps + step], pending[i % kAhead], fragment);
    }
    if (i + kAhead < kCount) pending[i % kAhead] = read(i + kAhead);
  }

  WB_DEVICE typename Mma::Operand read(u32 i) const {
    const u32 col = i % kColBlocks * Mma::kCols, depth = i / kColBlocks * Mma::kDepth;
    const Position corner = kPlain ? Position{col, depth} : Position{depth, col};
    const auto address_of = [&](Position lane, Position step) {
      return lds_address<Layout>(lds, lane, step + corner);
    };
    if constexpr (kPlain)
      return Mma::read(address_of);
    else
      return Mma::read_transposed(address_of);
  }
};

}  // namespace wb
