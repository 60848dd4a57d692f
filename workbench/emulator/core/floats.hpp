// The narrow floating-point formats. Conversions have no branches, so that they vectorise.
#pragma once

#include <cmath>
#include <limits>

#include "lanes.hpp"

namespace emulator {

constexpr u32 bits_of(float value) { return std::bit_cast<u32>(value); }
constexpr float float_of(u32 bits) { return std::bit_cast<float>(bits); }
constexpr float power_of_two(int exponent) { return float_of(u32(127 + exponent) << 23); }

constexpr u32 kInfinityBits = 0x7f800000;
constexpr u32 kNanBits = 0x7fc00000;

// How a format spends its largest codes.
enum class Specials { ieee, nan_only, unsigned_zero, none };

template <int kExponent, int kMantissa, int kBias, Specials kSpecials>
struct Minifloat {
  static constexpr int kBits = 1 + kExponent + kMantissa;
  static constexpr u32 kSign = 1u << (kBits - 1);
  static constexpr u32 kTopExponent = ((1u << kExponent) - 1) << kMantissa;
  static constexpr u32 kLargest = kSpecials == Specials::ieee       ? kTopExponent - 1
                                  : kSpecials == Specials::nan_only ? kSign - 2
                                                                    : kSign - 1;
  static constexpr int kDropped = 23 - kMantissa;
  static constexpr u32 kRebias = u32(127 - kBias) << 23;

  static float decode(u32 code) {
    const u32 magnitude = code & (kSign - 1);
    const u32 subnormal = bits_of(float(i32(magnitude)) * power_of_two(1 - kBias - kMantissa));
    u32 bits = magnitude >> kMantissa ? (magnitude << kDropped) + kRebias : subnormal;
    if constexpr (kSpecials == Specials::ieee)
      bits = magnitude > kLargest ? kInfinityBits | magnitude << kDropped : bits;
    else if constexpr (kSpecials == Specials::nan_only)
      bits = magnitude > kLargest ? kNanBits : bits;
    else if constexpr (kSpecials == Specials::unsigned_zero)
      bits = (code & (2 * kSign - 1)) == kSign ? kNanBits : bits;
    return float_of(bits | (code & kSign) << (32 - kBits));
  }

  // Rounds to nearest, ties to even. `saturate` clamps finite values that overflow.
  static u32 encode(float value, bool saturate = false) {
    constexpr float kUnitAtLastPlace = power_of_two(24 - kBias - kMantissa);
    const u32 magnitude = bits_of(value) & 0x7fffffff;
    const u32 sign = bits_of(value) >> 31 << (kBits - 1);
    const u32 round = (1u << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1);
    const u32 normal = (magnitude - kRebias + round) >> kDropped;
    const u32 subnormal =
        bits_of(float_of(magnitude) + kUnitAtLastPlace) - bits_of(kUnitAtLastPlace);
    u32 code = magnitude < kRebias + (1u << 23) ? subnormal : normal;
    const u32 limit = kLargest + !(saturate & (magnitude < kInfinityBits));
    code = code > kLargest ? limit : code;
    if constexpr (kSpecials == Specials::ieee)
      return sign | (magnitude > kInfinityBits ? kTopExponent | 1u << (kMantissa - 1) : code);
    else if constexpr (kSpecials == Specials::unsigned_zero)
      return code ? sign | code : 0;
    else
      return sign | code;
  }
};

struct Bfloat {
  static constexpr int kBits = 16;

  static float decode(u32 code) { return float_of(code << 16); }
  static u32 encode(float value, bool = false) {
    const u32 bits = bits_of(value);
    return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

using Half = Minifloat<5, 10, 15, Specials::ieee>;
using OcpE4M3 = Minifloat<4, 3, 7, Specials::nan_only>;
using OcpE5M2 = Minifloat<5, 2, 15, Specials::ieee>;
using FnuzE4M3 = Minifloat<4, 3, 8, Specials::unsigned_zero>;
using FnuzE5M2 = Minifloat<5, 2, 16, Specials::unsigned_zero>;
using E2M3 = Minifloat<2, 3, 1, Specials::none>;
using E3M2 = Minifloat<3, 2, 3, Specials::none>;
using E2M1 = Minifloat<2, 1, 1, Specials::none>;

// A value stored in a narrow format that takes part in arithmetic as a float.
template <class Format>
struct Narrow {
  u32 code;

  Narrow() = default;
  Narrow(float value, bool saturate = false) : code(Format::encode(value, saturate)) {}
  operator float() const { return Format::decode(code); }

  static Narrow from_code(u32 code) {
    Narrow value;
    value.code = code;
    return value;
  }
};

using F16 = Narrow<Half>;
using Bf16 = Narrow<Bfloat>;

// An E8M0 block scale.
inline float scale_of(u32 exponent) {
  exponent &= 0xff;
  return float_of(exponent == 0xff ? kNanBits : exponent ? exponent << 23 : 1u << 22);
}

// Narrows so that a second rounding, to 16 bits or fewer, equals one direct rounding.
inline float round_to_odd(double value) {
  const float nearest = float(value);
  const bool inexact = (double(nearest) != value) & (value == value);
  return float_of((bits_of(nearest) - (std::fabs(double(nearest)) > std::fabs(value))) | inexact);
}

inline float flush_subnormal(float value) {
  return float_of(bits_of(value) & (-u32{(bits_of(value) & kInfinityBits) != 0} | 0x80000000u));
}

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, u64, u32>;

// IEEE maximumNumber and minimumNumber: a NaN loses, and +0 is above -0.
template <class T>
T max_number(T a, T b) {
  const T zeros = std::bit_cast<T>(std::bit_cast<BitsOf<T>>(a) & std::bit_cast<BitsOf<T>>(b));
  return a == b ? zeros : ((a > b) | (b != b)) ? a : b;
}

template <class T>
T min_number(T a, T b) {
  return -max_number(-a, -b);
}

// IEEE maximum and minimum: a NaN wins.
template <class T>
T max_or_nan(T a, T b) {
  const BitsOf<T> nan = std::bit_cast<BitsOf<T>>(std::numeric_limits<T>::quiet_NaN());
  const BitsOf<T> unordered = -BitsOf<T>(std::isunordered(a, b));
  return std::bit_cast<T>((std::bit_cast<BitsOf<T>>(max_number(a, b)) & ~unordered) |
                          (nan & unordered));
}

template <class T>
T min_or_nan(T a, T b) {
  return -max_or_nan(-a, -b);
}

// Truncates toward zero; values out of range clamp and NaN gives 0.
template <class Integer>
Integer truncate_to(double value) {
  using Limits = std::numeric_limits<Integer>;
  const double low = Limits::min(), high = Limits::max();
  return Integer(value != value ? 0 : value < low ? low : value > high ? high : value);
}

inline F16 half_toward_zero(float value) {
  const F16 nearest(value);
  return F16::from_code(nearest.code - (std::fabs(float(nearest)) > std::fabs(value)));
}

}  // namespace emulator
