// What the wave64 MFMA targets share: counters, loads into LDS, and the MFMA's lane layout.
#pragma once

#include "arch/base.hpp"

namespace wb::arch {
constexpr int kWaveSize = 64;
constexpr u32 kBufferFlags = 0x00020000;  // A raw buffer; any valid data format will do.
}  // namespace wb::arch

#include "arch/amdgpu.hpp"

namespace wb::arch {

// One statement holds the wait and the barrier. A fenced barrier would drain loads into LDS, and
// a bare one would leave LDS reads in flight.
WB_DEVICE void sync() { asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory"); }

// vmcnt counts instructions.
WB_DEVICE void commit_copies() {}
WB_CONSTEXPR int copy_wait_units(int instructions) { return instructions; }
template <int kUnitsLeft>
WB_DEVICE void wait_for_copies_and_sync() {
  constexpr int kLargestCount = 63;
  asm volatile(
      "s_waitcnt vmcnt(%0) lgkmcnt(0)\n\ts_barrier" ::"n"(lesser(kUnitsLeft, kLargestCount))
      : "memory");
}

// Queries are the hardware's B operand and its result's columns, so a lane holds one query.
template <int kSize, int kOperandElements, int kElementBytes = 2>
struct MfmaLayout {
  static_assert(kSize == 16 || kSize == 32);
  static constexpr int kLaneGroups = kWaveSize / kSize;
  static constexpr int kRows = kSize, kCols = kSize, kDepth = kLaneGroups * kOperandElements;
  static constexpr int kRowsPerLane = 1;

  struct OperandLayout {
    static constexpr int kElements = kOperandElements, kRun = kOperandElements;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane % kSize, lane / kSize * kRun}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {0, e}; }
  };
  struct AccumulatorLayout {
    static constexpr int kElements = kSize / kLaneGroups, kRun = 4;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane % kSize, lane / kSize * kRun}; }
    static WB_CONSTEXPR Position of_element(u32 e) {
      return {0, e / kRun * kRun * kLaneGroups + e % kRun};
    }
  };
  static constexpr int kOperandDwords = kOperandElements * kElementBytes / 4;
  using Operand = Vector<u32, kOperandDwords>;
  using Accumulator = Vector<float, AccumulatorLayout::kElements>;

  static WB_CONSTEXPR int row_slot(int) { return 0; }
  static WB_CONSTEXPR u32 chained_depth(u32 col) {
    const u32 group = col / 4 % kLaneGroups, run = col % kDepth / (4 * kLaneGroups);
    return col / kDepth * kDepth + group * kOperandElements + run * 4 + col % 4;
  }
  template <class AddressOf>
  static WB_DEVICE Operand read(AddressOf address_of) {
    return lds_read<kOperandDwords>(address_of(OperandLayout::of_lane(lane_id()), Position{}));
  }
};

// Two matrix ops as one of twice the depth, so that an operand is read 16 bytes at a time.
// The hardware meets the depth in another order, but in the same one for both operands.
template <class Mma>
struct DoubleDepthMma
    : MfmaLayout<Mma::kRows, 16 / sizeof(typename Mma::Element), sizeof(typename Mma::Element)> {
  using Element = typename Mma::Element;
  using Accumulator = typename Mma::Accumulator;

  static WB_DEVICE Accumulator multiply(Vector<u32, 4> rows, Vector<u32, 4> cols, Accumulator c) {
    return Mma::multiply(rows.hi, cols.hi, Mma::multiply(rows.lo, cols.lo, c));
  }
  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    return Mma::across_row(x, op);
  }
};

}  // namespace wb::arch
