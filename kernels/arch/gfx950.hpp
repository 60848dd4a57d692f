// gfx950 (MI350X, MI355X). arch.hpp describes the interface.
#pragma once

namespace wb::arch {
constexpr int kBankRowBytes = 256;
}  // namespace wb::arch

#include "arch/cdna.hpp"
#include "arch/relayout.hpp"

namespace wb::arch {

// The NaN-propagating form needs no instruction to quiet its inputs first.
WB_DEVICE float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }

// Lane l's bytes land at wave_address + l * kCopyBytes.
constexpr int kCopyBytes = 16;
WB_DEVICE void copy_to_lds(u32 wave_address, GlobalSpan span, u32 offset) {
  __builtin_amdgcn_raw_ptr_buffer_load_lds(span.resource, lds_pointer<void>(wave_address), 16,
                                           offset, 0, 0, 0);
}

// Each 16 lanes read a 4 x 16 block, four elements a lane, and get one of its columns each.
// Without __restrict__ the compiler drains every load into LDS before this read.
WB_DEVICE Vector<u32, 2> lds_read_transposed(WB_LDS Vector<short, 4>* __restrict__ source) {
  return __builtin_bit_cast(Vector<u32, 2>, __builtin_amdgcn_ds_read_tr16_b64_v4i16(source));
}

// Each 16 lanes read an 8 x 16 block, eight bytes a lane, and get one of its columns each.
WB_DEVICE Vector<u32, 2> lds_read_transposed(WB_LDS Vector<int, 2>* __restrict__ source) {
  return __builtin_bit_cast(Vector<u32, 2>, __builtin_amdgcn_ds_read_tr8_b64_v2i32(source));
}

template <class ElementType, int kSize>
struct Mma : MfmaLayout<kSize, 8, sizeof(ElementType)> {
  using Element = ElementType;
  using Layout = MfmaLayout<kSize, 8, sizeof(Element)>;
  using typename Layout::Accumulator;
  using typename Layout::Operand;
  using Wide = Select<kSame<Element, Float8>, DoubleDepthMma<Mma>, Mma>;

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
    if constexpr (kSame<Element, Float8>) {
      const auto a = __builtin_bit_cast(long, cols), b = __builtin_bit_cast(long, rows);
      if constexpr (kSize == 32)
        return __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(a, b, c, 0, 0, 0);
      else
        return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, 0, 0, 0);
    } else if constexpr (kSame<Element, Half>) {
      const auto a = __builtin_bit_cast(Vector<_Float16, 8>, cols);
      const auto b = __builtin_bit_cast(Vector<_Float16, 8>, rows);
      if constexpr (kSize == 32)
        return __builtin_amdgcn_mfma_f32_32x32x16_f16(a, b, c, 0, 0, 0);
      else
        return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
    } else {
      const auto a = __builtin_bit_cast(Vector<__bf16, 8>, cols);
      const auto b = __builtin_bit_cast(Vector<__bf16, 8>, rows);
      if constexpr (kSize == 32)
        return __builtin_amdgcn_mfma_f32_32x32x16_bf16(a, b, c, 0, 0, 0);
      else
        return __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, 0, 0, 0);
    }
  }

  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    if constexpr (kSize == 16) {
      const auto quarters = __builtin_amdgcn_permlane16_swap(as_bits(x), as_bits(x), false, false);
      x = op(as_float(quarters[0]), as_float(quarters[1]));
    }
    const auto halves = __builtin_amdgcn_permlane32_swap(as_bits(x), as_bits(x), false, false);
    return op(as_float(halves[0]), as_float(halves[1]));
  }

  template <class AddressOf>
  static WB_DEVICE Operand read_transposed(AddressOf address_of) {
    const u32 lane = lane_id(), first_col = lane % kSize / 16 * 16;
    if constexpr (sizeof(Element) == 1) {
      const u32 e = lane % 16 / 2, depth = e / 4 * Layout::kDepth / 2 + lane / kSize * 4 + e % 4;
      return lds_read_transposed(
          lds_pointer<Vector<int, 2>>(address_of({depth, first_col + lane % 2 * 8}, {})));
    } else {
      const Position first = {lane / kSize * 4 + lane % 16 / 4, first_col + lane % 4 * 4};
      const Position next = {Layout::kDepth / 2, 0};
      const auto low = lds_read_transposed(lds_pointer<Vector<short, 4>>(address_of(first, {})));
      const auto high = lds_read_transposed(lds_pointer<Vector<short, 4>>(address_of(first, next)));
      return __builtin_shufflevector(low, high, 0, 1, 2, 3);
    }
  }

  template <class AddressOf>
  static WB_DEVICE Operand read_transposed_in_order(AddressOf address_of) {
    static_assert(sizeof(Element) == 1);
    const u32 lane = lane_id();
    const Position first = {lane / kSize * 8 + lane % 16 / 2,
                            lane % kSize / 16 * 16 + lane % 2 * 8};
    return lds_read_transposed(lds_pointer<Vector<int, 2>>(address_of(first, {})));
  }

  // Count keys in fours, and the n lane groups of a row by g. A packed fp8 accumulator has the
  // fours g and g + n in its two dwords, and an operand in plain order has 2g and 2g + 1.
  template <Relayout kHow>
  static WB_DEVICE Operand to_plain_order(Operand x) {
    const u32 lane = lane_id();
    const bool upper = lane >= 32;
    if constexpr (kHow == Relayout::kPermlane) {
      x = __builtin_amdgcn_permlane32_swap(x[0], x[1], false, false);
      if constexpr (kSize == 16) x = __builtin_amdgcn_permlane16_swap(x[0], x[1], false, false);
      return x;
    } else if constexpr (kHow == Relayout::kBpermute) {  // Right only for n = 2.
      const u32 got = __builtin_amdgcn_ds_bpermute((lane ^ 32) * 4, upper ? x[0] : x[1]);
      return {upper ? got : x[0], upper ? x[1] : got};
    } else {
      static_assert(kHow == Relayout::kBpermute2 && kSize == 16);
      // Even groups send their first dword first, and odd groups their second.
      const bool odd = lane & 16;
      const u32 source = lane % 16 + (odd ? 32 : 0) + (upper ? 16 : 0);
      const u32 first = __builtin_amdgcn_ds_bpermute(source * 4, odd ? x[1] : x[0]);
      const u32 second = __builtin_amdgcn_ds_bpermute((source ^ 16) * 4, odd ? x[0] : x[1]);
      return {upper ? second : first, upper ? first : second};
    }
  }
};

}  // namespace wb::arch
