// Online softmax whose weights are rounded to fp8.
#pragma once

#include "attention/softmax.hpp"

namespace wb {

// E4M3 rounds everything under 2^-10 to zero, and a long row can have most of its mass there. So
// the reference follows the maximum exactly and gets the largest power of two as its weight.
template <class Mma, int kSlots>
struct Fp8Softmax : OnlineSoftmax<Mma, kSlots, 0> {
  using Base = OnlineSoftmax<Mma, kSlots, 0>;
  static constexpr int kLift = Float8::kLargest >= 256 ? 8 : 7;

  explicit WB_DEVICE Fp8Softmax(float scale) : Base(scale) {}

  template <class Scores>
  WB_DEVICE void exponentiate(Scores& scores) {
    scores.transform([&](float x, int slot, int) {
      return arch::exp2(arch::fma(x, this->scale, this->exponent[slot] + kLift));
    });
    scores.fold_rows(this->sum, [](float a, float b) { return a + b; });
  }

  WB_DEVICE typename Base::Result finish(int slot, float sink) const {
    Base lowered = *this;
    lowered.sum[slot] /= 1 << kLift;
    const auto result = lowered.finish(slot, sink);
    return {result.factor / (1 << kLift), result.log_sum_exp};
  }
};

template <class Mma, int kSlots>
using SoftmaxFor = Select<kSame<typename Mma::Element, Float8>, Fp8Softmax<Mma, kSlots>,
                          OnlineSoftmax<Mma, kSlots>>;

}  // namespace wb
