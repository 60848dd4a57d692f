// qr_async: Q stays in registers. Slices of K go from memory straight into LDS; slices of V still
// pass through registers, where they are transposed. All slices take turns in three LDS slots, so
// one barrier a slice is enough: the slot being filled was last read two barriers ago.
#pragma once

#include "attention/query_block.hpp"
#include "probe.hpp"
#include "tile/async_copy.hpp"
#include "tile/gemm.hpp"
#include "tile/lds_layout.hpp"
#include "tile/staged_copy.hpp"

namespace wb {

template <class Policy>
WB_DEVICE void qr_async(const AttentionArguments& args) {
  using Block = QueryBlock<Policy>;
  using Mma = typename Block::Mma;
  using KSlice = PadChunkLayout<typename Block::Element, Policy::kN0, Policy::kK0, kChunkBytes>;
  using VSlice = PadRowLayout<typename Block::Element, Policy::kN1, Policy::kK1>;
  constexpr int kSlots = 3, kSlotBytes = greater(KSlice::kBytes, VSlice::kBytes);

  const Block block(args);
  if (block.empty()) return;
  LdsRing<kSlots, kSlotBytes> slots{arch::allocate_lds<kSlots * kSlotBytes>()};
  const AsyncCopy<KSlice, Policy::kWaves> k_copy{block.wave};
  TransposingCopy<Mma, VSlice, Block::kThreads> v_copy;

  typename Block::Queries q;
  typename Block::Output output;
  q.load(block.q, block.wave_row);
  k_copy.issue(slots.current(), block.k_tile(0));
  auto softmax = block.start_softmax(q);

  for (int tile = 0; tile < block.tiles.count; ++tile) {
    const auto k = block.k_tile(tile), v = block.v_tile(tile);
    typename Block::Scores scores;
    WB_UNROLL for (int depth = 0; depth < Policy::kD; depth += Policy::kK0) {
      if (depth + Policy::kK0 < Policy::kD) {
        k_copy.issue(slots.next(), k, depth + Policy::kK0);
        await(k_copy, leaving(k_copy));
      } else {
        await(k_copy);
        v_copy.fetch(v.slice_rows(0, Policy::kK1));
      }
      if (depth == 0) WB_PROBE("k_ready");
      LdsOperands<Mma, KSlice>(slots.current()).multiply(scores, q, depth);
      slots.advance();
    }

    block.add_score_terms(scores, tile);
    block.apply_mask(scores, tile);
    WB_PROBE_ARRAY("scores", scores.fragments);
    softmax.follow(scores, output);
    softmax.exponentiate(scores);
    const auto p = scores.as_operand();
    WB_PROBE_ARRAY("p", p.fragments);

    WB_UNROLL for (int key = 0; key < Policy::kN0; key += Policy::kK1) {
      v_copy.store(slots.current());
      if (key + Policy::kK1 < Policy::kN0)
        v_copy.fetch(v.slice_rows(key + Policy::kK1, Policy::kK1));
      else
        k_copy.issue(slots.next(), block.k_tile(tile + 1));
      arch::sync();
      if (key == 0) WB_PROBE("v_ready");
      LdsOperands<Mma, VSlice>(slots.current()).multiply(output, p, key);
      slots.advance();
    }
  }
  WB_PROBE("done");
  block.store(output, softmax);
}

}  // namespace wb
