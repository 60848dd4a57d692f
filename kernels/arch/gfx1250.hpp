// gfx1250 (MI455X): wave32 and WMMA. arch.hpp describes the interface.
#pragma once

#include "arch/base.hpp"

namespace wb::arch {
constexpr int kWaveSize = 32;
constexpr u32 kBufferFlags = 0;
constexpr int kBankRowBytes = 256;
}  // namespace wb::arch

#include "arch/amdgpu.hpp"

namespace wb::arch {

WB_DEVICE float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }

#define WB_SYNC "s_wait_dscnt 0\n\ts_barrier_signal -1\n\ts_barrier_wait -1"
WB_DEVICE void sync() { asm volatile(WB_SYNC::: "memory"); }

// Asynchronous loads. They have no range check, and a wait counts on every one being issued, so
// a lane outside the span loads zeros from here.
__attribute__((device, aligned(16))) static const u32 kZeros[4] = {};

// Lane l's bytes land at wave_address + l * kCopyBytes.
constexpr int kCopyBytes = 16;
WB_DEVICE void copy_to_lds(u32 wave_address, GlobalSpan span, u32 offset) {
  using Piece = int __attribute__((vector_size(kCopyBytes)));
  const u64 source = offset < span.bytes ? u64(span.base) + offset : u64(kZeros);
  __builtin_amdgcn_global_load_async_to_lds_b128(
      (__attribute__((address_space(1))) Piece*)source,
      lds_pointer<Piece>(wave_address + lane_id() * kCopyBytes), 0, 0);
}

// ASYNCcnt and TENSORcnt both count instructions.
constexpr int kLargestCount = 63;
WB_DEVICE void commit_copies() {}
WB_CONSTEXPR int copy_wait_units(int instructions) { return instructions; }
template <int kUnitsLeft>
WB_DEVICE void wait_for_copies_and_sync() {
  asm volatile("s_wait_asynccnt %0\n\t" WB_SYNC::"n"(lesser(kUnitsLeft, kLargestCount)) : "memory");
}
template <int kBoxesLeft>
WB_DEVICE void wait_for_boxes_and_sync() {
  asm volatile("s_wait_tensorcnt %0\n\t" WB_SYNC::"n"(lesser(kBoxesLeft, kLargestCount))
               : "memory");
}

// The tensor data mover (TDM) fills LDS densely with a box of up to three dimensions, the first
// fastest. It can leave `amount` bytes untouched after each `interval` bytes that it writes.
struct BoxPadding {
  u32 interval = 8, amount = 0;

  WB_CONSTEXPR bool possible() const {
    const bool power_of_two = (interval & (interval - 1)) == 0;
    return power_of_two && interval >= 8 && interval <= 1024 && amount % 4 == 0 && amount <= 512;
  }
};
struct Box {
  const void* first;
  u32 lengths[3];  // The last is 0 in a box of two dimensions.
  u32 inside[3];   // Elements from here on lie outside the tensor, and arrive as zeros.
  u32 strides[2];  // Of the second and third dimensions, in elements.
};

// The descriptor's fields are those of the CDNA5 ISA manual, section 10.11.4.
template <class Element>
WB_DEVICE void copy_box_to_lds(u32 lds, Box box, BoxPadding padding) {
  constexpr u32 kActive = 1, kTensorType = 2u << 30, kPadded = 1 << 20;
  const u64 address = u64(box.first);
  const u32 size_code = __builtin_ctz(sizeof(Element)) << 16;
  const u32 pad_code =
      kPadded | __builtin_ctz(padding.interval / 8) << 22 | (padding.amount / 4 - 1) << 25;
  const Vector<u32, 4> places = {kActive, lds, u32(address), u32(address >> 32) | kTensorType};
  const Vector<u32, 8> shape = {size_code | (padding.amount ? pad_code : 0),
                                box.inside[0] << 16,
                                box.inside[0] >> 16 | box.inside[1] << 16,
                                box.inside[1] >> 16 | box.lengths[0] << 16,
                                box.lengths[1] | box.lengths[2] << 16,
                                box.strides[0],
                                box.strides[1] << 16,
                                box.strides[1] >> 16};
  const Vector<u32, 4> third = {box.inside[2], 0, 0, 0}, unused = {};
#if __has_builtin(__builtin_amdgcn_tensor_load_to_lds_d2)
  if (box.lengths[2] == 0)
    __builtin_amdgcn_tensor_load_to_lds_d2(places, shape, 0);
  else
    __builtin_amdgcn_tensor_load_to_lds(places, shape, third, unused, 0);
#else  // LLVM 23 has one builtin, with a fifth group.
  __builtin_amdgcn_tensor_load_to_lds(places, shape, third, unused, Vector<u32, 8>{}, 0);
#endif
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
  using Wide = Mma;
  static constexpr int kPiece = 16 / sizeof(Element);
  static constexpr int kRows = 16, kCols = 16, kDepth = 4 * kPiece, kRowsPerLane = 1;

  // The two halves of the wave take runs of columns in turn.
  template <int kCount, int kRunLength>
  struct Runs {
    static constexpr int kElements = kCount, kRun = kRunLength;
    static WB_CONSTEXPR Position of_lane(u32 lane) { return {lane % 16, lane / 16 * kRun}; }
    static WB_CONSTEXPR Position of_element(u32 e) { return {0, e / kRun * 2 * kRun + e % kRun}; }
  };
  // The hardware's runs are of 8 in fp8 too. Runs of 16 are read with half the instructions, and
  // reorder the depth of both operands alike.
  using OperandLayout = Runs<2 * kPiece, kPiece>;
  using AccumulatorLayout = Runs<8, 8>;
  using Operand = Vector<u32, 8>;
  using Accumulator = Vector<float, 8>;

  static WB_CONSTEXPR int row_slot(int) { return 0; }
  static WB_CONSTEXPR u32 chained_depth(u32 col) {
    const u32 e = col % kDepth / kCols * 8 + col % 8;
    return col / kDepth * kDepth + col / 8 % 2 * kPiece + OperandLayout::of_element(e).col;
  }

  static WB_DEVICE Accumulator multiply(Operand rows, Operand cols, Accumulator c) {
    if constexpr (kSame<Element, Float8>)
      return __builtin_amdgcn_wmma_f32_16x16x64_fp8_fp8(cols, rows, 0, c, false, false);
    else if constexpr (kSame<Element, Half>)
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
    return join(lds_read<4>(address_of(first, {})),
                lds_read<4>(address_of(first, {0, kDepth / 2})));
  }

  template <class AddressOf>
  static WB_DEVICE Operand read_transposed(AddressOf address_of) {
    static_assert(sizeof(Element) == 2);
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
