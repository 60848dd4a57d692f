// unified: prefill and decode in one batch, on a paged KV cache, with GQA heads packed into rows.
// Q stays in registers. K and V go straight into LDS, a step before they are used.
// With several splits of the keys it writes partial results, which unified_combine.hpp joins.
#pragma once

#include "attention/fp8_softmax.hpp"
#include "attention/mask.hpp"
#include "attention/paged_copy.hpp"
#include "attention/score_terms.hpp"
#include "probe.hpp"
#include "tile/gemm.hpp"
#include "tile/relayout.hpp"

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
  using ValueMma = Select<sizeof(Element) == 1, PlainOrderMma<Mma>, Mma>;
  using Output = AccumulatorTile<ValueMma, kWaveRows, kD>;
  using Softmax = SoftmaxFor<Mma, Scores::kSlots>;
  using MoveWeights = WeightRelayout<Mma, Policy::kM0, kN0, Policy::kRelayout>;

  using KTile = SwizzledLayout<Element, kN0, kD, kPiece, kD / kPiece>;
  // A transposing read takes one fragment's width from each of a few rows.
  static constexpr int kVGroup = greater(kPiece, arch::transposed_width(Mma::kCols));
  using VTile = SwizzledLayout<Element, kN0, kD, kVGroup, kD / kVGroup>;
  using KOperands = LdsOperands<typename Mma::Wide, KTile>;
  using VOperands = LdsOperands<ValueMma, VTile, Read::kTransposed>;
  using KCopy = PagedCopy<Element, KTile, kWaves, Policy::kWarpId, 0>;
  using VCopy = PagedCopy<Element, VTile, kWaves, Policy::kWarpId, 1>;
  using Pages = typename KCopy::Runs;
  // Of eight waves, the last four run one barrier behind, so that each SIMD has one wave in the
  // softmax while the other multiplies. They then free a slot later, which calls for a third.
  static constexpr bool kStaggered = kWaves == 8;
  // A slot holds what one step multiplies by: a tile of V and the next tile of K. P follows them.
  static constexpr int kSlots = kStaggered ? 3 : 2, kVOffset = KTile::kBytes;
  static constexpr int kSlotBytes = kVOffset + VTile::kBytes, kPOffset = kSlots * kSlotBytes;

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

    LdsRing<kSlots, kSlotBytes> slots{lds};
    Queries q;
    Output output;
    Scores scores;
    q.load(block.template window<Element>(args.q, args.d), wave_row);
    const Pages first_pages = pages_of(first_tile);
    Pages v_pages = pages_of(first_tile + 1), k_pages = pages_of(first_tile + 2);
    k_copy.issue(slots.current(), first_pages);
    v_copy.issue(slots.next() + kVOffset, first_pages);
    k_copy.issue(slots.next(), v_pages);
    Softmax softmax = start_softmax(q);
    await(k_copy);
    if (kStaggered && wave >= kWaves / 2) arch::sync();
    WB_PROBE("k_ready");
    KOperands(slots.current()).multiply(scores, q);

    for (int tile = first_tile; tile < tiles.count; ++tile) {
      slots.advance();
      await(k_copy);  // This V has landed too, and the next slot has been read.
      arch::keep_all_order();
      WB_PROBE("v_ready");
      v_copy.issue(slots.next() + kVOffset, v_pages);
      k_copy.issue(slots.next(), k_pages);
      v_pages = k_pages;
      k_pages = pages_of(tile + 3);

      add_score_terms(scores, tiles.first_key(tile));
      apply_mask(scores, tiles.first_key(tile));
      WB_PROBE_ARRAY("scores", scores.fragments);
      softmax.follow(scores, output);
      k_pages.settle();
      const auto weigh = [&] {
        softmax.exponentiate(scores);
        return move_weights(scores);
      };
      if constexpr (kStaggered) {
        const auto p = weigh();
        arch::keep_all_order();
        arch::sync();  // The waves that run behind have now waited for their share of the slot.
        arch::set_priority<1>();
        multiply(VOperands(slots.current() + kVOffset), p, output, slots.current(), q, scores);
        arch::set_priority<0>();
      } else {
        const VOperands v(slots.current() + kVOffset);
        multiply(v, weigh(), output, slots.current(), q, scores);
      }
    }
    if (kStaggered && wave < kWaves / 2) arch::sync();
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
  // This tile's PV, then the next one's QK.
  template <class Weights>
  static WB_DEVICE void multiply(VOperands v, const Weights& p, Output& output, u32 k_lds,
                                 const Queries& q, Scores& scores) {
    KOperands k(k_lds);
    v.multiply(output, p);
    scores = {};
    k.multiply(scores, q);
    arch::keep_all_order();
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
