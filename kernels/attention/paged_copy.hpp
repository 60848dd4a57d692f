// Copies of a key tile from a paged cache straight into LDS.
#pragma once

#include "attention/packed_block.hpp"
#include "tile/async_copy.hpp"

namespace wb {

constexpr int kSmallestPage = 16;  // Every page size is a multiple of it.

// Where a copy gets the wave's number from, to find the wave's part of LDS.
enum class WarpId { kCached, kRecomputed };

// Each wave copies adjacent keys, in runs that cannot cross a page. A run has a 64-bit base of its
// own, so the pool may have any size, and it ends with the sequence, so unused slots are not read.
// Where a tile is too small to go round, K and V are copied by different waves.
template <int kKeys, int kRowBytes, int kWaves>
struct PageRuns {
  static constexpr int kCopyingWaves = lesser(kWaves, kKeys* kRowBytes / kChunkBytes);
  static constexpr int kWaveKeys = kKeys / kCopyingWaves;
  static constexpr int kRunKeys = lesser(kWaveKeys, kSmallestPage), kCount = kWaveKeys / kRunKeys;
  static constexpr int kRunChunks = kRunKeys * kRowBytes / kChunkBytes;
  static_assert(kRunChunks > 0, "one wave-wide load must not cross a page");

  struct Run {
    u32 page, slot;
    int keys;
  } runs[kCount];

  template <class Block>
  WB_DEVICE PageRuns(const Block& block, u32 wave, int first_key) {
    const UnifiedArguments& args = block.args;
    const int* table = args.block_table + u64(block.sequence) * args.table_stride;
    WB_UNROLL for (int i = 0; i < kCount; ++i) {
      const int key =
          lesser<int>(first_key + wave % kCopyingWaves * kWaveKeys + i * kRunKeys, block.k_length);
      // The table may end with the sequence, so a run that has no key looks at the first entry.
      const u32 index = args.page_size.quotient(key < block.k_length ? key : 0);
      runs[i] = {u32(arch::load_uniform(table + index)), key - index * args.page_size.value,
                 lesser(block.k_length - key, kRunKeys)};
    }
  }
  WB_DEVICE void settle() const { WB_UNROLL for (const Run& run : runs) arch::settle(run.page); }
};

// kTurn is 0 for K and 1 for V.
template <class Element, class Layout, int kWaves, WarpId kWarpId, int kTurn>
struct PagedCopy {
  using Runs = PageRuns<Layout::kRows, Layout::kCols * Layout::kSize, kWaves>;
  static constexpr int kInstructions = Runs::kCount * Runs::kRunChunks;
  static constexpr int kWaitUnits = arch::copy_wait_units(kInstructions);
  const Element* pool;  // This head's first key in page 0.
  i64 page_stride;
  u32 row_stride, wave;
  int cols;

  WB_DEVICE void issue(u32 lds, const Runs& pages) const {
    if (Runs::kCopyingWaves == kWaves || wave / Runs::kCopyingWaves == kTurn) {
      WB_UNROLL for (int i = 0; i < kInstructions; ++i) {
        const auto& run = pages.runs[i / Runs::kRunChunks];
        const Window<Element, true> source = {
            pool + run.page * page_stride + u64(run.slot) * row_stride, run.keys, cols, row_stride,
            1};
        Position at = Layout::template source<kChunkBytes>(chunk(wave, i),
                                                           arch::lane_id() * arch::kCopyBytes);
        at.row %= Runs::kRunKeys;
        const u32 writer = kWarpId == WarpId::kCached ? wave : arch::wave_id();
        arch::copy_to_lds(lds + Layout::template chunk_offset<kChunkBytes>(chunk(writer, i)),
                          source.span(), source.offset(at));
      }
    }
    arch::commit_copies();
  }

 private:
  static WB_DEVICE u32 chunk(u32 wave, int i) {
    return wave % Runs::kCopyingWaves * kInstructions + i;
  }
};

}  // namespace wb
