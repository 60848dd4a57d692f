// Stands in for ROCm's header of this name, on the compiler's own half-precision type.
#pragma once

#include "hip_runtime.h"

using __half = _Float16;
using __half2 = wb_vector<__half, 2>;
using half = __half;
using half2 = __half2;

constexpr float __half2float(__half x) { return x; }
constexpr __half __float2half(float x) { return __half(x); }
constexpr __half __float2half_rn(float x) { return __half(x); }
constexpr unsigned short __half_as_ushort(__half x) { return __builtin_bit_cast(uint16_t, x); }
constexpr __half __ushort_as_half(unsigned short x) { return __builtin_bit_cast(__half, x); }
constexpr __half2 __halves2half2(__half x, __half y) { return {x, y}; }
constexpr __half2 __floats2half2_rn(float x, float y) { return {__half(x), __half(y)}; }
constexpr __half2 __float22half2_rn(float2 x) { return __floats2half2_rn(x.x, x.y); }
constexpr float2 __half22float2(__half2 x) { return {x.x, x.y}; }
constexpr float __low2float(__half2 x) { return x.x; }
constexpr float __high2float(__half2 x) { return x.y; }
constexpr __half __hadd(__half x, __half y) { return x + y; }
constexpr __half __hsub(__half x, __half y) { return x - y; }
constexpr __half __hmul(__half x, __half y) { return x * y; }
constexpr __half2 __hadd2(__half2 x, __half2 y) { return x + y; }
constexpr __half2 __hsub2(__half2 x, __half2 y) { return x - y; }
constexpr __half2 __hmul2(__half2 x, __half2 y) { return x * y; }
WB_BUILTIN __half __hfma(__half x, __half y, __half z) { return __builtin_fmaf16(x, y, z); }
WB_BUILTIN __half2 __hfma2(__half2 x, __half2 y, __half2 z) {
  return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)};
}
