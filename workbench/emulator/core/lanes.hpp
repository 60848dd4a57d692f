// Integer names, one vector register, and loops over lanes.
#pragma once

#include <bit>
#include <cstdint>

// The loop that follows touches each lane on its own, so registers may overlap.
#ifdef __clang__
#define INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

namespace emulator {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using LaneMask = u64;

constexpr int kLanes = 64;

// One 32-bit register across a wave. A wave of 32 leaves the upper half unused.
struct alignas(64) Row {
  u32 lane[kLanes];

  u32& operator[](int index) { return lane[index]; }
  u32 operator[](int index) const { return lane[index]; }
};

constexpr u64 low_bits(unsigned count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr bool has_lane(LaneMask mask, int lane) { return mask >> lane & 1; }

template <class Visit>
void for_each_lane(LaneMask mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

inline void broadcast(Row& row, u32 value) {
  for (u32& lane : row.lane) lane = value;
}

inline void expand_mask(Row& row, LaneMask mask) {
  for (int half = 0; half < kLanes; half += 32)
    for (int lane = 0; lane < 32; ++lane) row[half + lane] = u32(mask >> half) >> lane & 1;
}

inline LaneMask compress_mask(const Row& row, int lanes) {
  LaneMask mask = 0;
  for (int half = 0; half < lanes; half += 32) {
    u32 bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= row[half + lane] << lane;
    mask |= u64{bits} << half;
  }
  return mask;
}

// Replaces the given bits of the lanes in `mask`.
inline void blend(Row& to, const Row& from, LaneMask mask, u32 bits = ~0u) {
  for (int half = 0; half < kLanes && mask >> half; half += 32) {
    INDEPENDENT_LANES
    for (int lane = 0; lane < 32; ++lane) {
      const u32 taken = -(u32(mask >> half) >> lane & 1) & bits;
      to[half + lane] = (to[half + lane] & ~taken) | (from[half + lane] & taken);
    }
  }
}

}  // namespace emulator
