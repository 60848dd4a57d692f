// A rectangle of a tensor in global memory. Outside it loads give zero and stores vanish, so
// whatever lies in padding is never read.
#pragma once

#include "arch/arch.hpp"

namespace wb {

// The origin is 64 bits wide and moves with the tile; offsets from it must stay under 2 GiB.
// A vectorised window has adjacent columns, and rows that are whole, aligned, 16-byte pieces and
// do not overlap. Any other is accessed an element at a time.
template <class ElementType, bool kIsVectorised>
struct Window {
  using Element = ElementType;
  static constexpr bool kVectorised = kIsVectorised;
  static constexpr u32 kSize = sizeof(Element), kOutside = 1u << 31;

  const Element* origin;
  int rows, cols;
  u32 row_stride, col_stride;

  // At most `count` rows, from row `first` on.
  WB_DEVICE Window slice_rows(int first, int count) const {
    // Written as a clamp this becomes a vector instruction, and each load a loop over lanes.
    first = lesser(first, rows);
    const u32 row_bytes = row_stride * kSize;
    const auto moved = (const Element*)((const char*)origin + u64(u32(first)) * row_bytes);
    return {moved, lesser(rows - first, count), cols, row_stride, col_stride};
  }

  // A vectorised window leaves the check of the row to the span. The lane's offset is then the
  // same for every tile.
  WB_DEVICE arch::GlobalSpan span() const {
    return {origin, kVectorised ? rows * row_stride * kSize : kOutside};
  }
  WB_DEVICE u32 offset(Position at) const {
    if constexpr (kVectorised)
      return at.col < u32(cols) ? (at.row * row_stride + at.col) * kSize : kOutside;
    const u32 bytes = (at.row * row_stride + at.col * col_stride) * kSize;
    return ((at.row < u32(rows)) & (at.col < u32(cols))) ? bytes : kOutside;
  }

  // Adjacent elements of a row, packed into dwords.
  template <int kDwords>
  WB_DEVICE arch::Vector<u32, kDwords> load(Position at) const {
    if constexpr (kVectorised) {
      return arch::load<kDwords>(span(), offset(at));
    } else if constexpr (kSize == 1) {
      at.col = arch::opaque(at.col);
      arch::Vector<u32, kDwords> packed = {};
      WB_UNROLL for (u32 i = 0; i < 4 * kDwords; ++i) {
        // Unqualified, so that only a target with byte elements needs to declare it.
        packed[i / 4] |= load_byte<Element>(span(), offset(at + Position{0, i})).bits << i % 4 * 8;
      }
      return packed;
    } else {
      static_assert(kSize == 2);
      at.col = arch::opaque(at.col);
      arch::Vector<u32, kDwords> packed;
      WB_UNROLL for (u32 i = 0; i < kDwords; ++i) {
        packed[i] = arch::low_halves(arch::load_short(span(), offset(at + Position{0, 2 * i})),
                                     arch::load_short(span(), offset(at + Position{0, 2 * i + 1})));
      }
      return packed;
    }
  }

  template <int kDwords>
  WB_DEVICE void store(Position at, arch::Vector<u32, kDwords> packed) const {
    if constexpr (kVectorised) {
      arch::store<kDwords>(span(), offset(at), packed);
    } else if constexpr (kSize == 1) {
      at.col = arch::opaque(at.col);
      WB_UNROLL for (u32 i = 0; i < 4 * kDwords; ++i) {
        store_byte(span(), offset(at + Position{0, i}), Element{u8(packed[i / 4] >> i % 4 * 8)});
      }
    } else {
      static_assert(kSize == 2);
      at.col = arch::opaque(at.col);
      WB_UNROLL for (u32 i = 0; i < 2 * kDwords; ++i) {
        arch::store_short(span(), offset(at + Position{0, i}), packed[i / 2] >> i % 2 * 16);
      }
    }
  }
};

}  // namespace wb
