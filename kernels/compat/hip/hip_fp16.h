// Stands in for ROCm's header of this name, on the compiler's own half-precision type.
#pragma once

#include "detail/narrow_float.h"

using __half = _Float16;
using __half2 = wb_vector<__half, 2>;
using half = __half;
using half2 = __half2;

WB_NARROW_FLOAT(__half)

constexpr float __half2float(__half x) { return x; }
constexpr __half __float2half(float x) { return __half(x); }
constexpr __half __float2half_rn(float x) { return __half(x); }
constexpr __half __int2half_rn(int x) { return __half(x); }
constexpr unsigned short __half_as_ushort(__half x) { return __builtin_bit_cast(uint16_t, x); }
constexpr __half __ushort_as_half(unsigned short x) { return __builtin_bit_cast(__half, x); }
constexpr __half __low2half(__half2 x) { return x.x; }
constexpr __half __high2half(__half2 x) { return x.y; }
constexpr __half2 make_half2(__half x, __half y) { return {x, y}; }
constexpr __half2 __halves2half2(__half x, __half y) { return {x, y}; }
constexpr __half2 __half2half2(__half x) { return {x, x}; }
constexpr __half2 __float2half2_rn(float x) { return __half2half2(__half(x)); }
constexpr __half2 __floats2half2_rn(float x, float y) { return {__half(x), __half(y)}; }
constexpr __half2 __float22half2_rn(float2 x) { return __floats2half2_rn(x.x, x.y); }
constexpr float2 __half22float2(__half2 x) { return {x.x, x.y}; }
