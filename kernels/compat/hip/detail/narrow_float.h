// The intrinsics that half and bfloat16 share. HIP gives both types the same names.
#pragma once

#include "../hip_runtime.h"

#define WB_NARROW_UNARY(T, name, function)                    \
  WB_BUILTIN T h##name(T x) { return T(function(float(x))); } \
  WB_BUILTIN wb_vector<T, 2> h2##name(wb_vector<T, 2> x) { return {h##name(x.x), h##name(x.y)}; }
#define WB_NARROW_BINARY(T, name, result)                                         \
  WB_BUILTIN T __h##name(T x, T y) { return result; }                             \
  WB_BUILTIN wb_vector<T, 2> __h##name##2(wb_vector<T, 2> x, wb_vector<T, 2> y) { \
    return {__h##name(x.x, y.x), __h##name(x.y, y.y)};                            \
  }
#define WB_NARROW_COMPARISON(T, name, op) \
  constexpr bool __h##name(T x, T y) { return x op y; }

#define WB_NARROW_FLOAT(T)                                                                      \
  WB_NARROW_UNARY(T, exp, expf)                                                                 \
  WB_NARROW_UNARY(T, exp2, exp2f)                                                               \
  WB_NARROW_UNARY(T, log, logf)                                                                 \
  WB_NARROW_UNARY(T, log2, log2f)                                                               \
  WB_NARROW_UNARY(T, sqrt, sqrtf)                                                               \
  WB_NARROW_UNARY(T, rsqrt, rsqrtf)                                                             \
  WB_NARROW_UNARY(T, rcp, 1 /)                                                                  \
  WB_NARROW_BINARY(T, add, x + y)                                                               \
  WB_NARROW_BINARY(T, sub, x - y)                                                               \
  WB_NARROW_BINARY(T, mul, x* y)                                                                \
  WB_NARROW_BINARY(T, max, __builtin_elementwise_max(x, y))                                     \
  WB_NARROW_BINARY(T, min, __builtin_elementwise_min(x, y))                                     \
  WB_NARROW_COMPARISON(T, eq, ==)                                                               \
  WB_NARROW_COMPARISON(T, lt, <)                                                                \
  WB_NARROW_COMPARISON(T, le, <=)                                                               \
  WB_NARROW_COMPARISON(T, gt, >)                                                                \
  WB_NARROW_COMPARISON(T, ge, >=)                                                               \
  constexpr bool __hne(T x, T y) { return x < y || x > y; }                                     \
  constexpr bool __hisnan(T x) { return x != x; }                                               \
  constexpr T __hneg(T x) { return -x; }                                                        \
  constexpr T __hdiv(T x, T y) { return x / y; }                                                \
  constexpr float __low2float(wb_vector<T, 2> x) { return x.x; }                                \
  constexpr float __high2float(wb_vector<T, 2> x) { return x.y; }                               \
  WB_BUILTIN T __habs(T x) { return __builtin_elementwise_abs(x); }                             \
  WB_BUILTIN T __hfma(T x, T y, T z) { return __builtin_elementwise_fma(x, y, z); }             \
  WB_BUILTIN wb_vector<T, 2> __hfma2(wb_vector<T, 2> x, wb_vector<T, 2> y, wb_vector<T, 2> z) { \
    return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)};                                      \
  }
