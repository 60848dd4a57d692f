// qr_tdm: the tensor data mover copies Q, K and V into row-major LDS, a strip of rows a wave.
// The policy adds the padding of K (which Q shares) and of V; kReaderPads, whether the readers
// know of it; Strides (see tdm_copy.hpp); and kVTurnRows, the rows of V that a wave takes at once.
#pragma once

#include "pipelines/prefetch_loops.hpp"
#include "tile/tdm_copy.hpp"

namespace wb {

template <class Policy>
struct TdmLoader {
  using Element = typename Policy::Element;
  template <int kRows, int kCols, bool kPadded = true>
  using KLayout = BoxLayout<Element, kRows, kCols, Policy::kKPadEvery, kPadded * Policy::kKPad>;
  template <int kRows, bool kPadded = true>
  using VLayout =
      BoxLayout<Element, kRows, Policy::kN1, Policy::kVPadEvery, kPadded * Policy::kVPad>;
  using KWritten = KLayout<Policy::kN0, Policy::kK0>;
  using VWritten = VLayout<Policy::kN0>;
  static constexpr int kKBytes = KWritten::kBytes, kVBytes = VWritten::kBytes;

  using QTile = KLayout<Policy::kM0, Policy::kD>;
  using KSlice = KLayout<Policy::kN0, Policy::kK0, Policy::kReaderPads>;
  template <int kRows>
  using VSlice = VLayout<kRows, Policy::kReaderPads>;

  using QCopy = BoxCopy<QTile, Policy::kWaves, typename Policy::Strides>;
  using KCopy = BoxCopy<KWritten, Policy::kWaves, typename Policy::Strides>;
  using VCopy = BoxCopy<VWritten, Policy::kWaves, typename Policy::Strides, Policy::kVTurnRows>;
};

template <class Policy>
WB_DEVICE void qr_tdm(const AttentionArguments& args) {
  run_prefetch_loop<Policy, TdmLoader<Policy>>(args);
}

}  // namespace wb
