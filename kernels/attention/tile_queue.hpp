// Tiles that producer lanes copy into LDS, and that consumer waves hand back (sm_90).
#pragma once

#include "arch/sm_90/async.hpp"
#include "attention/arguments.hpp"

namespace wb {

// [kCols / 64][kRows][64]: a box is one panel of 128-byte rows, swizzled by the copy engine.
template <class ElementType, int kRowCount, int kColCount>
struct PanelLayout {
  using Element = ElementType;
  static constexpr int kRows = kRowCount, kCols = kColCount, kSize = sizeof(Element);
  static constexpr int kRowBytes = 128, kPanelCols = kRowBytes / kSize;
  static constexpr int kPanels = kCols / kPanelCols, kPanelBytes = kRows * kRowBytes;
  static constexpr int kBytes = kPanels * kPanelBytes, kRowPeriod = 8, kColPeriod = kPanelCols;
  static_assert(kCols % kPanelCols == 0 && kRows % kRowPeriod == 0);

  static WB_CONSTEXPR u32 offset(Position at) {
    const u32 in_row = at.col % kPanelCols * kSize ^ at.row % kRowPeriod * 16;
    return at.col / kPanelCols * kPanelBytes + at.row * kRowBytes + in_row;
  }
};

// One head of a tensor, described for both copiers.
struct HeadSource {
  const arch::TensorMap& map;
  const TensorArgument& tensor;
  u32 batch, head;
  int rows, cols;
};

// One lane asks the copy engine for a box a panel.
struct BoxCopier {
  static constexpr int kLanes = 1, kRegisters = 24;

  template <class Layout>
  static WB_DEVICE void copy(u32 lds, HeadSource from, u32 first_row, arch::PhaseBarrier landed) {
    landed.arrive_expecting(Layout::kBytes);
    WB_UNROLL for (u32 panel = 0; panel < Layout::kPanels; ++panel) {
      arch::copy_box(lds + panel * Layout::kPanelBytes, from.map, from.batch, from.head,
                     {first_row, panel * Layout::kPanelCols}, landed);
    }
  }
  template <class Layout>
  static WB_DEVICE void prefetch(HeadSource from, u32 first_row) {
    WB_UNROLL for (u32 col = 0; col < Layout::kCols; col += Layout::kPanelCols) {
      arch::prefetch_box(from.map, from.batch, from.head, {first_row, col});
    }
  }
  static WB_DEVICE void before_products() {}
};

// A warpgroup writes the same bytes with cp.async, 16 a lane: the baseline for BoxCopier.
struct AsyncCopier {
  static constexpr int kLanes = arch::kGroupThreads, kRegisters = 40;

  template <class Layout>
  static WB_DEVICE void copy(u32 lds, HeadSource from, u32 first_row, arch::PhaseBarrier landed) {
    constexpr u32 kPieces = Layout::kRowBytes / arch::kCopyBytes, kRoundRows = kLanes / kPieces;
    const auto tile = from.tensor
                          .template window<typename Layout::Element, true>(from.batch, from.head, 0,
                                                                           from.rows, from.cols)
                          .slice_rows(first_row, Layout::kRows);
    const u32 thread = arch::opaque(arch::thread_id()), row = thread / kPieces;
    const u32 col = (thread % kPieces ^ row % Layout::kRowPeriod) * (Layout::kPanelCols / kPieces);
    const u32 wave_lds = lds + (thread - arch::lane_id()) * arch::kCopyBytes;
    WB_UNROLL for (u32 first = 0; first < Layout::kRows; first += kRoundRows) {
      WB_UNROLL for (u32 left = 0; left < Layout::kCols; left += Layout::kPanelCols) {
        arch::copy_to_lds(wave_lds + Layout::offset({first, left}), tile.span(),
                          tile.offset({first + row, left + col}));
      }
    }
    landed.arrive_after_copies();
  }
  template <class Layout>
  static WB_DEVICE void prefetch(HeadSource, u32) {}
  // The tensor cores see what lanes wrote only after this fence.
  static WB_DEVICE void before_products() { arch::publish_to_engines(); }
};

// Tiles in kStages slots, used in turn. Each producer and consumer keeps its own place.
template <class Layout, int kStages, class Copier>
struct TileQueue {
  static constexpr int kBytes = kStages * Layout::kBytes;
  static constexpr int kBarrierBytes = 2 * kStages * arch::PhaseBarrier::kBytes;
  u32 tiles, barriers, stage = 0, parity = 0;

  WB_DEVICE void initialise(u32 releases) const {
    WB_UNROLL for (int slot = 0; slot < kStages; ++slot) {
      landed(slot).initialise(Copier::kLanes);
      released(slot).initialise(releases);
    }
  }

  // The producers' side. What they store between the two calls, consumers see after await().
  WB_DEVICE void await_room() const { released(stage).wait(parity ^ 1); }
  WB_DEVICE void issue(HeadSource from, u32 first_row) {
    Copier::template copy<Layout>(current(), from, first_row, landed(stage));
    advance();
  }
  WB_DEVICE void issue_nothing() const { landed(stage).arrive(); }

  // The consumers' side.
  WB_DEVICE u32 await() const {
    landed(stage).wait(parity);
    Copier::before_products();
    return current();
  }
  WB_DEVICE void release(bool this_lane_counts) {
    released(stage).arrive(this_lane_counts);
    advance();
  }

 private:
  WB_DEVICE u32 current() const { return tiles + stage * Layout::kBytes; }
  WB_DEVICE arch::PhaseBarrier landed(u32 slot) const {
    return {barriers + slot * arch::PhaseBarrier::kBytes};
  }
  WB_DEVICE arch::PhaseBarrier released(u32 slot) const { return landed(kStages + slot); }
  WB_DEVICE void advance() {
    stage = stage + 1 == kStages ? 0 : stage + 1;
    parity ^= stage == 0;
  }
};

}  // namespace wb
