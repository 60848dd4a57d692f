// Rounds P and moves it from the layout of QK's result to that of PV's operand.
#pragma once

#include "arch/relayout.hpp"
#include "probe.hpp"
#include "tile/register_tile.hpp"

namespace wb {

// The op with V's depth in plain order, which is the order that a relayout gives P.
template <class Mma>
struct PlainOrderMma : Mma {
  template <class AddressOf>
  static WB_DEVICE typename Mma::Operand read_transposed(AddressOf address_of) {
    return Mma::read_transposed_in_order(address_of);
  }
};

#ifdef __CUDA_ARCH__
template <>
struct PlainOrderMma<arch::Mma<Float8, 16>> : arch::TransposedFp8Mma {};
#endif

// Row-major bytes. One operand's width of padding starts each row on other banks.
template <class Mma, int kRowCount, int kColCount>
struct ScratchLayout {
  static constexpr int kRowBytes = kColCount + sizeof(typename Mma::Operand);
  static constexpr int kBytes = kRowCount * kRowBytes, kRowPeriod = 1, kColPeriod = 1;
  static WB_CONSTEXPR u32 offset(Position at) { return at.row * kRowBytes + at.col; }
};

template <class Mma, int kRows, int kKeys, Relayout kHow>
struct WeightRelayout {
  static constexpr bool kThroughLds = kHow == Relayout::kLds || kHow == Relayout::kLdsWave;
  using Scratch = ScratchLayout<Mma, kRows, kKeys>;
  static constexpr int kLdsBytes = kThroughLds ? Scratch::kBytes : 0;
  u32 lds, wave_row;

  template <class Weights>
  WB_DEVICE auto operator()(const Weights& weights) const {
    auto p = weights.as_operand();
    WB_PROBE_ARRAY("p_packed", p.fragments);
    if constexpr (kThroughLds) {
      synchronise();
      write(p);
      synchronise();
      WB_PROBE("p_ready");
      p.template read<Scratch>(lds, wave_row);
    } else if constexpr (kHow != Relayout::kNone) {
      WB_UNROLL for (auto& fragment : p.fragments) {
        fragment = Mma::template to_plain_order<kHow>(fragment);
      }
    }
    WB_PROBE_ARRAY("p", p.fragments);
    return p;
  }

 private:
  static WB_DEVICE void synchronise() {
    if constexpr (kHow == Relayout::kLds)
      arch::sync();
    else
      arch::sync_wave();
  }

  // Each run of adjacent keys goes to its own (row, key).
  template <class Packed>
  WB_DEVICE void write(const Packed& p) const {
    using Layout = typename Mma::AccumulatorLayout;
    static_assert(Packed::kRowBlocks == 1 && (Layout::kRun == 4 || Layout::kRun == 2));
    const Position lane = Layout::of_lane(arch::lane_id()) + Position{wave_row, 0};
    WB_UNROLL for (u32 e = 0; e < kKeys / Mma::kCols * Layout::kElements; e += Layout::kRun) {
      const Position step = Layout::of_element(e % Layout::kElements) +
                            Position{0, e / Layout::kElements * Mma::kCols};
      const u32 dword = p.fragments[e / 4 / Packed::kDwords][e / 4 % Packed::kDwords];
      if constexpr (Layout::kRun == 4)
        arch::lds_write<1>(lds_address<Scratch>(lds, lane, step), {dword});
      else
        Mma::write_run(lds_address<Scratch>(lds, lane, step), dword >> e % 4 * 8);
    }
  }
};

}  // namespace wb
