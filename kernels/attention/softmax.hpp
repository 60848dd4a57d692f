// Online softmax over the rows of an accumulator tile.
#pragma once

#include "tile/register_tile.hpp"

namespace wb {

constexpr float kLog2E = 1.4426950408889634f, kLn2 = 0.6931471805599453f;

// Weights are taken relative to a reference score that follows the row's maximum lazily: it moves
// only when a weight would pass 2^kHeadroom (the idea is FlashAttention-4's). Most tiles then need
// no exchange between lanes and no rescaling of the output.
template <class Mma, int kSlots, int kHeadroom = 8>
struct OnlineSoftmax {
  float scale;              // From a score to a power of two; positive.
  float reference[kSlots];  // A score, the same in all lanes of the row.
  float limit[kSlots];      // A score above this moves the reference.
  float exponent[kSlots];   // Added to score * scale.
  float sum[kSlots];        // Of this lane's weights.

  explicit WB_DEVICE OnlineSoftmax(float scale) : scale(scale) {
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      reference[slot] = limit[slot] = -arch::kInfinity;
      exponent[slot] = sum[slot] = 0;
    }
  }

  // Moves the references if these scores call for it, and rescales what was summed so far.
  template <class Scores, class Output>
  WB_DEVICE void follow(Scores& scores, Output& output) {
    float top[kSlots];
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) top[slot] = -arch::kInfinity;
    scores.fold_rows(top, [](float a, float b) { return arch::maximum(a, b); });
    bool passed = false;
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) passed |= top[slot] > limit[slot];
    if (arch::any_lane(passed)) [[unlikely]]
      move_references(top, scores, output);
  }

  // Turns scores that follow() has seen into weights.
  template <class Scores>
  WB_DEVICE void exponentiate(Scores& scores) {
    scores.transform([&](float x, int slot, int) { return weight(x, slot); });
    scores.fold_rows(sum, [](float a, float b) { return a + b; });
  }

  // The same for one dword of the packed weights, counted along the depth, in each block of rows.
  template <class Scores, class Weights>
  WB_DEVICE void exponentiate_dword(int dword, const Scores& scores, Weights& weights) {
    static_assert(Weights::kPerDword == 2);
    constexpr int kElements = Scores::Layout::kElements;
    WB_UNROLL for (int block = 0; block < Scores::kRowBlocks; ++block) {
      const int flat = block * Weights::kSteps * Weights::kDwords + dword, e = 2 * flat % kElements;
      const int slot = block * Mma::kRowsPerLane + Mma::row_slot(e);
      const auto& fragment = scores.fragments[2 * flat / kElements];
      const float low = weight(fragment[e], slot), high = weight(fragment[e + 1], slot);
      sum[slot] = sum[slot] + low + high;
      weights.fragments[flat / Weights::kDwords][flat % Weights::kDwords] =
          arch::pack<typename Mma::Element>(low, high);
    }
  }

  struct Result {
    float factor, log_sum_exp;
  };
  // The sink is one more logit, with no value; -infinity for none. An empty row gets factor 0.
  WB_DEVICE Result finish(int slot, float sink) const {
    const float total = Mma::across_row(sum[slot], [](float a, float b) { return a + b; });
    const float own = reference[slot] * (scale * kLn2), top = arch::maximum(own, sink);
    if (top == -arch::kInfinity)
      return {total, top + total};  // The total is 0, or NaN if a score was.
    const float shrink = arch::exp2((own - top) * kLog2E);
    const float all = total * shrink + arch::exp2((sink - top) * kLog2E);
    return {shrink * arch::reciprocal(all), top + arch::log2(all) * kLn2};
  }

 private:
  WB_DEVICE float weight(float score, int slot) const {
    return arch::exp2(arch::fma(score, scale, exponent[slot]));
  }

  template <class Scores, class Output>
  WB_DEVICE void move_references(const float (&lane_top)[kSlots], Scores& scores, Output& output) {
    // Beyond this, reference * scale rounds too coarsely to be folded into the exponent. Such a
    // row comes here for every tile and has its reference subtracted exactly.
    constexpr float kLargestExponent = 256;
    const float headroom = kHeadroom * arch::reciprocal(scale);
    float shrink[kSlots], subtracted[kSlots];
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      const float old = reference[slot];
      const float top =
          Mma::across_row(lane_top[slot], [](float a, float b) { return arch::maximum(a, b); });
      const bool moves = top - old > headroom;
      const float now = reference[slot] = moves ? top : old;
      const bool folded = arch::magnitude(now * scale) < kLargestExponent;
      shrink[slot] = moves ? arch::exp2((old - now) * scale) : 1.0f;
      exponent[slot] = folded ? -now * scale : 0.0f;
      subtracted[slot] = folded || now == -arch::kInfinity ? 0.0f : now;
      limit[slot] = folded ? now + headroom : -arch::kInfinity;
      sum[slot] *= shrink[slot];
    }
    scores.transform([&](float x, int slot, int) { return x - subtracted[slot]; });
    output.transform([&](float x, int slot, int) { return x * shrink[slot]; });
  }
};

}  // namespace wb
