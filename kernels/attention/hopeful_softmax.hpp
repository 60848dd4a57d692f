// An online softmax that looks for a tile's maximum only when the weights show that it must.
#pragma once

#include "attention/softmax.hpp"

namespace wb {

// The weights are first taken against the old references. A lane's sum of them, which is needed
// anyway, is large if any of them is. Only then does the reference move, and the tile is redone.
template <class Mma, int kSlots>
struct HopefulSoftmax : OnlineSoftmax<Mma, kSlots> {
  using Base = OnlineSoftmax<Mma, kSlots>;
  using Base::Base, Base::limit, Base::sum;

  // The packed weights. It rescales `output` where a reference moves.
  template <class Scores, class Output>
  WB_DEVICE auto weigh(Scores& scores, Output& output) {
    // Above this sum, some weight is past the headroom. Up to it, every weight fits in fp16.
    constexpr float kLargestSum = 256 * Scores::kColBlocks * Scores::Layout::kElements / kSlots;
    static_assert(kLargestSum < 65504);
    float earlier[kSlots];
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) earlier[slot] = sum[slot], sum[slot] = 0;
    auto p = weights(scores);
    bool failed = false;
    WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      failed |= (sum[slot] > kLargestSum) | (limit[slot] == -arch::kInfinity);
      sum[slot] += earlier[slot];
    }
    if (arch::any_lane(failed)) [[unlikely]] {
      WB_UNROLL for (int slot = 0; slot < kSlots; ++slot) sum[slot] = earlier[slot];
      this->follow(scores, output);
      p = weights(scores);
    }
    return p;
  }

  // The first tile sets the references, and there is nothing to rescale yet.
  template <class Scores>
  WB_DEVICE auto weigh_first(Scores& scores) {
    AccumulatorTile<Mma, Scores::kRowBlocks * Mma::kRows, Mma::kCols> unused;
    this->follow(scores, unused);
    return weights(scores);
  }

 private:
  template <class Scores>
  WB_DEVICE auto weights(const Scores& scores) {
    using Weights = decltype(scores.as_operand());
    Weights p;
    WB_UNROLL for (int dword = 0; dword < Weights::kSteps * Weights::kDwords; ++dword) {
      this->exponentiate_dword(dword, scores, p);
    }
    return p;
  }
};

}  // namespace wb
