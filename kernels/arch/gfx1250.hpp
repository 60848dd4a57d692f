// gfx1250 (MI455X): wave32 and WMMA. arch.hpp describes the interface.
#pragma once

#include "arch/base.hpp"

namespace wb::arch {
constexpr int kWaveSize = 32;
constexpr u32 kBufferFlags = 0;
}  // namespace wb::arch

#include "arch/amdgpu.hpp"

namespace wb::arch {

WB_DEVICE float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }

WB_DEVICE void sync() {
  asm volatile("s_wait_dscnt 0\n\ts_barrier_signal -1\n\ts_barrier_wait -1" ::: "memory");
}

// Each 8 lanes read an 8 x 8 block, a row a lane, and get one of its columns each.
WB_DEVICE Vector<u32, 4> lds_read_transposed(WB_LDS Vector<short, 8>* __restrict__ source) {
  return __builtin_bit_cast(Vector<u32, 4>, __builtin_amdgcn_ds_load_tr16_b128_v8i16(source));
}

// Queries are the hardware's B operand and its result's columns, so a lane holds one query.
template <class ElementType, int kSize>
struct Mma {
  static_assert(kSize == 16, "WMMA tiles are 16 x 16");
  using Element = ElementType;
  static constexpr int kRows = 16, kCols = 16, kDepth = 32, kRowsPerLane = 1;

  template <int kCount>
  struct RunsOfEight {
    static constexpr int kElements = kCount, kRun = 8;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane % 16, lane / 16 * 8}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {0, e / 8 * 16 + e % 8}; }
  };
  using OperandLayout = RunsOfEight<16>;
  using AccumulatorLayout = RunsOfEight<8>;
  using Operand = Vector<u32, 8>;
  using Accumulator = Vector<float, 8>;

  static WB_CONSTEXPR int row_slot(int) { return 0; }
  static WB_CONSTEXPR u32 chained_depth(u32 col) { return col; }

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
    if constexpr (kSame<Element, Half>)
      return __builtin_amdgcn_wmma_f32_16x16x32_f16(
          false, __builtin_bit_cast(Vector<_Float16, 16>, cols), false,
          __builtin_bit_cast(Vector<_Float16, 16>, rows), 0, c, false, false);
    else
      return __builtin_amdgcn_wmma_f32_16x16x32_bf16(
          false, __builtin_bit_cast(Vector<__bf16, 16>, cols), false,
          __builtin_bit_cast(Vector<__bf16, 16>, rows), 0, c, false, false);
  }

  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    const auto halves = __builtin_amdgcn_permlane16_swap(as_bits(x), as_bits(x), false, false);
    return op(as_float(halves[0]), as_float(halves[1]));
  }

  template <class AddressOf>
  static WB_DEVICE Operand read(AddressOf address_of) {
    const Position first = OperandLayout::of_lane(lane_id());
    return join(lds_read<4>(address_of(first, {})), lds_read<4>(address_of(first, {0, 16})));
  }

  template <class AddressOf>
  static WB_DEVICE Operand read_transposed(AddressOf address_of) {
    const u32 lane = lane_id();
    const Position first = {lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8};
    return join(lds_read_transposed(lds_pointer<Vector<short, 8>>(address_of(first, {}))),
                lds_read_transposed(lds_pointer<Vector<short, 8>>(address_of(first, {16, 0}))));
  }

 private:
  static WB_DEVICE Operand join(Vector<u32, 4> low, Vector<u32, 4> high) {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
  }
};

}  // namespace wb::arch
