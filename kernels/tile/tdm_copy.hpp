// Copies of a tile by the tensor data mover (TDM): one box a wave, written densely into LDS.
#pragma once

#include "tile/async_copy.hpp"
#include "tile/lds_layout.hpp"

namespace wb {

// Row-major, with kPad bytes after each kInterval. These are all the layouts that TDM can write:
// it has no XOR, so padding is its only way to spread rows over the banks.
template <class ElementType, int kRowCount, int kColCount, int kInterval = 8, int kPad = 0>
struct BoxLayout {
  using Element = ElementType;
  static constexpr int kRows = kRowCount, kCols = kColCount, kSize = sizeof(Element);
  static constexpr arch::BoxPadding kPadding = {kInterval, kPad};
  static_assert(kPadding.possible(), "TDM cannot write this padding");

  static constexpr int kRowBytes = kCols * kSize;
  static constexpr int kBytes = kRows * kRowBytes + kRows * kRowBytes / kInterval * kPad;
  static constexpr int kRowPeriod = kInterval / lesser(kInterval, whole_row_period(kRowBytes));
  static constexpr int kColPeriod = !kPad || kInterval % kRowBytes == 0 ? 1 : kInterval / kSize;

  static WB_CONSTEXPR u32 offset(Position at) {
    constexpr u32 kDense = kRowPeriod * kRowBytes, kPitch = kDense + kDense / kInterval * kPad;
    const u32 within = at.row % kRowPeriod * kRowBytes + at.col * kSize;
    return at.row / kRowPeriod * kPitch + within + (kColPeriod > 1 ? within / kInterval * kPad : 0);
  }
};

// Where the row stride of a box comes from. Only the first is right.
struct DescriptorStrides {
  template <class View>
  static WB_CONSTEXPR u32 row_stride(View view) {
    return stride<0>(view);
  }
};
// Takes the rows to be packed, which they are not once heads are interleaved.
struct ShapeStrides {
  template <class View>
  static WB_CONSTEXPR u32 row_stride(View view) {
    return view.template length<1>();
  }
};
// Asks the view that asynchronous loads use, in which a step down is also a step sideways.
struct SwizzledStrides {
  template <class View>
  static WB_CONSTEXPR u32 row_stride(View view) {
    constexpr int kPiece = 8, kPieces = decltype(view.template length<1>())::kValue / kPiece;
    const auto pieces = unmerge<1>(view, Number<kPieces>{}, Number<kPiece>{});
    return stride<0>(merge<1>(swizzle<0, 1, whole_row_period(kPieces)>(pieces)));
  }
};

// The waves take turns of kTurnRows rows. A wave's rows land one after another in its own strip of
// the layout, so the tile is row-major only if each wave has a single turn.
template <class Layout, int kWaves, class Strides = DescriptorStrides,
          int kTurnRows = Layout::kRows / kWaves>
struct BoxCopy {
  static constexpr u32 kStripRows = Layout::kRows / kWaves, kTurns = kStripRows / kTurnRows;
  static_assert(kStripRows * kWaves == Layout::kRows && kTurns * kTurnRows == kStripRows);
  static_assert(kStripRows % Layout::kRowPeriod == 0, "the padding starts afresh with each box");
  static constexpr int kWaitUnits = 1;
  u32 wave;

  WB_DEVICE void issue(u32 lds, Window<typename Layout::Element, true> source,
                       u32 first_col = 0) const {
    const auto view =
        strided(tuple(source.rows, Number<Layout::kCols>{}), tuple(source.row_stride, Number<1>{}));
    const u32 row_stride = Strides::row_stride(view);
    const auto rest = source.slice_rows(wave * kTurnRows, Layout::kRows);
    arch::Box box = {rest.origin + first_col,
                     {Layout::kCols, kTurnRows},
                     {u32(source.cols - lesser<int>(first_col, source.cols)), u32(rest.rows)},
                     {row_stride}};
    if constexpr (kTurns > 1) {
      constexpr u32 kRoundRows = kWaves * kTurnRows;
      box.lengths[2] = kTurns;
      box.inside[2] = (rest.rows + kRoundRows - kTurnRows) / kRoundRows;  // Whole turns only.
      box.strides[1] = kRoundRows * row_stride;
    }
    arch::copy_box_to_lds<typename Layout::Element>(lds + Layout::offset({wave * kStripRows, 0}),
                                                    box, Layout::kPadding);
  }
};

// Boxes have a counter of their own.
template <class Layout, int kWaves, class Strides, int kTurnRows, int kUnits = 0>
WB_DEVICE void await(const BoxCopy<Layout, kWaves, Strides, kTurnRows>&, InFlight<kUnits> = {}) {
  arch::wait_for_boxes_and_sync<kUnits>();
}

}  // namespace wb
