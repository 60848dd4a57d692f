// A warpgroup's asynchronous products with tiles in a PanelLayout, and its output (sm_90).
#pragma once

#include "arch/sm_90/wgmma.hpp"
#include "tile/number.hpp"
#include "tile/register_tile.hpp"

namespace wb {

// The warpgroup's 64 rows of a tile that stays in LDS.
template <class Layout>
struct RowsInLds {
  arch::MatrixDescriptor first;

  WB_DEVICE void take(u32 lds, u32 wave_row) {
    first = arch::MatrixDescriptor::at(lds + wave_row / 64 * 64 * Layout::kRowBytes, 0);
  }
  WB_DEVICE auto step(u32 depth) const { return first + Layout::offset({0, depth}); }
};

template <class Mma, class Layout>
struct RowsInRegisters {
  OperandTile<Mma, Mma::kRows, Layout::kCols> tile;

  WB_DEVICE void take(u32 lds, u32 wave_row) { tile.template read<Layout>(lds, wave_row); }
  WB_DEVICE auto step(u32 depth) const { return tile.fragments[depth / Mma::kDepth]; }
};

// Starts sum = kSign * rows x the tile [col][depth].
template <class Mma, class Layout, int kSign, class Sum, class Rows>
WB_DEVICE void start_product(Sum& sum, const Rows& rows, u32 lds) {
  const auto cols = arch::MatrixDescriptor::at(lds, 0);
  arch::begin_products();
  for_each_number<Layout::kCols / Mma::kDepth>([&](auto step) {
    constexpr u32 kDepth = decltype(step)::kValue * Mma::kDepth;
    arch::start_product<typename Mma::Element, kDepth != 0, kSign, false>(
        sum.fragments, rows.step(kDepth), cols + Layout::offset({0, kDepth}));
  });
  arch::commit_products();
}

// Starts sum += rows x the tile [depth][col].
template <class Mma, class Layout, class Sum, class Rows>
WB_DEVICE void start_adding_product(Sum& sum, const Rows& rows, u32 lds) {
  const auto cols = arch::MatrixDescriptor::at(lds, Layout::kPanelBytes);
  arch::pin(sum.fragments);
  arch::begin_products();
  WB_UNROLL for (u32 step = 0; step < Rows::kSteps; ++step) {
    arch::start_product<typename Mma::Element, true, 1, true>(
        sum.fragments, rows.fragments[step], cols + Layout::offset({step * Mma::kDepth, 0}));
  }
  arch::commit_products();
}

// kLater products were started after this one, and may still run.
template <int kLater = 0, class Sum>
WB_DEVICE void await_product(Sum& sum) {
  arch::wait_for_products<kLater>();
  arch::pin(sum.fragments);
}

// The four lanes of a row each hold 4 bytes of every 16. They trade until each has whole pieces,
// so that a quarter as many stores fill whole sectors.
template <class Packed, class Target>
WB_DEVICE void store_in_pieces(const Packed& packed, Target target, u32 first_row) {
  const u32 lane = arch::lane_id();
  WB_UNROLL for (u32 block = 0; block < Packed::kSteps; block += 2) {
    WB_UNROLL for (u32 slot = 0; slot < 2; ++slot) {
      arch::Vector<u32, 4> piece;
      WB_UNROLL for (int i = 0; i < 4; ++i) piece[i] =
          packed.fragments[block + i / 2][i % 2 * 2 + slot];
      WB_UNROLL for (int bit = 1; bit <= 2; ++bit) {
        WB_UNROLL for (int i = 0; i < 4; ++i) {
          if (i & bit) continue;
          const bool upper = lane & bit;
          const u32 taken = arch::from_lane_xor(upper ? piece[i] : piece[i + bit], bit);
          piece[i] = upper ? taken : piece[i];
          piece[i + bit] = upper ? piece[i + bit] : taken;
        }
      }
      target.template store<4>({first_row + lane / 4 + 8 * slot, 16 * block + lane % 4 * 8}, piece);
    }
  }
}

}  // namespace wb
