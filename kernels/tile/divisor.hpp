// Division by a number that the host knows, which the hardware has no instruction for.
#pragma once

#include "arch/base.hpp"

namespace wb {

// shift = ceil(log2(value)) and magic = ceil(2^(31 + shift) / value): exact below 2^31 (Granlund
// and Montgomery, "Division by invariant integers using multiplication", 1994).
struct Divisor {
  u32 value, magic, shift;

  WB_CONSTEXPR u32 quotient(u32 n) const { return u32(u64(2 * n) * magic >> 32) >> shift; }
  WB_CONSTEXPR u32 remainder(u32 n) const { return n - quotient(n) * value; }
};

}  // namespace wb
