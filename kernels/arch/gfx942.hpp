// gfx942 (MI300X). arch.hpp describes the interface. It has no transposing read.
#pragma once

namespace wb::arch {
constexpr int kBankRowBytes = 128;  // 32 banks of 4 bytes
}  // namespace wb::arch

#include "arch/cdna.hpp"

namespace wb::arch {

// This form drops a NaN, which still reaches the row's sum through its weight.
WB_DEVICE float maximum(float a, float b) { return __builtin_fmaxf(a, b); }

// Lane l's bytes land at wave_address + l * kCopyBytes.
constexpr int kCopyBytes = 4;
WB_DEVICE void copy_to_lds(u32 wave_address, GlobalSpan span, u32 offset) {
  __builtin_amdgcn_raw_ptr_buffer_load_lds(span.resource, lds_pointer<void>(wave_address), 4,
                                           offset, 0, 0, 0);
}

// The hardware's op, whose operands have 8 bytes a lane.
template <class ElementType, int kSize>
struct NarrowMma : MfmaLayout<kSize, 8 / sizeof(ElementType), sizeof(ElementType)> {
  using Element = ElementType;
  using Accumulator = typename NarrowMma::MfmaLayout::Accumulator;

  static WB_DEVICE Accumulator multiply(Vector<u32, 2> rows, Vector<u32, 2> cols, Accumulator c) {
    using Word = Select<kSame<Element, Float8>, long,
                        Vector<Select<kSame<Element, Half>, _Float16, short>, 4>>;
    const auto a = __builtin_bit_cast(Word, cols), b = __builtin_bit_cast(Word, rows);
    if constexpr (kSame<Element, Float8> && kSize == 32)
      return __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(a, b, c, 0, 0, 0);
    else if constexpr (kSame<Element, Float8>)
      return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, 0, 0, 0);
    else if constexpr (kSame<Element, Half> && kSize == 32)
      return __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0);
    else if constexpr (kSame<Element, Half>)
      return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
    else if constexpr (kSize == 32)
      return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(a, b, c, 0, 0, 0);
    else
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
  }

  template <class Op>
  static WB_DEVICE float across_row(float x, Op op) {
    WB_UNROLL for (u32 apart = kSize; apart < kWaveSize; apart *= 2) {
      x = op(x, as_float(__builtin_amdgcn_ds_bpermute((lane_id() ^ apart) * 4, as_bits(x))));
    }
    return x;
  }
};

template <class Element, int kSize>
struct Mma : DoubleDepthMma<NarrowMma<Element, kSize>> {
  using Wide = Mma;

  // No instruction rounds to bf16, and exact rounding takes five an element. Rounding ties upward
  // takes one. It can lose a NaN, but the row's sum has that too.
  static WB_DEVICE u32 pack_weights(float low, float high)
    requires kSame<Element, BFloat16>
  {
    constexpr u32 kHalfUlp = 0x8000;
    return high_halves(as_bits(low) + kHalfUlp, as_bits(high) + kHalfUlp);
  }
};

}  // namespace wb::arch
