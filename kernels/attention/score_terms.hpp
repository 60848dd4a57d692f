// What may be done to scores besides scaling and masking them: soft cap, bias, ALiBi, dropout.
#pragma once

#include "attention/softmax.hpp"

namespace wb {

// x = cap * tanh(x / cap)
template <class Scores>
WB_DEVICE void apply_soft_cap(Scores& scores, float cap) {
  const float inverse = arch::reciprocal(cap);
  scores.transform([&](float x, int, int) {
    const float t = x * inverse, square = t * t;
    const float far = 1 - 2 * arch::reciprocal(arch::exp2(t * (2 * kLog2E)) + 1);
    // Near zero that difference cancels, and a large cap would magnify the error.
    const float near = x * (1 + square * (-1.0f / 3 + square * (2.0f / 15)));
    return square < 0.01f ? near : cap * far;
  });
}

// Each load takes kRun adjacent elements; the compiler merges the requests for the same one.
template <int kRun, class Scores, class Element>
WB_DEVICE void add_bias_in_runs(Scores& scores, Window<Element, false> bias) {
  const u32 lane_col = arch::opaque(Scores::lane_col());
  scores.transform([&](float x, int slot, int col) {
    const int e = col % kRun;
    const u32 offset = bias.offset({Scores::row_of(slot), lane_col + (col - e)});
    if constexpr (kSame<Element, float>)
      return x + arch::as_float(arch::load<kRun>(bias.span(), offset)[e]);
    else if constexpr (kRun == 1)
      return x + arch::to_float<Element>(arch::load_short(bias.span(), offset));
    else
      return x + arch::to_float<Element>(arch::load<kRun / 2>(bias.span(), offset)[e / 2] >>
                                         e % 2 * 16);
  });
}

// `bias` starts at the wave's first row and the tile's first key.
template <class Scores, class Element>
WB_DEVICE void add_bias(Scores& scores, Window<Element, false> bias) {
  constexpr u32 kRun = lesser<int>(Scores::Layout::kRun, 16 / sizeof(Element));
  const u32 ragged = u64(bias.origin) / sizeof(Element) | bias.row_stride | bias.cols;
  if (bias.col_stride == 1 && ragged % kRun == 0)
    add_bias_in_runs<kRun>(scores, bias);
  else
    add_bias_in_runs<1>(scores, bias);
}

// `distance` is from the tile's first key to the key that the wave's first row is aligned with.
template <class Scores>
WB_DEVICE void add_alibi(Scores& scores, float slope, int distance) {
  const int lane_distance = distance - Scores::lane_col();
  scores.transform([&](float x, int slot, int col) {
    const float keys_away = lane_distance + int(Scores::row_of(slot)) - col;
    return arch::fma(-slope, arch::magnitude(keys_away), x);
  });
}

// MurmurHash3's 32-bit finaliser.
WB_DEVICE u32 mix_bits(u32 x) {
  x = (x ^ x >> 16) * 0x85EBCA6B;
  x = (x ^ x >> 13) * 0xC2B2AE35;
  return x ^ x >> 16;
}

// A hash of the position decides, so every tiling drops the same weights.
template <class Scores>
WB_DEVICE void drop_weights(Scores& weights, u32 head_stream, u32 threshold, u32 first_row,
                            u32 first_key) {
  constexpr u32 kKeyStep = 0x9E3779B9;
  u32 state[Scores::kSlots];
  WB_UNROLL for (int slot = 0; slot < Scores::kSlots; ++slot) {
    state[slot] = mix_bits(mix_bits(head_stream) + first_row + Scores::row_of(slot)) +
                  (first_key + Scores::lane_col()) * kKeyStep;
  }
  weights.transform([&](float x, int slot, int col) {
    return mix_bits(state[slot] + col * kKeyStep) >= threshold ? x : 0.0f;
  });
}

}  // namespace wb
