// Copies of a tile from memory to LDS through registers: fetch early, store when LDS is free.
#pragma once

#include "tile/lds_layout.hpp"
#include "tile/window.hpp"

namespace wb {

// Each thread takes 16-byte pieces, in row-major order.
template <class Layout, int kThreads>
struct StagedCopy {
  static constexpr int kPiece = 16 / Layout::kSize, kPiecesPerRow = Layout::kCols / kPiece;
  static constexpr int kPieces = Layout::kRows * kPiecesPerRow;
  static constexpr int kRounds = ceil_div(kPieces, kThreads);
  arch::Vector<u32, 4> pieces[kRounds];

  template <class Source>
  WB_DEVICE void fetch(Source source, u32 first_col) {
    WB_UNROLL for (int round = 0; round < kRounds; ++round) {
      pieces[round] = source.template load<4>(position(round) + Position{0, first_col});
    }
  }
  WB_DEVICE void store(u32 lds) const {
    WB_UNROLL for (int round = 0; round < kRounds; ++round) {
      if (kPieces % kThreads == 0 || position(round).row < Layout::kRows)
        arch::lds_write<4>(lds + Layout::offset(position(round)), pieces[round]);
    }
  }

 private:
  static WB_DEVICE Position position(int round) {
    const u32 piece = round * kThreads + arch::thread_id();
    return {piece / kPiecesPerRow, piece % kPiecesPerRow * kPiece};
  }
};

// Turns [depth][col] into the layout's [col][depth], for targets and pipelines with no transposing
// read. Each thread transposes blocks of 4 x kWidth in its registers. The depth is stored in the
// order in which a packed accumulator has it.
template <class Mma, class Layout, int kThreads>
struct TransposingCopy {
  static constexpr int kSize = Layout::kSize, kPerDword = 4 / kSize;
  static constexpr int kCols = Layout::kRows, kQuads = Layout::kCols / 4;
  static constexpr int kWidth = clamp(kCols * kQuads / kThreads, kPerDword, 4 * kPerDword);
  static constexpr int kBlocks = kQuads * kCols / kWidth, kRounds = ceil_div(kBlocks, kThreads);
  arch::Vector<u32, kWidth / kPerDword> blocks[kRounds][4];

  template <class Source>
  WB_DEVICE void fetch(Source source) {
    WB_UNROLL for (int round = 0; round < kRounds; ++round) {
      WB_UNROLL for (u32 row = 0; row < 4; ++row) {
        blocks[round][row] =
            source.template load<kWidth / kPerDword>(position(round) + Position{row, 0});
      }
    }
  }
  WB_DEVICE void store(u32 lds) const {
    WB_UNROLL for (int round = 0; round < kRounds; ++round) {
      const Position at = position(round);
      if (kBlocks % kThreads != 0 && at.col >= kCols) continue;
      WB_UNROLL for (u32 col = 0; col < kWidth; ++col) {
        arch::lds_write<kSize>(
            lds_address<Layout>(lds, {at.col, Mma::chained_depth(at.row)}, {col, 0}),
            column(round, col));
      }
    }
  }

 private:
  WB_DEVICE arch::Vector<u32, kSize> column(int round, u32 col) const {
    arch::Vector<u32, 2> pairs;  // The 16 bits that hold the column, from two rows each.
    WB_UNROLL for (int pair = 0; pair < 2; ++pair) {
      const u32 a = blocks[round][2 * pair][col / kPerDword];
      const u32 b = blocks[round][2 * pair + 1][col / kPerDword];
      pairs[pair] = col * kSize / 2 % 2 ? arch::high_halves(a, b) : arch::low_halves(a, b);
    }
    if constexpr (kSize == 2) {
      return pairs;
    } else {
      arch::Vector<u32, 1> bytes = {};
      WB_UNROLL for (int row = 0; row < 4; ++row) {
        bytes[0] |= (pairs[row / 2] >> (row % 2 * 16 + col % 2 * 8) & 0xFF) << row * 8;
      }
      return bytes;
    }
  }

  // Neighbouring lanes go down the depth, which is where the layout's bytes are adjacent.
  static WB_DEVICE Position position(int round) {
    const u32 block = round * kThreads + arch::thread_id();
    return {block % kQuads * 4, block / kQuads * kWidth};
  }
};

}  // namespace wb
