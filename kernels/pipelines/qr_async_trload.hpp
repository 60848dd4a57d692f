// qr_async_trload: Q, K and V go from memory straight into LDS, swizzled by XOR. Q is then kept
// in registers, and V is transposed by the read. The policy adds the LDS plan: kBuffers, kQOffset,
// kKOffset, kVOffset, kLdsBytes, the swizzle periods of K's writer and reader, and whether one
// buffer's K and V each load while the other is read (kPrefetchK, kPrefetchV).
#pragma once

#include "attention/query_block.hpp"
#include "probe.hpp"
#include "tile/async_copy.hpp"
#include "tile/gemm.hpp"
#include "tile/lds_layout.hpp"

namespace wb {

template <class Policy>
struct TrloadPipeline {
  using Block = QueryBlock<Policy>;
  using Mma = typename Block::Mma;
  using Element = typename Block::Element;
  using Scores = typename Block::Scores;

  static constexpr int kPiece = 16 / sizeof(Element);
  template <int kRows, int kPeriod>
  using DepthTile = SwizzledLayout<Element, kRows, Policy::kD, kPiece, kPeriod>;
  using QTile = DepthTile<Policy::kM0, whole_row_period(Policy::kD / kPiece)>;
  using KWritten = DepthTile<Policy::kN0, Policy::kKWritePeriod>;
  using KRead = DepthTile<Policy::kN0, Policy::kKReadPeriod>;
  // A transposing read takes one fragment's width from each of a few rows.
  static constexpr int kVGroup = arch::transposed_width(Mma::kCols);
  static constexpr int kVPeriod = lesser<int>(whole_row_period(Policy::kN1 / kVGroup),
                                              kBankRowBytes / (kVGroup * sizeof(Element)));
  using VTile = SwizzledLayout<Element, Policy::kN0, Policy::kN1, kVGroup, kVPeriod>;
  using KOperands = LdsOperands<Mma, KRead>;
  using VOperands = LdsOperands<Mma, VTile, Read::kTransposed>;

  const Block& block;
  const u32 lds = arch::allocate_lds<Policy::kLdsBytes>();
  const AsyncCopy<QTile, Policy::kWaves> q_copy{block.wave};
  const AsyncCopy<KWritten, Policy::kWaves> k_copy{block.wave};
  const AsyncCopy<VTile, Policy::kWaves> v_copy{block.wave};
  typename Block::Queries q;
  typename Block::Output output;

  // K loads while PV runs, and V loads while QK and the softmax run.
  WB_DEVICE void run_with_one_buffer() {
    const u32 k_lds = lds + Policy::kKOffset, v_lds = lds + Policy::kVOffset;
    q_copy.issue(lds + Policy::kQOffset, block.q);
    await(q_copy);
    WB_PROBE("q_ready");
    q.template read<QTile>(lds + Policy::kQOffset, block.wave_row);
    arch::sync();  // K overwrites Q.
    k_copy.issue(k_lds, block.k_tile(0));
    auto softmax = block.start_softmax(q);

    for (int tile = 0; tile < block.tiles.count; ++tile) {
      const auto v = block.v_tile(tile), next_k = block.k_tile(tile + 1);
      await(k_copy);  // The last V has also been read.
      WB_PROBE("k_ready");
      Scores scores;
      KOperands(k_lds).multiply(scores, q, 0, [&](int i) {
        if constexpr (Policy::kPrefetchV) v_copy.issue_share(i, kHalf, v_lds, v);
      });
      follow_scores(softmax, scores, tile);
      if constexpr (!Policy::kPrefetchV) arch::sync(), v_copy.issue(v_lds, v);

      await(v_copy);  // K has also been read.
      WB_PROBE("v_ready");
      add_values(softmax, scores, VOperands(v_lds), [&](int i) {
        if constexpr (Policy::kPrefetchK)
          k_copy.issue_share(i, VOperands::kCount / 2, k_lds, next_k);
      });
      if constexpr (!Policy::kPrefetchK) arch::sync(), k_copy.issue(k_lds, next_k);
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

  // The next K and V load while this pair is in use, so one barrier a tile is enough.
  WB_DEVICE void run_with_two_buffers() {
    constexpr u32 kK = Policy::kKOffset, kV = Policy::kVOffset;
    LdsRing<2, KWritten::kBytes + VTile::kBytes> buffers{lds};
    q_copy.issue(lds + Policy::kQOffset, block.q);
    k_copy.issue(buffers.current() + kK, block.k_tile(0));
    await(q_copy, leaving(k_copy));
    WB_PROBE("q_ready");
    q.template read<QTile>(lds + Policy::kQOffset, block.wave_row);
    arch::sync();  // V overwrites Q.
    v_copy.issue(buffers.current() + kV, block.v_tile(0));
    auto softmax = block.start_softmax(q);

    for (int tile = 0; tile < block.tiles.count; ++tile) {
      const auto next_k = block.k_tile(tile + 1), next_v = block.v_tile(tile + 1);
      await(v_copy);  // K has also landed, and the other buffer has been read.
      WB_PROBE("k_ready");
      Scores scores;
      KOperands(buffers.current() + kK).multiply(scores, q, 0, [&](int i) {
        k_copy.issue_share(i, kHalf, buffers.next() + kK, next_k);
        v_copy.issue_share(i - kHalf, kHalf, buffers.next() + kV, next_v);
      });
      WB_PROBE("v_ready");
      VOperands v(buffers.current() + kV);
      follow_scores(softmax, scores, tile);
      add_values(softmax, scores, v, [](int) {});
      buffers.advance();
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

 private:
  static constexpr int kHalf = KOperands::kCount / 2;

  WB_DEVICE void follow_scores(typename Block::Softmax& softmax, Scores& scores, int tile) {
    block.add_score_terms(scores, tile);
    block.apply_mask(scores, tile);
    WB_PROBE_ARRAY("scores", scores.fragments);
    softmax.follow(scores, output);
  }

  // output += P V. Each step's weights are computed in the shadow of the step before.
  template <class Work>
  WB_DEVICE void add_values(typename Block::Softmax& softmax, const Scores& scores, VOperands v,
                            Work meanwhile) {
    using Weights = decltype(scores.as_operand());
    constexpr int kPerStep = VOperands::kColBlocks;
    Weights p;
    const auto weigh_share = [&](int i) {
      WB_UNROLL for (int dword = 0; dword < Weights::kDwords; ++dword) {
        if (i < VOperands::kCount && dword * kPerStep / Weights::kDwords == i % kPerStep)
          softmax.exponentiate_dword(i / kPerStep * Weights::kDwords + dword, scores, p);
      }
    };
    WB_UNROLL for (int i = 0; i < kPerStep; ++i) weigh_share(i);
    // This phase needs both pipes, so a wave that is in QK, and needs one, gives way to it.
    arch::set_priority<1>();
    v.multiply(output, p, 0, [&](int i) {
      weigh_share(i + kPerStep);
      meanwhile(i);
    });
    arch::set_priority<0>();
    WB_PROBE_ARRAY("p", p.fragments);
  }
};

template <class Policy>
WB_DEVICE void qr_async_trload(const AttentionArguments& args) {
  const QueryBlock<Policy> block(args);
  if (block.empty()) return;
  TrloadPipeline<Policy> pipeline{block};
  if constexpr (Policy::kBuffers == 2)
    pipeline.run_with_two_buffers();
  else
    pipeline.run_with_one_buffer();
}

}  // namespace wb
