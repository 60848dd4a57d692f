// sm_90's fp8 matrix op: two m16n8k32 side by side. An operand's dwords lie as they do for 16-bit
// elements, so a lane needs four adjacent keys of P, where QK leaves it two pairs.
#pragma once

#include "arch/relayout.hpp"
#include "arch/sm_90/core.hpp"

namespace wb::arch {

// Rounds to nearest even, and saturates.
template <class Element>
WB_DEVICE u32 pack(float a, float b, float c, float d) {
  static_assert(kSame<Element, Float8>);
  u32 four;
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
      "  cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
      : "=r"(four)
      : "f"(a), "f"(b), "f"(c), "f"(d));
  return four;
}

// Each hex digit of the selector picks one of the eight bytes of b:a.
WB_DEVICE u32 pick_bytes(u32 a, u32 b, u32 selector) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(selector));
  return a;
}

WB_DEVICE void multiply_fp8(Vector<u32, 4> rows, u32 near_cols, u32 far_cols, float& upper_left,
                            float& upper_right, float& lower_left, float& lower_right) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(upper_left), "+f"(upper_right), "+f"(lower_left), "+f"(lower_right)
      : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(near_cols), "r"(far_cols));
}

template <>
struct Mma<Float8, 16> {
  using Element = Float8;
  using Wide = Mma;
  using Pairs = Mma<Half, 16>;  // ldmatrix moves bytes two at a time.
  static constexpr int kRows = 16, kCols = 16, kDepth = 32, kRowsPerLane = 2;

  struct OperandLayout {
    static constexpr int kElements = 16, kRun = 4;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane / 4, lane % 4 * 4}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {e / 4 % 2 * 8, e / 8 * 16 + e % 4}; }
  };
  // Numbered so that the four elements which are packed into a dword share a row.
  struct AccumulatorLayout {
    static constexpr int kElements = 8, kRun = 2;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane / 4, lane % 4 * 2}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {e / 4 * 8, e / 2 % 2 * 8 + e % 2}; }
  };
  using Operand = Vector<u32, 4>;
  using Accumulator = Vector<float, 8>;

  static WB_CONSTEXPR int row_slot(int e) { return e / 4; }

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
    multiply_fp8(rows, cols[0], cols[2], c[0], c[1], c[4], c[5]);
    multiply_fp8(rows, cols[1], cols[3], c[2], c[3], c[6], c[7]);
    return c;
  }
  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    return Pairs::across_row(x, op);
  }
  template <class AddressOf>
  static WB_DEVICE Operand read(AddressOf address_of) {
    return Pairs::read([&](Position lane, Position step) {
      return address_of(Position{lane.row, 2 * lane.col}, step);
    });
  }

  // Lane t of a row's four has keys 2t, 2t + 1, 8 + 2t and 9 + 2t, and needs 4t to 4t + 3. A
  // shuffle carries one pair for both of its rows, so each dword costs one.
  template <Relayout kHow>
  static WB_DEVICE Operand to_plain_order(Operand x) {
    static_assert(kHow == Relayout::kBpermute);
    constexpr u32 kLows = 0x5410, kHighs = 0x7632, kSwapped = 0x4444;
    const u32 lane = lane_id(), source = lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2;
    const u32 sent_first = lane % 2 ? kHighs : kLows, order = lane & 2 ? kSwapped : 0;
    WB_UNROLL for (int i = 0; i < 4; i += 2) {
      const u32 first = from_lane(pick_bytes(x[i], x[i + 1], sent_first), source);
      const u32 second =
          from_lane(pick_bytes(x[i], x[i + 1], sent_first ^ kLows ^ kHighs), source ^ 1);
      x[i] = pick_bytes(first, second, kLows ^ order);
      x[i + 1] = pick_bytes(first, second, kHighs ^ order);
    }
    return x;
  }
  static WB_DEVICE void write_run(LdsAddress address, u16 pair) {
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(address.sum()), "h"(pair) : "memory");
  }
};

// The op for PV. ldmatrix transposes pairs of bytes, so a lane gets two columns of V. One op takes
// the even columns and the other the odd ones, which leaves a lane four adjacent columns of O.
struct TransposedFp8Mma : Mma<Float8, 16> {
  struct AccumulatorLayout {
    static constexpr int kElements = 8, kRun = 4;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane / 4, lane % 4 * 4}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {e / 4 * 8, e % 4}; }
  };

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
    multiply_fp8(rows, cols[0], cols[2], c[0], c[2], c[4], c[6]);
    multiply_fp8(rows, cols[1], cols[3], c[1], c[3], c[5], c[7]);
    return c;
  }

  // Two blocks give lane t keys 4t to 4t + 3. Lanes 2 and 3 get their later pair first, so that
  // the eight rows of a block differ modulo 8 and fall on different banks.
  template <class AddressOf>
  static WB_DEVICE Operand read_transposed(AddressOf address_of) {
    const Operand blocks = Pairs::read_transposed([&](Position lane, Position step) {
      const u32 t = lane.row % 8 / 2, pair = lane.row / 8 ^ t / 2;
      return address_of(Position{2 * lane.col + 4 * t + 2 * pair + lane.row % 2, 0}, step);
    });
    const u32 evens = lane_id() & 2 ? 0x2064 : 0x6420, odds = evens + 0x1111;
    return {pick_bytes(blocks[0], blocks[2], evens), pick_bytes(blocks[0], blocks[2], odds),
            pick_bytes(blocks[1], blocks[3], evens), pick_bytes(blocks[1], blocks[3], odds)};
  }
};

}  // namespace wb::arch
