// Where a tile's elements lie in LDS. A layout has kRows, kCols, kBytes and offset(position), in
// bytes; its pattern repeats every kRowPeriod rows and kColPeriod columns.
// One that memory is copied straight into also says what each wave-wide chunk holds:
// chunk_offset(chunk), and source(chunk, byte), the position that belongs at that byte.
#pragma once

#include "arch/arch.hpp"
#include "tile/descriptor.hpp"

namespace wb {

using arch::kBankRowBytes;

// Row-major, with groups of kGroup elements moved by XOR inside their row.
template <class Element, int kRowCount, int kColCount, int kGroup, int kPeriod,
          int kRowsPerStep = greater<int>(1, kBankRowBytes / (kPeriod * kGroup * sizeof(Element)))>
struct SwizzledLayout {
  static constexpr int kRows = kRowCount, kCols = kColCount, kSize = sizeof(Element);
  static constexpr int kBytes = kRows * kCols * kSize;
  static constexpr int kRowPeriod = kPeriod * kRowsPerStep, kColPeriod = kPeriod * kGroup;

  static WB_CONSTEXPR auto descriptor() {
    const auto rows =
        strided(tuple(Number<kRows>{}, Number<kCols>{}), tuple(Number<kCols>{}, Number<1>{}));
    const auto groups = unmerge<1>(rows, Number<kCols / kGroup>{}, Number<kGroup>{});
    return merge<1>(swizzle<0, 1, kPeriod, kRowsPerStep>(groups));
  }
  static WB_CONSTEXPR u32 offset(Position at) {
    return descriptor().offset({at.row, at.col}) * kSize;
  }

  // The write is linear, so the XOR goes into the source address. It is its own inverse.
  template <int kChunkBytes>
  static WB_CONSTEXPR u32 chunk_offset(u32 chunk) {
    return chunk * kChunkBytes;
  }
  template <int kChunkBytes>
  static WB_CONSTEXPR Position source(u32 chunk, u32 byte) {
    const u32 element = (chunk * kChunkBytes + byte) / kSize, row = element / kCols;
    return {row, descriptor().offset({row, element % kCols}) - row * kCols};
  }
};

// The longest period that stays inside a row of this many groups.
WB_CONSTEXPR int whole_row_period(int groups) { return groups & -groups; }

// [kCols / 8][kRows + 1][8]: the pad row starts each group of columns on other banks.
template <class Element, int kRowCount, int kColCount>
struct PadRowLayout {
  static constexpr int kRows = kRowCount, kCols = kColCount, kSize = sizeof(Element);
  static constexpr int kGroup = 16 / kSize, kGroupStride = (kRows + 1) * kGroup;
  static constexpr int kBytes = kCols / kGroup * kGroupStride * kSize;
  static constexpr int kRowPeriod = 1, kColPeriod = kGroup;

  static WB_CONSTEXPR u32 offset(Position at) {
    const auto groups = strided(tuple(Number<kRows>{}, Number<kCols / kGroup>{}, Number<kGroup>{}),
                                tuple(Number<kGroup>{}, Number<kGroupStride>{}, Number<1>{}));
    return merge<1>(groups).offset({at.row, at.col}) * kSize;
  }
};

// Short rows in wave-wide chunks, with 16 bytes of padding after each. Neighbouring rows are dealt
// to kWays different chunks, so the padding puts them on different banks.
template <class Element, int kRowCount, int kColCount, int kChunk>
struct PadChunkLayout {
  static constexpr int kRows = kRowCount, kCols = kColCount, kSize = sizeof(Element);
  static constexpr int kRowBytes = kCols * kSize, kRowsPerChunk = kChunk / kRowBytes;
  static constexpr int kChunks = kRows / kRowsPerChunk, kFragmentRows = 32;
  static constexpr int kWays =
      lesser(kChunks, greater(kRowBytes / 16, kFragmentRows / kRowsPerChunk));
  static constexpr int kChunkStride = kChunk + 16, kBytes = kChunks * kChunkStride;
  static constexpr int kRowPeriod = kWays * kRowsPerChunk, kColPeriod = 1;

  static WB_CONSTEXPR u32 offset(Position at) {
    const auto dealt = strided(
        tuple(Number<kChunks / kWays>{}, Number<kRowsPerChunk>{}, Number<kWays>{}, Number<kCols>{}),
        tuple(Number<kWays * kChunkStride>{}, Number<kRowBytes>{}, Number<kChunkStride>{},
              Number<kSize>{}));
    return merge<0>(merge<0>(dealt)).offset({at.row, at.col});
  }
  template <int kChunkBytes>
  static WB_CONSTEXPR u32 chunk_offset(u32 chunk) {
    static_assert(kChunkBytes == kChunk);
    return chunk * kChunkStride;
  }
  template <int kChunkBytes>
  static WB_CONSTEXPR Position source(u32 chunk, u32 byte) {
    return {(chunk / kWays * kRowsPerChunk + byte / kRowBytes) * kWays + chunk % kWays,
            byte % kRowBytes / kSize};
  }
};

// The address of lane + step, where step is a constant. Whole periods of it become the
// instruction's immediate offset, so that a tile's accesses share a few address registers.
template <class Layout>
WB_DEVICE LdsAddress lds_address(u32 lds, Position lane, Position step) {
  const Position near = {step.row % Layout::kRowPeriod, step.col % Layout::kColPeriod};
  const Position far = {step.row - near.row, step.col - near.col};
  return {lds + Layout::offset(lane + near), Layout::offset(far)};
}

// Equal LDS slots that are used in turn.
template <int kSlots, int kSlotBytes>
struct LdsRing {
  u32 base, offset = 0;

  WB_DEVICE u32 current() const { return base + offset; }
  WB_DEVICE u32 next() const { return base + next_offset(); }
  WB_DEVICE void advance() { offset = next_offset(); }

 private:
  WB_DEVICE u32 next_offset() const {
    if constexpr (kSlots == 2) return offset ^ kSlotBytes;
    return offset == (kSlots - 1) * kSlotBytes ? 0 : offset + kSlotBytes;
  }
};

}  // namespace wb
