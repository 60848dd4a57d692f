// The two loops of qr_tdm and qr_async_load. Q, K and V go from memory straight into LDS, and each
// copy is issued as soon as its bytes are free.
//
// `Loader` gives the copies QCopy, KCopy and VCopy, and the layouts that readers expect: QTile,
// KSlice (kK0 deep) and VSlice<rows>; and kKBytes and kVBytes, the room that K and V take.
// The policy adds kBuffers, kLdsBytes, and four switches that are usually all true:
//
//   kCountedWaits   A wait leaves later copies in flight. Otherwise it drains them too.
//   kReordersP      Without it, a wave with over one block of rows is wrong.
//   kSinks          Without it, sink keys and sink logits are ignored.
//   kEarlyJump      Without it, prefetches skip from the sinks to the window only when QK does.
#pragma once

#include "attention/query_block.hpp"
#include "probe.hpp"
#include "tile/async_copy.hpp"
#include "tile/gemm.hpp"

namespace wb {

template <class Policy, class Loader>
struct PrefetchLoops {
  using Block = QueryBlock<Policy>;
  using Mma = typename Block::Mma;
  using Scores = typename Block::Scores;
  using KOperands = LdsOperands<Mma, typename Loader::KSlice>;
  using VSlice = typename Loader::template VSlice<Policy::kK1>;
  using VOperands = LdsOperands<Mma, VSlice, Read::kTransposed>;

  static constexpr int kKBytes = Loader::kKBytes, kSlotBytes = kKBytes + Loader::kVBytes;
  static constexpr int kQOffset = Policy::kBuffers == 2 ? kSlotBytes : kKBytes;
  static constexpr int kKeySlices = Policy::kN0 / Policy::kK1;
  static_assert(Policy::kLdsBytes ==
                greater(Policy::kBuffers * kSlotBytes, kQOffset + Loader::QTile::kBytes));

  // P as PV takes it: each slice of keys has all of the wave's rows.
  struct Weights {
    OperandTile<Mma, Block::kWaveRows, Policy::kK1> slices[kKeySlices];
  };

  const Block& block;
  const u32 lds = arch::allocate_lds<Policy::kLdsBytes>();
  const typename Loader::QCopy q_copy{block.wave};
  const typename Loader::KCopy k_copy{block.wave};
  const typename Loader::VCopy v_copy{block.wave};
  typename Block::Queries q;
  typename Block::Output output;

  // Decode. V loads during QK and the softmax, and the next K during the softmax and PV.
  WB_DEVICE void run_with_one_buffer() {
    const u32 k_lds = lds, v_lds = lds + kKBytes;
    q_copy.issue(lds + kQOffset, block.q);
    k_copy.issue(k_lds, block.k_tile(0));
    wait_for(q_copy, leaving(k_copy));
    auto softmax = read_queries();

    for (int tile = 0; tile < block.tiles.count; ++tile) {
      arch::sync();  // The last V, or Q, has been read.
      v_copy.issue(v_lds, block.v_tile(tile));
      Scores scores;
      WB_UNROLL for (int depth = 0; depth < Policy::kD; depth += Policy::kK0) {
        if (depth == 0) {
          wait_for(k_copy, leaving(v_copy));
          WB_PROBE("k_ready");
        } else {
          await(k_copy);
        }
        KOperands(k_lds).multiply(scores, q, depth);
        arch::sync();  // This slice of K has been read.
        if (depth + Policy::kK0 < Policy::kD)
          k_copy.issue(k_lds, block.k_tile(tile), depth + Policy::kK0);
        else
          k_copy.issue(k_lds, block.k_tile(tile + 1));
      }
      const Weights p = weights(softmax, scores, tile);

      wait_for(v_copy, leaving(k_copy));
      WB_PROBE("v_ready");
      multiply_values(p, v_lds);
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

  // Prefill. K is fetched two tiles ahead and V one.
  WB_DEVICE void run_with_two_buffers() {
    static_assert(Policy::kK0 == Policy::kD);
    LdsRing<2, kSlotBytes> slots{lds};
    q_copy.issue(lds + kQOffset, block.q);
    k_copy.issue(slots.current(), block.k_tile(0));
    v_copy.issue(slots.current() + kKBytes, block.v_tile(0));
    wait_for(q_copy, leaving(k_copy, v_copy));
    auto softmax = read_queries();
    arch::sync();  // The second slot overwrites Q.
    k_copy.issue(slots.next(), ahead(block.k, 0, 1));

    for (int tile = 0; tile < block.tiles.count; ++tile) {
      wait_for(k_copy, leaving(v_copy, k_copy));  // The last V has also been read.
      v_copy.issue(slots.next() + kKBytes, ahead(block.v, tile, 1));
      WB_PROBE("k_ready");
      Scores scores;
      KOperands(slots.current()).multiply(scores, q);
      const Weights p = weights(softmax, scores, tile);

      wait_for(v_copy, leaving(k_copy, v_copy));  // This K has also been read.
      k_copy.issue(slots.current(), ahead(block.k, tile, 2));
      WB_PROBE("v_ready");
      multiply_values(p, slots.current() + kKBytes);
      slots.advance();
    }
    WB_PROBE("done");
    block.store(output, softmax);
  }

 private:
  template <class Copy, int kUnits>
  WB_DEVICE void wait_for(const Copy& copy, InFlight<kUnits>) const {
    await(copy, InFlight<(Policy::kCountedWaits ? kUnits : 0)>{});
  }

  WB_DEVICE auto ahead(typename Block::Source tensor, int tile, int tiles) const {
    const int key = Policy::kEarlyJump ? block.tiles.start(tile + tiles)
                                       : block.tiles.start(tile) + tiles * Policy::kN0;
    return tensor.slice_rows(key, Policy::kN0);
  }

  WB_DEVICE auto read_queries() {
    WB_PROBE("q_ready");
    q.template read<typename Loader::QTile>(lds + kQOffset, block.wave_row);
    return block.start_softmax(q);
  }

  WB_DEVICE Weights weights(typename Block::Softmax& softmax, Scores& scores, int tile) {
    block.add_score_terms(scores, tile);
    block.apply_mask(scores, tile);
    WB_PROBE_ARRAY("scores", scores.fragments);
    softmax.follow(scores, output);
    softmax.exponentiate(scores);

    // QK leaves fragment (m, k) at m * kKeySlices + k, and PV wants it at k * kRowBlocks + m.
    // This only renames registers, and with one block of rows not even that.
    constexpr int kRowBlocks = Scores::kRowBlocks;
    const auto by_rows = scores.as_operand();
    typename Mma::Operand by_keys[kKeySlices * kRowBlocks];
    Weights p;
    WB_UNROLL for (int i = 0; i < kKeySlices * kRowBlocks; ++i) {
      const int k = i / kRowBlocks, m = i % kRowBlocks;
      by_keys[i] = by_rows.fragments[Policy::kReordersP ? m * kKeySlices + k : i];
      p.slices[k].fragments[m] = by_keys[i];
    }
    WB_PROBE_ARRAY("p", by_keys);
    return p;
  }

  WB_DEVICE void multiply_values(const Weights& p, u32 v_lds) {
    VOperands next(v_lds);
    WB_UNROLL for (int slice = 0; slice < kKeySlices; ++slice) {
      VOperands v = next;
      if (slice + 1 < kKeySlices) next = VOperands(v_lds + (slice + 1) * VSlice::kBytes);
      v.multiply(output, p.slices[slice]);
    }
  }
};

template <class Policy, class Loader>
WB_DEVICE void run_prefetch_loop(AttentionArguments args) {
  if constexpr (!Policy::kSinks) {
    args.sink_keys = 0;
    args.sink_logits = nullptr;
  }
  const QueryBlock<Policy> block(args);
  if (block.empty()) return;
  PrefetchLoops<Policy, Loader> loops{block};
  if constexpr (Policy::kBuffers == 2)
    loops.run_with_two_buffers();
  else
    loops.run_with_one_buffer();
}

}  // namespace wb
