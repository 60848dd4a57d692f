// Joins the partial results of unified.hpp's splits: each counts by its share of the softmax's sum.
// The grid is (KV heads, blocks of packed rows, groups of kCombinedRows rows of the block).
#pragma once

#include "attention/packed_block.hpp"
#include "attention/softmax.hpp"

namespace wb {

constexpr int kCombinedRows = 8, kCombinedCols = 4;  // Of a workgroup, and of a thread.

template <class Element, int kM0, int kD>
WB_DEVICE void unified_combine(const UnifiedArguments& args) {
  constexpr u32 kRowThreads = kD / kCombinedCols;
  const PackedBlock<kM0> block(args);
  const Position at = {arch::block_id(2) * kCombinedRows + arch::thread_id() / kRowThreads,
                       arch::thread_id() % kRowThreads * kCombinedCols};
  if (int(at.row) >= block.rows) return;
  const auto lse_of = [&](u32 split) {
    return args.partial_lse[block.partial_row(split) + at.row];
  };

  float top = -arch::kInfinity;
  _Pragma("unroll 4") for (u32 split = 0; split < args.splits.value; ++split) {
    top = arch::maximum(top, lse_of(split));
  }
  if (top == -arch::kInfinity) top = 0;  // The row sees no key.

  float total = 0, sum[kCombinedCols] = {};
  _Pragma("unroll 4") for (u32 split = 0; split < args.splits.value; ++split) {
    const float weight = arch::exp2((lse_of(split) - top) * kLog2E);
    const auto part = block.partial_o(split).template load<kCombinedCols>(at);
    total += weight;
    WB_UNROLL for (int i = 0; i < kCombinedCols; ++i) {
      sum[i] = arch::fma(weight, arch::as_float(part[i]), sum[i]);
    }
  }

  const float factor = total == 0 ? 0 : arch::reciprocal(total);
  WB_UNROLL for (float& x : sum) x *= factor;
  arch::Vector<u32, sizeof(Element)> packed;
  WB_UNROLL for (u32 i = 0; i < sizeof(Element); ++i) {
    if constexpr (sizeof(Element) == 1)
      packed[i] = arch::pack<Element>(sum[0], sum[1], sum[2], sum[3]);
    else if constexpr (sizeof(Element) == 2)
      packed[i] = arch::pack<Element>(sum[2 * i], sum[2 * i + 1]);
    else
      packed[i] = arch::as_bits(sum[i]);
  }
  block.template window<Element>(args.o, args.d_v).template store<sizeof(Element)>(at, packed);
  if (args.lse.data && at.col == 0) block.lse(at.row) = top + arch::log2(total) * kLn2;
}

}  // namespace wb
