// qr_async_trload: Q, K and V go from memory straight into LDS, swizzled by XOR. Q is then kept
// in registers, and V is transposed by the read. The policy adds the LDS plan: kBuffers, kQOffset,
// kKOffset, kVOffset, kLdsBytes, and the swizzle periods of K's writer and reader.
#pragma once

#include "probe.hpp"
#include "tile/async_copy.hpp"
#include "tile/gemm.hpp"
#include "tile/lds_layout.hpp"
#include "tile/query_block.hpp"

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
  static constexpr int kVPeriod = lesser<int>(whole_row_period(Policy::kN1 / Mma::kCols),
                                              kBankRowBytes / (Mma::kCols * sizeof(Element)));
  using VTile = SwizzledLayout<Element, Policy::kN0, Policy::kN1, Mma::kCols, kVPeriod>;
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
      await(k_copy);  // The last V has also been read.
      KOperands k(k_lds);
      v_copy.issue(v_lds, block.v_tile(tile));
      WB_PROBE("k_ready");
      Scores scores;
      k.multiply(scores, q);
      follow_scores(softmax, scores, tile);
      const auto p = weights(softmax, scores);

      await(v_copy);  // K has also been read.
      VOperands v(v_lds);
      k_copy.issue(k_lds, block.k_tile(tile + 1));
      WB_PROBE("v_ready");
      v.multiply(output, p);
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

  // K is fetched two tiles ahead and V one, so each copy has a whole iteration to land and one
  // barrier a tile is enough.
  WB_DEVICE void run_with_two_buffers() {
    constexpr u32 kK = Policy::kKOffset, kV = Policy::kVOffset;
    LdsRing<2, KWritten::kBytes + VTile::kBytes> buffers{lds};
    q_copy.issue(lds + Policy::kQOffset, block.q);
    k_copy.issue(buffers.current() + kK, block.k_tile(0));
    await(q_copy, leaving(k_copy));
    WB_PROBE("q_ready");
    q.template read<QTile>(lds + Policy::kQOffset, block.wave_row);
    await(k_copy);  // Q, which the next copies overwrite, has also been read.
    v_copy.issue(buffers.current() + kV, block.v_tile(0));
    k_copy.issue(buffers.next() + kK, block.k_tile(1));
    auto softmax = block.start_softmax(q);

    for (int tile = 0; tile < block.tiles.count; ++tile) {
      WB_PROBE("k_ready");
      Scores scores;
      KOperands(buffers.current() + kK).multiply(scores, q);

      await(k_copy);  // The next K and this V have landed; this K and the last V have been read.
      WB_PROBE("v_ready");
      v_copy.issue(buffers.next() + kV, block.v_tile(tile + 1));
      k_copy.issue(buffers.current() + kK, block.k_tile(tile + 2));
      follow_scores(softmax, scores, tile);
      VOperands v(buffers.current() + kV);
      v.multiply(output, weights(softmax, scores));
      buffers.advance();
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

 private:
  WB_DEVICE void follow_scores(typename Block::Softmax& softmax, Scores& scores, int tile) {
    block.add_score_terms(scores, tile);
    block.apply_mask(scores, tile);
    WB_PROBE_ARRAY("scores", scores.fragments);
    softmax.follow(scores, output);
  }
  WB_DEVICE auto weights(typename Block::Softmax& softmax, Scores& scores) const {
    softmax.exponentiate(scores);
    const auto p = scores.as_operand();
    WB_PROBE_ARRAY("p", p.fragments);
    return p;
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
