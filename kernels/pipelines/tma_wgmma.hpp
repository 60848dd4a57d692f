// tma_wgmma (sm_90): one workgroup stays on each multiprocessor and takes query tiles until none is
// left. One lane of the producer warpgroup copies Q, K and V as boxes. Each consumer warpgroup owns
// 64 rows. They start their products in turn, so one's softmax runs under the others' products, as
// in FlashAttention-3 (Shah et al., 2024).
//
// Policy: Element, Copier, kM0, kN0, kD, kN1, kStages, kQInRegisters, kTakeTurns, kScaleSign.
#pragma once

#include "attention/arguments.hpp"
#include "attention/hopeful_softmax.hpp"
#include "attention/mask.hpp"
#include "attention/tile_queue.hpp"
#include "probe.hpp"
#include "tile/group_gemm.hpp"

namespace wb {

// workbench/fmha/pipelines/tma_wgmma.py packs it field by field.
struct JobArguments {
  u32* tickets;  // Zero before and after a launch.
  u32 batches, heads_per_section;
  int queries, keys;
};
struct TensorMaps {
  const arch::TensorMap &q, &k, &v;
};

template <class Policy>
struct TmaPipeline {
  using Element = typename Policy::Element;
  using Copier = typename Policy::Copier;
  using Mma = arch::Mma<Element, 16>;
  using QTile = PanelLayout<Element, Policy::kM0, Policy::kD>;
  using KTile = PanelLayout<Element, Policy::kN0, Policy::kD>;
  using VTile = PanelLayout<Element, Policy::kN0, Policy::kN1>;
  using QQueue = TileQueue<QTile, 1, Copier>;
  using KQueue = TileQueue<KTile, Policy::kStages, Copier>;
  using VQueue = TileQueue<VTile, Policy::kStages, Copier>;
  using Scores = AccumulatorTile<Mma, Mma::kRows, Policy::kN0>;
  using Output = AccumulatorTile<Mma, Mma::kRows, Policy::kN1>;
  using Softmax = HopefulSoftmax<Mma, Scores::kSlots>;

  static constexpr int kWaves = Policy::kM0 / Mma::kRows, kGroups = kWaves / arch::kGroupWaves;
  static constexpr int kGroupRows = Policy::kM0 / kGroups;
  static constexpr int kTileBytes = QQueue::kBytes + KQueue::kBytes + VQueue::kBytes;
  static constexpr int kJobBytes = 32;  // The job, then the producers' next ticket.
  static constexpr int kLdsBytes = kTileBytes + kJobBytes + QQueue::kBarrierBytes +
                                   KQueue::kBarrierBytes + VQueue::kBarrierBytes;
  // The warpgroups are launched with equal shares of 512 registers a lane, in steps of 8.
  static constexpr int kRegisters = 512 / (kGroups + 1) / 8 * 8 * (kGroups + 1);
  static constexpr int kConsumerRegisters = (kRegisters - Copier::kRegisters) / kGroups / 8 * 8;
  static constexpr u32 kNoJob = ~0u, kProducersBarrier = 1 + kGroups;

  struct Job {
    u32 batch, head;
    int first_row;
  };

  const TensorMaps maps;
  const JobArguments& args;
  const AttentionArguments& attention;
  const u32 lds = arch::allocate_lds<kLdsBytes>(), job_lds = lds + kTileBytes,
            ticket_lds = job_lds + 16;
  QQueue q_queue{lds, job_lds + kJobBytes};
  KQueue k_queue{lds + QQueue::kBytes, q_queue.barriers + QQueue::kBarrierBytes};
  VQueue v_queue{k_queue.tiles + KQueue::kBytes, k_queue.barriers + KQueue::kBarrierBytes};
  const Mask mask{args.queries,
                  args.keys,
                  attention.mask_bottom_right ? args.keys - args.queries : 0,
                  attention.window_left,
                  attention.window_right,
                  attention.sink_keys};

  WB_DEVICE void run() {
    if (arch::thread_id() == 0) {
      arch::prefetch(maps.q), arch::prefetch(maps.k), arch::prefetch(maps.v);
      q_queue.initialise(kWaves * arch::kWaveSize);
      k_queue.initialise(kWaves);
      v_queue.initialise(kWaves);
      arch::publish_to_engines();
    }
    arch::sync();
    const u32 wave = arch::wave_id();
    if (wave < arch::kGroupWaves) {
      arch::shrink_registers_to<Copier::kRegisters>();
      if (arch::thread_id() < Copier::kLanes) produce();
    } else {
      arch::grow_registers_to<kConsumerRegisters>();
      consume(wave - arch::kGroupWaves);
    }
  }

 private:
  // Heads come in sections whose K and V fit in L2 together. In each, the last rows come first:
  // under a causal mask they have the most keys.
  WB_DEVICE Job job_at(u32 index) const {
    const u32 section_jobs = args.heads_per_section * attention.query_tiles;
    const u32 first = index / section_jobs * args.heads_per_section, rest = index % section_jobs;
    const u32 heads = lesser(args.heads_per_section, args.batches * attention.heads - first);
    const u32 head = first + rest % heads;
    return {head / attention.heads, head % attention.heads,
            int(attention.query_tiles - 1 - rest / heads) * Policy::kM0};
  }
  WB_DEVICE int rows_of(Job job) const { return lesser(args.queries - job.first_row, Policy::kM0); }
  WB_DEVICE auto tiles_of(Job job, int rows = Policy::kM0) const {
    return mask.tiles<Policy::kN0>(job.first_row, job.first_row + lesser(rows, rows_of(job)) - 1);
  }

  // K runs one tile ahead of V, as it does in the consumers.
  WB_DEVICE void produce() {
    const u32 jobs = args.batches * attention.heads * attention.query_tiles;
    for (u32 index = arch::block_id(0); index < jobs;) {
      const Job job = job_at(index);
      const auto tiles = tiles_of(job);
      const u32 kv_head = job.head / attention.heads_per_kv_head;
      const HeadSource q{maps.q, attention.q, job.batch, job.head, args.queries, attention.d};
      const HeadSource k{maps.k, attention.k, job.batch, kv_head, args.keys, attention.d};
      const HeadSource v{maps.v, attention.v, job.batch, kv_head, args.keys, attention.d_v};
      const auto copy = [&](auto& queue, HeadSource from, int tile) {
        queue.await_room();
        queue.issue(from, tiles.first_key(tile));
      };
      Copier::template prefetch<QTile>(q, job.first_row);  // Its slot is still in use.
      if (tiles.count > 0) copy(k_queue, k, 0);
      post(job);
      q_queue.issue(q, job.first_row);
      _Pragma("unroll 1") for (int tile = 0; tile < tiles.count; ++tile) {
        if (tile + 1 < tiles.count) copy(k_queue, k, tile + 1);
        copy(v_queue, v, tile);
      }
      index = arch::grid_size() + next_ticket(jobs);
    }
    post({kNoJob});
    q_queue.issue_nothing();
  }

  // A job travels with its Q.
  WB_DEVICE void post(Job job) const {
    q_queue.await_room();
    if (arch::thread_id() == 0)
      arch::lds_write<4>(job_lds, {job.batch, job.head, u32(job.first_row), 0});
  }

  WB_DEVICE u32 next_ticket(u32 jobs) const {
    if constexpr (Copier::kLanes == 1) return arch::take_ticket(args.tickets, jobs - 1);
    arch::sync_with(kProducersBarrier, Copier::kLanes);  // The last ticket has been read.
    if (arch::thread_id() == 0)
      arch::lds_write<1>(ticket_lds, {arch::take_ticket(args.tickets, jobs - 1)});
    arch::sync_with(kProducersBarrier, Copier::kLanes);
    return arch::lds_read<1>(ticket_lds)[0];
  }

  WB_DEVICE void consume(u32 wave) {
    const u32 group = wave / arch::kGroupWaves;
    if (group == kGroups - 1) pass_turn(group);
    while (true) {
      q_queue.await();
      const auto words = arch::lds_read<4>(job_lds);
      const auto shared = [&](int i) { return arch::from_lane(words[i], 0); };
      const Job job = {shared(0), shared(1), int(shared(2))};
      if (job.batch == kNoJob) break;
      attend(job, group, wave * Mma::kRows);
    }
    if (group == 0) await_turn(group);  // No arrival is left behind.
  }

  WB_DEVICE void attend(Job job, u32 group, u32 wave_row) {
    // A warpgroup's rows may end before the job's last tiles, or lie beyond the queries.
    auto tiles = tiles_of(job, (group + 1) * kGroupRows);
    if (int(group * kGroupRows) >= rows_of(job)) tiles.count = 0;
    const int row = job.first_row + wave_row;
    const bool leads = arch::lane_id() == 0;
    constexpr float kSmallestScale = 1e-36f;  // Zero would turn a masked score into NaN.
    Softmax softmax(greater(arch::magnitude(attention.scale) * kLog2E, kSmallestScale));
    Output output;
    Scores scores;
    auto q = query_rows();
    q.take(q_queue.tiles, wave_row);
    if constexpr (Policy::kQInRegisters) arch::publish_to_engines();  // The next box overwrites it.
    if (Policy::kQInRegisters || tiles.count == 0) q_queue.release(true);

    const auto start_scores = [&] {
      const u32 k = k_queue.await();
      await_turn(group);
      WB_PROBE("products");
      start_product<Mma, KTile, Policy::kScaleSign>(scores, q, k);
    };
    const auto mask_scores = [&](int tile) {
      k_queue.release(leads);
      if (!Policy::kQInRegisters && tile == tiles.count - 1) q_queue.release(true);
      const int key = tiles.first_key(tile);
      if (mask.cuts(row, row + Mma::kRows - 1, key, Policy::kN0)) [[unlikely]]
        mask.apply(scores, key, [&](int slot) { return row + Scores::row_of(slot); });
    };

    if (tiles.count > 0) {
      start_scores();
      pass_turn(group);
      await_product(scores);
      mask_scores(0);
      WB_PROBE("softmax");
      auto p = softmax.weigh_first(scores);
      _Pragma("unroll 1") for (int tile = 1; tile < tiles.count; ++tile) {
        WB_PROBE("wait");
        start_scores();
        start_adding_product<Mma, VTile>(output, p, v_queue.await());
        pass_turn(group);
        await_product<1>(scores);
        mask_scores(tile);
        await_product(output);
        v_queue.release(leads);
        WB_PROBE("softmax");
        p = softmax.weigh(scores, output);
      }
      WB_PROBE("last_product");
      start_adding_product<Mma, VTile>(output, p, v_queue.await());
      await_product(output);
      v_queue.release(leads);
    }
    for (int unseen = tiles_of(job).count - tiles.count; unseen > 0; --unseen) {
      await_turn(group);
      pass_turn(group);
      k_queue.await(), k_queue.release(leads);
      v_queue.await(), v_queue.release(leads);
    }
    WB_PROBE("done");
    store(job, wave_row, output, softmax);
  }

  static WB_DEVICE auto query_rows() {
    if constexpr (Policy::kQInRegisters)
      return RowsInRegisters<Mma, QTile>{};
    else
      return RowsInLds<QTile>{};
  }

  static WB_DEVICE void await_turn(u32 group) {
    if constexpr (Policy::kTakeTurns) arch::sync_with(1 + group, 2 * arch::kGroupThreads);
  }
  static WB_DEVICE void pass_turn(u32 group) {
    if constexpr (Policy::kTakeTurns)
      arch::arrive_at(1 + (group + 1) % kGroups, 2 * arch::kGroupThreads);
  }

  WB_DEVICE void store(Job job, u32 wave_row, Output& output, const Softmax& softmax) const {
    const float sink = attention.sink_logits ? attention.sink_logits[job.head] : -arch::kInfinity;
    float factor[Output::kSlots];
    WB_UNROLL for (int slot = 0; slot < Output::kSlots; ++slot) {
      const auto result = softmax.finish(slot, sink);
      factor[slot] = result.factor;
      const int row = job.first_row + wave_row + Output::row_of(slot);
      if (attention.lse.data && row < args.queries && Output::lane_col() == 0)
        *attention.lse.template row<float>(job.batch, job.head, row) = result.log_sum_exp;
    }
    output.transform([&](float x, int slot, int) { return x * factor[slot]; });
    const auto target = attention.o.template window<Element, true>(
        job.batch, job.head, job.first_row, rows_of(job), attention.d_v);
    store_in_pieces(output.as_operand(), target, wave_row);
  }
};

template <class Policy>
WB_DEVICE void tma_wgmma(TensorMaps maps, const JobArguments& jobs,
                         const AttentionArguments& args) {
  TmaPipeline<Policy>{maps, jobs, args}.run();
}

}  // namespace wb
