// The descriptor of gfx1250's tensor data mover (CDNA5 manual, section 10.11.4).
#pragma once

#include "wave.hpp"

namespace emulator {

// Lengths and strides count elements, innermost dimension first.
struct TensorDescriptor {
  static constexpr int kRank = 5;

  TensorDescriptor(const Wave& wave, const Instruction& instruction);

  bool active, gathers, iterates, signals_barrier, multicasts;
  u32 lds_address, element_bytes;
  u32 pad_interval, pad_bytes;  // both in bytes; no padding where pad_bytes is 0
  u64 global_address;
  u64 tensor[kRank], tile[kRank], stride[kRank];
  u64 iterations = 1, lds_step = 0, global_step = 0;
  std::vector<u32> gathered_rows;
};

}  // namespace emulator
