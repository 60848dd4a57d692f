// One workgroup's share of the problem, and the steps that are the same in every pipeline.
// The grid is (heads, query tiles, sequences), and the waves split the tile's rows.
#pragma once

#include "attention/arguments.hpp"
#include "attention/fp8_softmax.hpp"
#include "attention/mask.hpp"
#include "attention/score_terms.hpp"

namespace wb {

// The matrix op whose operands are read 16 bytes at a time.
template <class Element, int kSize>
struct WideMma {
  using Type = arch::Mma<Element, kSize>;
};
template <int kSize>
struct WideMma<Float8, kSize> {
  using Type = typename arch::Mma<Float8, kSize>::Wide;
};

// Policy: Element, OutputElement; the tile kM0, kN0, kK0, kN1, kK1, kD; kWaves; kMmaSize; and the
// switches kVectorised (see Window), kScoreTerms (soft cap, bias or ALiBi may be present) and
// kDropout.
template <class Policy>
struct QueryBlock {
  using Element = typename Policy::Element;
  using OutputElement = typename Policy::OutputElement;
  using Mma = typename WideMma<Element, Policy::kMmaSize>::Type;
  using Source = Window<Element, Policy::kVectorised>;
  static constexpr int kThreads = Policy::kWaves * arch::kWaveSize;
  static constexpr int kWaveRows = Policy::kM0 / Policy::kWaves;
  using Queries = OperandTile<Mma, kWaveRows, Policy::kD>;
  using Scores = AccumulatorTile<Mma, kWaveRows, Policy::kN0>;
  using Output = AccumulatorTile<Mma, kWaveRows, Policy::kN1>;
  using Softmax = SoftmaxFor<Mma, Scores::kSlots>;

  const AttentionArguments& args;
  const u32 head = arch::block_id(0), batch = arch::block_id(2), wave = arch::wave_id();
  // Under a causal mask the last rows have the most keys, so they start first.
  const int first_row = (args.query_tiles - 1 - arch::block_id(1)) * Policy::kM0;
  const int q_start = sequence(0), q_length = sequence(1);
  const int k_start = sequence(2), k_length = sequence(3);
  const int rows = lesser(q_length - first_row, Policy::kM0);
  const int wave_row = wave * kWaveRows;

  const Mask mask{q_length,         k_length,          diagonal(args.mask_bottom_right),
                  args.window_left, args.window_right, args.sink_keys};
  const KeyTiles<Policy::kN0> tiles = mask.tiles<Policy::kN0>(first_row, first_row + rows - 1);
  const Source q = query_window<Element>(args.q, args.d);
  const Source k = key_window(args.k, args.d), v = key_window(args.v, args.d_v);

  explicit WB_DEVICE QueryBlock(const AttentionArguments& args) : args(args) {}

  WB_DEVICE bool empty() const { return rows <= 0; }
  WB_DEVICE Source k_tile(int tile) const { return k.slice_rows(tiles.start(tile), Policy::kN0); }
  WB_DEVICE Source v_tile(int tile) const { return v.slice_rows(tiles.start(tile), Policy::kN0); }

  // The softmax needs a positive scale, so a negative one gives its sign to Q.
  WB_DEVICE Softmax start_softmax(Queries& queries) const {
    if constexpr (Policy::kScoreTerms) return Softmax(kLog2E);
    if (args.scale < 0) [[unlikely]]
      queries.negate();
    constexpr float kSmallestScale = 1e-36f;  // Zero would turn a masked score into NaN.
    return Softmax(greater(arch::magnitude(args.scale) * kLog2E, kSmallestScale));
  }

  WB_DEVICE void add_score_terms(Scores& scores, int tile) const {
    if constexpr (Policy::kScoreTerms) {
      const int key = tiles.start(tile);
      scores.transform([&](float x, int, int) { return x * args.scale; });
      if (args.soft_cap > 0) apply_soft_cap(scores, args.soft_cap);
      if (args.slopes)
        add_alibi(scores, arch::load_uniform(args.slopes + batch * args.heads + head),
                  first_row + wave_row + diagonal(args.alibi_bottom_right) - key);
      if (args.bias.data && args.bias_is_float) {
        add_bias(scores, bias_window<float>(key));
      } else if constexpr (sizeof(Element) == 2) {  // The bias of fp8 is always float.
        if (args.bias.data) add_bias(scores, bias_window<Element>(key));
      }
    }
  }

  WB_DEVICE void apply_mask(Scores& scores, int tile) const {
    const int row = first_row + wave_row, key = tiles.start(tile);
    if (mask.cuts(row, row + kWaveRows - 1, key, Policy::kN0)) [[unlikely]]
      mask.apply(scores, key, [&](int slot) { return row + Scores::row_of(slot); });
  }

  WB_DEVICE void apply_dropout(Scores& weights, int tile) const {
    if constexpr (Policy::kDropout)
      drop_weights(weights, args.dropout_stream + batch * args.heads + head, args.dropout_threshold,
                   first_row + wave_row, tiles.start(tile));
  }

  WB_DEVICE void store(Output& output, const Softmax& softmax) const {
    const float sink =
        args.sink_logits ? arch::load_uniform(args.sink_logits + head) : -arch::kInfinity;
    float factor[Output::kSlots];
    WB_UNROLL for (int slot = 0; slot < Output::kSlots; ++slot) {
      const auto result = softmax.finish(slot, sink);
      factor[slot] = result.factor * args.output_scale;
      const int row = wave_row + Output::row_of(slot);
      if (args.lse.data && row < rows && Output::lane_col() == 0)
        *args.lse.template row<float>(batch, head, q_start + first_row + row) = result.log_sum_exp;
    }
    output.transform([&](float x, int slot, int) { return x * factor[slot]; });
    if constexpr (kSame<OutputElement, Float8>) {
      constexpr float kLargest = Float8::kLargest;  // More would become NaN.
      output.transform([](float x, int, int) { return clamp(x, -kLargest, kLargest); });
    }
    output.store(query_window<OutputElement>(args.o, args.d_v), wave_row);
  }

 private:
  WB_DEVICE int sequence(int field) const {
    return arch::load_uniform(args.sequences + 4 * batch + field);
  }
  WB_DEVICE int diagonal(bool bottom_right) const { return bottom_right ? k_length - q_length : 0; }
  template <class Type>
  WB_DEVICE Window<Type, Policy::kVectorised> query_window(const TensorArgument& tensor,
                                                           int cols) const {
    return tensor.window<Type, Policy::kVectorised>(batch, head, q_start + first_row, rows, cols);
  }
  WB_DEVICE Source key_window(const TensorArgument& tensor, int cols) const {
    return tensor.window<Element, Policy::kVectorised>(batch, head / args.heads_per_kv_head,
                                                       k_start, tiles.end(), cols);
  }
  template <class Bias>
  WB_DEVICE Window<Bias, false> bias_window(int key) const {
    auto window = args.bias.template window<Bias, false>(
        batch, head, q_start + first_row + wave_row, greater(rows - wave_row, 0),
        lesser(k_length - key, Policy::kN0));
    window.origin += u64(key) * window.col_stride;
    return window;
  }
};

}  // namespace wb
