// One wave's tiles in registers, as grids of the matrix op's fragments.
#pragma once

#include "tile/lds_layout.hpp"
#include "tile/window.hpp"

namespace wb {

// Q or P: kRows x kDepth elements, packed.
template <class Mma, int kRows, int kDepth>
struct OperandTile {
  using Layout = typename Mma::OperandLayout;
  static constexpr int kRowBlocks = kRows / Mma::kRows, kSteps = kDepth / Mma::kDepth;
  static constexpr int kPerDword = 4 / sizeof(typename Mma::Element);
  static constexpr int kDwords = Layout::kElements / kPerDword;
  typename Mma::Operand fragments[kRowBlocks * kSteps];

  template <class Source>
  WB_DEVICE void load(Source source, u32 first_row) {
    constexpr int kRunDwords = Layout::kRun / kPerDword;
    const Position lane = Layout::of_lane(arch::lane_id()) + Position{first_row, 0};
    WB_UNROLL for (int f = 0; f < kRowBlocks * kSteps; ++f) {
      WB_UNROLL for (int first = 0; first < kDwords; first += kRunDwords) {
        const auto run = source.template load<kRunDwords>(lane + corner(f) +
                                                          Layout::of_element(first * kPerDword));
        WB_UNROLL for (int i = 0; i < kRunDwords; ++i) fragments[f][first + i] = run[i];
      }
    }
  }

  template <class LdsLayout>
  WB_DEVICE void read(u32 lds, u32 first_row) {
    WB_UNROLL for (int f = 0; f < kRowBlocks * kSteps; ++f) {
      fragments[f] = Mma::read([&](Position lane, Position step) {
        return lds_address<LdsLayout>(lds, lane + Position{first_row, 0}, step + corner(f));
      });
    }
  }

  WB_DEVICE void negate() {
    constexpr u32 kSigns = kPerDword == 2 ? 0x80008000 : 0x80808080;
    WB_UNROLL for (int f = 0; f < kRowBlocks * kSteps; ++f) {
      WB_UNROLL for (int i = 0; i < kDwords; ++i) {
        const u32 nonzero = (fragments[f][i] & ~kSigns) + ~kSigns;  // Carries into the signs.
        fragments[f][i] ^= kPerDword == 2 || Float8::kHasMinusZero ? kSigns : kSigns & nonzero;
      }
    }
  }

 private:
  static WB_CONSTEXPR Position corner(u32 f) {
    return {f / kSteps * Mma::kRows, f % kSteps * Mma::kDepth};
  }
};

// S or O: kRows x kCols floats. A lane has a part of kSlots rows. Visitors get an element's slot
// and its column less lane_col(); both are constants once the loops are unrolled.
template <class Mma, int kRows, int kCols>
struct AccumulatorTile {
  using Layout = typename Mma::AccumulatorLayout;
  static constexpr int kRowBlocks = kRows / Mma::kRows, kColBlocks = kCols / Mma::kCols;
  static constexpr int kSlots = kRowBlocks * Mma::kRowsPerLane;
  typename Mma::Accumulator fragments[kRowBlocks * kColBlocks] = {};

  static WB_DEVICE u32 lane_col() { return Layout::of_lane(arch::lane_id()).col; }
  static WB_DEVICE u32 row_of(int slot) {
    constexpr int kSlotRows = Mma::kRows / Mma::kRowsPerLane;
    return Layout::of_lane(arch::lane_id()).row + slot * kSlotRows;
  }

  // x = f(x, slot, col)
  template <class F>
  WB_DEVICE void transform(F f) {
    WB_UNROLL for (int block = 0; block < kRowBlocks * kColBlocks; ++block) {
      WB_UNROLL for (int e = 0; e < Layout::kElements; ++e) {
        fragments[block][e] = f(fragments[block][e], slot(block, e), col(block, e));
      }
    }
  }

  // Folds this lane's part of each row.
  template <class Op>
  WB_DEVICE void fold_rows(float (&results)[kSlots], Op op) const {
    WB_UNROLL for (int block = 0; block < kRowBlocks * kColBlocks; ++block) {
      WB_UNROLL for (int e = 0; e < Layout::kElements; ++e) {
        results[slot(block, e)] = op(results[slot(block, e)], fragments[block][e]);
      }
    }
  }

  // Rounds to the element type. No value changes lane, so the depth is in chained order.
  WB_DEVICE OperandTile<Mma, kRows, kCols> as_operand() const {
    using Packed = OperandTile<Mma, kRows, kCols>;
    constexpr int kBlockDwords = Layout::kElements / Packed::kPerDword;
    Packed packed;
    WB_UNROLL for (int i = 0; i < kRowBlocks * kColBlocks * kBlockDwords; ++i) {
      packed.fragments[i / Packed::kDwords][i % Packed::kDwords] =
          weights(i / kBlockDwords, i % kBlockDwords * Packed::kPerDword);
    }
    return packed;
  }

  // `target` is a Window, or has its Element and store().
  template <class Target>
  WB_DEVICE void store(Target target, u32 first_row) const {
    using Element = typename Target::Element;
    constexpr int kPerDword = 4 / sizeof(Element), kRunDwords = Layout::kRun / kPerDword;
    WB_UNROLL for (int block = 0; block < kRowBlocks * kColBlocks; ++block) {
      WB_UNROLL for (int e = 0; e < Layout::kElements; e += Layout::kRun) {
        arch::Vector<u32, kRunDwords> run;
        WB_UNROLL for (int i = 0; i < kRunDwords; ++i) {
          run[i] = dword<Element>(block, e + kPerDword * i);
        }
        target.template store<kRunDwords>(
            {first_row + row_of(slot(block, e)), lane_col() + col(block, e)}, run);
      }
    }
  }

 private:
  static WB_CONSTEXPR int slot(int block, int e) {
    return block / kColBlocks * Mma::kRowsPerLane + Mma::row_slot(e);
  }
  static WB_CONSTEXPR int col(int block, int e) {
    return block % kColBlocks * Mma::kCols + Layout::of_element(e).col;
  }
  WB_DEVICE u32 weights(int block, int e) const {
    if constexpr (requires { Mma::pack_weights(0, 0); })
      return Mma::pack_weights(fragments[block][e], fragments[block][e + 1]);
    else
      return dword<typename Mma::Element>(block, e);
  }
  template <class Element>
  WB_DEVICE u32 dword(int block, int e) const {
    const auto& x = fragments[block];
    if constexpr (sizeof(Element) == 1)
      return arch::pack<Element>(x[e], x[e + 1], x[e + 2], x[e + 3]);
    else if constexpr (sizeof(Element) == 2)
      return arch::pack<Element>(x[e], x[e + 1]);
    else
      return arch::as_bits(x[e]);
  }
};

}  // namespace wb
