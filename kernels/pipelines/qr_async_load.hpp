// qr_async_load: the baseline for qr_tdm. The same loops, but each lane copies 16 bytes at a time
// into LDS, so the tiles can be swizzled by XOR. The policy adds kSwizzled.
#pragma once

#include "pipelines/prefetch_loops.hpp"
#include "tile/lds_layout.hpp"

namespace wb {

template <class Policy>
struct AsyncLoader {
  using Element = typename Policy::Element;
  // A longer period than a row of banks would cost address registers and gain nothing.
  static WB_CONSTEXPR int period(int cols, int group) {
    const int groups = lesser<int>(whole_row_period(cols), kBankRowBytes / sizeof(Element)) / group;
    return Policy::kSwizzled ? groups : 1;
  }
  template <int kRows, int kCols, int kGroup>
  using Layout = SwizzledLayout<Element, kRows, kCols, kGroup, period(kCols, kGroup)>;

  static constexpr int kPiece = arch::kCopyBytes / sizeof(Element);
  using QTile = Layout<Policy::kM0, Policy::kD, kPiece>;
  using KSlice = Layout<Policy::kN0, Policy::kK0, kPiece>;
  // A transposing read takes one fragment's width from each row.
  template <int kRows>
  using VSlice = Layout<kRows, Policy::kN1, arch::transposed_width(Policy::kMmaSize)>;
  static constexpr int kKBytes = KSlice::kBytes, kVBytes = VSlice<Policy::kN0>::kBytes;

  using QCopy = AsyncCopy<QTile, Policy::kWaves>;
  using KCopy = AsyncCopy<KSlice, Policy::kWaves>;
  using VCopy = AsyncCopy<VSlice<Policy::kN0>, Policy::kWaves>;
};

template <class Policy>
WB_DEVICE void qr_async_load(const AttentionArguments& args) {
  run_prefetch_loop<Policy, AsyncLoader<Policy>>(args);
}

}  // namespace wb
