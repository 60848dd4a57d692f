// The kernel's one argument. workbench/fmha/pipelines/binding.py packs it field by field.
#pragma once

#include "tile/window.hpp"

namespace wb {

// Indexed [batch, head, row, col]; strides count elements. An absent tensor has no data.
struct TensorArgument {
  void* data;
  i64 batch_stride, head_stride;
  u32 row_stride, col_stride;

  template <class Element>
  WB_DEVICE Element* row(u32 batch, u32 head, u32 row) const {
    return static_cast<Element*>(data) + batch * batch_stride + head * head_stride +
           u64(row) * row_stride;
  }
  template <class Element, bool kVectorised>
  WB_DEVICE Window<Element, kVectorised> window(u32 batch, u32 head, u32 first_row, int rows,
                                                int cols) const {
    return {row<Element>(batch, head, first_row), rows, cols, row_stride, col_stride};
  }
};

struct AttentionArguments {
  TensorArgument q, k, v, o, lse, bias;
  // [batch][4]: first query row, queries, first key row, keys. Batch mode starts at row 0 and
  // group mode has batch strides of 0, so one kernel serves both, padded or not.
  const int* sequences;
  const float* slopes;       // [batch][heads]
  const float* sink_logits;  // [heads]
  u32 heads, heads_per_kv_head, query_tiles;
  int d, d_v;
  float scale, soft_cap;
  int window_left, window_right, sink_keys;
  u32 mask_bottom_right, alibi_bottom_right, bias_is_float;
  u32 dropout_stream, dropout_threshold;
  float output_scale;
};

}  // namespace wb
