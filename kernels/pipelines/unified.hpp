// unified: prefill and decode in one batch, on a paged KV cache, with GQA heads packed into rows.
// Q stays in registers. K and V go straight into LDS a tile ahead, so one barrier a tile is enough.
// With several splits of the keys it writes partial results, which unified_combine.hpp joins.
#pragma once

#include "probe.hpp"
#include "tile/fp8_softmax.hpp"
#include "tile/gemm.hpp"
#include "tile/mask.hpp"
#include "tile/paged_copy.hpp"
#include "tile/relayout.hpp"
#include "tile/score_terms.hpp"

namespace wb {

// Policy: Element, OutputElement; the tile kM0, kN0, kD; kWaves; kMmaSize; kRelayout; kWarpId; and
// kScoreTerms (a soft cap or ALiBi may be present).
template <class Policy>
struct UnifiedPipeline {
  using Element = typename Policy::Element;
  using Mma = arch::Mma<Element, Policy::kMmaSize>;
  static constexpr int kN0 = Policy::kN0, kD = Policy::kD, kWaves = Policy::kWaves;
  static constexpr int kWaveRows = Policy::kM0 / kWaves, kPiece = 16 / sizeof(Element);
  using Queries = OperandTile<typename Mma::Wide, kWaveRows, kD>;
  using Scores = AccumulatorTile<Mma, kWaveRows, kN0>;
  using Output = AccumulatorTile<Mma, kWaveRows, kD>;
  using Softmax = SoftmaxFor<Mma, Scores::kSlots>;
  using MoveWeights = WeightRelayout<Mma, Policy::kM0, kN0, Policy::kRelayout>;

  using KTile = SwizzledLayout<Element, kN0, kD, kPiece, kD / kPiece>;
  // A transposing read takes one fragment's width from each of a few rows.
  using VTile = SwizzledLayout<Element, kN0, kD, Mma::kCols, kD / Mma::kCols>;
  using KOperands = LdsOperands<typename Mma::Wide, KTile>;
  using VOperands =
      LdsOperands<Select<sizeof(Element) == 1, PlainOrderMma<Mma>, Mma>, VTile, Read::kTransposed>;
  using KCopy = PagedCopy<Element, KTile, kWaves, Policy::kWarpId, 0>;
  using VCopy = PagedCopy<Element, VTile, kWaves, Policy::kWarpId, 1>;
  using Pages = typename KCopy::Runs;
  // LDS holds K0, K1, V0, V1 and then P.
  static constexpr int kVOffset = 2 * KTile::kBytes, kPOffset = kVOffset + 2 * VTile::kBytes;

  const PackedBlock<Policy::kM0>& block;
  const UnifiedArguments& args = block.args;
  const u32 lds = arch::allocate_lds<kPOffset + MoveWeights::kLdsBytes>();
  const u32 wave = kWaves == 1 ? 0 : arch::wave_id(), wave_row = wave * kWaveRows;
  const u32 split = arch::block_id(2);
  const Mask mask{block.q_length,   block.k_length,    diagonal(args.mask_bottom_right),
                  args.window_left, args.window_right, args.sink_keys};
  const KCopy k_copy = copy_of<KCopy>(args.k, args.d);
  const VCopy v_copy = copy_of<VCopy>(args.v, args.d_v);

  WB_DEVICE void run() const {
    if constexpr (MoveWeights::kThroughLds) WB_LDS_REGION("P", kPOffset, MoveWeights::kLdsBytes);
    const MoveWeights move_weights{lds + kPOffset, wave_row};
    auto tiles = mask.tiles<kN0>(block.token(0), block.token(block.rows - 1));
    const int first_tile = args.splits.quotient(split * tiles.count);
    tiles.count = args.splits.quotient((split + 1) * tiles.count);
    const auto pages_of = [&](int tile) { return Pages(block, wave, tiles.first_key(tile)); };

    LdsRing<2, KTile::kBytes> slots{lds};
    Queries q;
    Output output;
    q.load(block.template window<Element>(args.q, args.d), wave_row);
    fetch(slots.current(), pages_of(first_tile));
    Pages next_pages = pages_of(first_tile + 1);
    Softmax softmax = start_softmax(q);

    for (int tile = first_tile; tile < tiles.count; ++tile) {
      await(v_copy);  // K has landed too, and the other slots have been read.
      KOperands k(slots.current());
      fetch(slots.next(), next_pages);
      next_pages = pages_of(tile + 2);
      WB_PROBE("k_ready");
      Scores scores;
      k.multiply(scores, q);

      add_score_terms(scores, tiles.first_key(tile));
      apply_mask(scores, tiles.first_key(tile));
      WB_PROBE_ARRAY("scores", scores.fragments);
      softmax.follow(scores, output);
      VOperands v(slots.current() + kVOffset);
      WB_PROBE("v_ready");
      softmax.exponentiate(scores);
      v.multiply(output, move_weights(scores));
      slots.advance();
    }
    WB_PROBE("done");
    store(output, softmax);
  }

 private:
  WB_DEVICE int diagonal(bool bottom_right) const {
    return bottom_right ? block.k_length - block.q_length : 0;
  }
  template <class Copy>
  WB_DEVICE Copy copy_of(const TensorArgument& pool, int cols) const {
    return {pool.row<Element>(0, block.kv_head, block.k_start), pool.batch_stride, pool.row_stride,
            wave, cols};
  }
  WB_DEVICE void fetch(u32 k_slot, const Pages& pages) const {
    k_copy.issue(k_slot, pages);
    v_copy.issue(k_slot + kVOffset, pages);
  }
  WB_DEVICE u32 row_of(int slot) const { return wave_row + Scores::row_of(slot); }

  // The softmax needs a positive scale, so a negative one gives its sign to Q.
  WB_DEVICE Softmax start_softmax(Queries& q) const {
    if constexpr (Policy::kScoreTerms) return Softmax(kLog2E);
    if (args.scale < 0) [[unlikely]]
      q.negate();
    constexpr float kSmallestScale = 1e-36f;  // Zero would turn a masked score into NaN.
    return Softmax(greater(arch::magnitude(args.scale) * kLog2E, kSmallestScale));
  }

  WB_DEVICE void add_score_terms(Scores& scores, int first_key) const {
    if constexpr (Policy::kScoreTerms) {
      scores.transform([&](float x, int, int) { return x * args.scale; });
      if (args.soft_cap > 0) apply_soft_cap(scores, args.soft_cap);
      if (!args.slopes) return;
      const float* slopes = args.slopes + u64(block.sequence) * args.kv_heads * args.group.value;
      const int lane_key = first_key + Scores::lane_col() - diagonal(args.alibi_bottom_right);
      scores.transform([&](float x, int slot, int col) {
        const float keys_away = block.token(row_of(slot)) - lane_key - col;
        return arch::fma(-slopes[block.head(row_of(slot))], arch::magnitude(keys_away), x);
      });
    }
  }

  WB_DEVICE void apply_mask(Scores& scores, int first_key) const {
    if (mask.cuts(block.token(wave_row), block.token(wave_row + kWaveRows - 1), first_key, kN0))
        [[unlikely]]
      mask.apply(scores, first_key, [&](int slot) { return block.token(row_of(slot)); });
  }

  WB_DEVICE void store(Output& output, const Softmax& softmax) const {
    const bool partial = args.splits.value > 1;
    float factor[Output::kSlots];
    WB_UNROLL for (int slot = 0; slot < Output::kSlots; ++slot) {
      const u32 row = row_of(slot);
      const bool sinks = args.sink_logits && split == 0;
      const auto result =
          softmax.finish(slot, sinks ? args.sink_logits[block.head(row)] : -arch::kInfinity);
      factor[slot] = result.factor * args.output_scale;
      if (row >= u32(block.rows) || Output::lane_col() != 0) continue;
      if (partial)
        args.partial_lse[block.partial_row(split) + row] = result.log_sum_exp;
      else if (args.lse.data)
        block.lse(row) = result.log_sum_exp;
    }
    output.transform([&](float x, int slot, int) { return x * factor[slot]; });
    if (partial)
      output.store(block.partial_o(split), wave_row);
    else
      output.store(block.template window<typename Policy::OutputElement>(args.o, args.d_v),
                   wave_row);
  }
};

template <class Policy>
WB_DEVICE void unified(const UnifiedArguments& args) {
  const PackedBlock<Policy::kM0> block(args);
  if (!block.empty()) UnifiedPipeline<Policy>{block}.run();
}

}  // namespace wb
