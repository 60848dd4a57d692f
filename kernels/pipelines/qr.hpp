// qr: Q stays in registers. Slices of K, then of V, pass through registers into one LDS buffer.
// It needs neither loads into LDS nor transposing reads, so it serves every target.
#pragma once

#include "attention/query_block.hpp"
#include "probe.hpp"
#include "tile/gemm.hpp"
#include "tile/lds_layout.hpp"
#include "tile/staged_copy.hpp"

namespace wb {

template <class Policy>
WB_DEVICE void qr(const AttentionArguments& args) {
  using Block = QueryBlock<Policy>;
  using Mma = typename Block::Mma;
  using KSlice = PadRowLayout<typename Block::Element, Policy::kN0, Policy::kK0>;
  using VSlice = PadRowLayout<typename Block::Element, Policy::kN1, Policy::kK1>;

  const Block block(args);
  if (block.empty()) return;
  const u32 lds = arch::allocate_lds<greater(KSlice::kBytes, VSlice::kBytes)>();
  StagedCopy<KSlice, Block::kThreads> k_copy;
  TransposingCopy<Mma, VSlice, Block::kThreads> v_copy;

  typename Block::Queries q;
  typename Block::Output output;
  q.load(block.q, block.wave_row);
  k_copy.fetch(block.k_tile(0), 0);
  auto softmax = block.start_softmax(q);

  for (int tile = 0; tile < block.tiles.count; ++tile) {
    const auto k = block.k_tile(tile), v = block.v_tile(tile);
    typename Block::Scores scores;
    WB_UNROLL for (int depth = 0; depth < Policy::kD; depth += Policy::kK0) {
      arch::sync();  // The last slice has been read.
      k_copy.store(lds);
      if (depth + Policy::kK0 < Policy::kD)
        k_copy.fetch(k, depth + Policy::kK0);
      else
        v_copy.fetch(v.slice_rows(0, Policy::kK1));
      arch::sync();
      if (depth == 0) WB_PROBE("k_ready");
      LdsOperands<Mma, KSlice>(lds).multiply(scores, q, depth);
    }

    block.add_score_terms(scores, tile);
    block.apply_mask(scores, tile);
    WB_PROBE_ARRAY("scores", scores.fragments);
    softmax.follow(scores, output);
    softmax.exponentiate(scores);
    block.apply_dropout(scores, tile);
    const auto p = scores.as_operand();
    WB_PROBE_ARRAY("p", p.fragments);

    WB_UNROLL for (int key = 0; key < Policy::kN0; key += Policy::kK1) {
      arch::sync();  // The last slice has been read.
      v_copy.store(lds);
      if (key + Policy::kK1 < Policy::kN0)
        v_copy.fetch(v.slice_rows(key + Policy::kK1, Policy::kK1));
      else
        k_copy.fetch(block.k_tile(tile + 1), 0);
      arch::sync();
      if (key == 0) WB_PROBE("v_ready");
      LdsOperands<Mma, VSlice>(lds).multiply(output, p, key);
    }
  }
  WB_PROBE("done");
  block.store(output, softmax);
}

}  // namespace wb
