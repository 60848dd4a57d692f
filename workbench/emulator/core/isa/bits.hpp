// Integer operations that the scalar and the vector instructions share.
#pragma once

#include <algorithm>
#include <limits>

#include "lanes.hpp"

namespace emulator {

template <class T>
constexpr u32 kShiftMask = 8 * sizeof(T) - 1;

template <class T>
T saturate(i64 value) {
  return T(std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Sign-extends the field where T is signed.
template <class T>
T extract_field(T value, u32 offset, u32 width) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 spare = (kBits - std::min(width, kBits)) & kShiftMask<T>;
  return width ? T(std::make_unsigned_t<T>(value >> offset) << spare) >> spare : 0;
}

template <class T>
T reverse_bits(T value) {
  T reversed = 0;
  for (u32 bit = 0; bit <= kShiftMask<T>; ++bit)
    reversed |= (value >> bit & 1) << (kShiftMask<T> - bit);
  return reversed;
}

// These three give -1 where there is no such bit.
template <class T>
i32 lowest_one(T value) {
  return value ? std::countr_zero(value) : -1;
}
template <class T>
i32 zeros_above(T value) {
  return value ? std::countl_zero(value) : -1;
}
template <class T>
i32 sign_bits_above(T value) {
  return zeros_above(T(value ^ T(std::make_signed_t<T>(value) >> kShiftMask<T>)));
}

}  // namespace emulator
