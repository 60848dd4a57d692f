// One workgroup's share of a batch whose query heads are packed into rows: with g query heads for
// each KV head, packed row r of a sequence is head r % g of token r / g.
// The grid is (KV heads, blocks of packed rows, splits of the keys).
#pragma once

#include "attention/arguments.hpp"
#include "tile/divisor.hpp"
#include "tile/register_tile.hpp"

namespace wb {

struct SequenceEntry {
  int q_start, q_length, k_start, k_length, first_packed_row;
};

// workbench/fmha/pipelines/unified/binding.py packs it field by field.
struct UnifiedArguments {
  TensorArgument q, k, v, o, lse;  // The batch axis of K and V counts pages.
  const SequenceEntry* sequences;
  const int* first_blocks;   // [sequences]; absent where each sequence has one block.
  const int* block_table;    // [sequences][table_stride]
  const float* slopes;       // [sequences][heads]
  const float* sink_logits;  // [heads]
  float* partial_o;          // [splits][KV heads][packed_rows][d_v]
  float* partial_lse;        // [splits][KV heads][packed_rows]
  Divisor group, page_size, splits;
  u32 sequence_count, table_stride, kv_heads, packed_rows;
  int d, d_v;
  float scale, soft_cap, output_scale;
  int window_left, window_right, sink_keys;
  u32 mask_bottom_right, alibi_bottom_right;
};

// A block's rows of Q or O. Like a Window, it reads zero and writes nothing outside them.
template <class ElementType>
struct PackedWindow {
  using Element = ElementType;
  static constexpr u32 kOutside = 1u << 31;
  const Element* origin;  // The group's first head, at the block's first token.
  int rows, cols;
  u32 first_head, row_stride, head_stride;
  Divisor group;

  WB_DEVICE u32 offset(Position at) const {
    const u32 row = first_head + at.row;
    const u32 element = group.quotient(row) * row_stride + group.remainder(row) * head_stride;
    const bool inside = (at.row < u32(rows)) & (at.col < u32(cols));
    return inside ? (element + at.col) * u32(sizeof(Element)) : kOutside;
  }
  template <int kDwords>
  WB_DEVICE arch::Vector<u32, kDwords> load(Position at) const {
    return arch::load<kDwords>({origin, kOutside}, offset(at));
  }
  template <int kDwords>
  WB_DEVICE void store(Position at, arch::Vector<u32, kDwords> packed) const {
    arch::store<kDwords>({origin, kOutside}, offset(at), packed);
  }
};

template <int kRows>
struct PackedBlock {
  const UnifiedArguments& args;
  const u32 kv_head = arch::block_id(0), sequence = find_sequence();
  const SequenceEntry* const entry = args.sequences + sequence;
  const int q_start = arch::load_uniform(&entry->q_start);
  const int q_length = arch::load_uniform(&entry->q_length);
  const int k_start = arch::load_uniform(&entry->k_start);
  const int k_length = arch::load_uniform(&entry->k_length);
  const int first_row = find_first_row();
  const int rows = lesser<int>(q_length * args.group.value - first_row, kRows);

  explicit WB_DEVICE PackedBlock(const UnifiedArguments& args) : args(args) {}

  WB_DEVICE bool empty() const { return rows <= 0; }
  WB_DEVICE int token(u32 row) const { return args.group.quotient(first_row + row); }
  WB_DEVICE u32 head(u32 row) const {
    return kv_head * args.group.value + args.group.remainder(first_row + row);
  }

  template <class Element>
  WB_DEVICE PackedWindow<Element> window(const TensorArgument& tensor, int cols) const {
    return {tensor.row<Element>(sequence, kv_head * args.group.value, q_start + token(0)),
            rows,
            cols,
            args.group.remainder(first_row),
            tensor.row_stride,
            u32(tensor.head_stride),
            args.group};
  }
  WB_DEVICE float& lse(u32 row) const {
    return *args.lse.template row<float>(sequence, head(row), q_start + token(row));
  }

  // Where the block's first row lies among the partial results of a split.
  WB_DEVICE u64 partial_row(u32 split) const {
    return u64(split * args.kv_heads + kv_head) * args.packed_rows +
           u32(arch::load_uniform(&entry->first_packed_row) + first_row);
  }
  WB_DEVICE Window<float, true> partial_o(u32 split) const {
    return {args.partial_o + partial_row(split) * args.d_v, rows, args.d_v, u32(args.d_v), 1};
  }

 private:
  // The last sequence that starts at or before this block.
  WB_DEVICE u32 find_sequence() const {
    if (!args.first_blocks) return arch::block_id(1);
    u32 low = 0;
    for (u32 count = args.sequence_count; count > 1; count -= count / 2) {
      const u32 middle = low + count / 2;
      if (u32(arch::load_uniform(args.first_blocks + middle)) <= arch::block_id(1)) low = middle;
    }
    return low;
  }
  // Under a causal mask the last rows have the most keys, so they start first.
  WB_DEVICE int find_first_row() const {
    if (!args.first_blocks) return 0;
    const int position = arch::block_id(1) - arch::load_uniform(args.first_blocks + sequence);
    return (ceil_div(q_length * args.group.value, kRows) - 1 - position) * kRows;
  }
};

}  // namespace wb
