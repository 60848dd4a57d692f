// The maths that needs no device library. sinf, cosf, powf and erff do, and are absent.
#pragma once

#include <float.h>

#define WB_UNARY(T, name, result) \
  WB_BUILTIN T name(T x) { return result; }
#define WB_BINARY(T, name, result) \
  WB_BUILTIN T name(T x, T y) { return result; }
#define WB_EXACT_UNARY(name)                       \
  WB_UNARY(float, name##f, __builtin_##name##f(x)) \
  WB_UNARY(double, name, __builtin_##name(x))
#define WB_EXACT_BINARY(name)                          \
  WB_BINARY(float, name##f, __builtin_##name##f(x, y)) \
  WB_BINARY(double, name, __builtin_##name(x, y))
#define WB_MIN_MAX(T)              \
  WB_BINARY(T, min, x < y ? x : y) \
  WB_BINARY(T, max, x > y ? x : y)

WB_EXACT_UNARY(fabs)
WB_EXACT_UNARY(floor)
WB_EXACT_UNARY(ceil)
WB_EXACT_UNARY(trunc)
WB_EXACT_UNARY(rint)
WB_EXACT_UNARY(round)
WB_EXACT_UNARY(sqrt)
WB_EXACT_BINARY(fmin)
WB_EXACT_BINARY(fmax)
WB_EXACT_BINARY(copysign)
WB_MIN_MAX(int)
WB_MIN_MAX(unsigned)
WB_MIN_MAX(long)
WB_MIN_MAX(unsigned long)
WB_MIN_MAX(long long)
WB_MIN_MAX(unsigned long long)
WB_BINARY(float, min, fminf(x, y))
WB_BINARY(float, max, fmaxf(x, y))
WB_BINARY(double, min, fmin(x, y))
WB_BINARY(double, max, fmax(x, y))
WB_BUILTIN unsigned min(unsigned x, int y) { return min(x, unsigned(y)); }
WB_BUILTIN unsigned min(int x, unsigned y) { return min(unsigned(x), y); }
WB_BUILTIN unsigned max(unsigned x, int y) { return max(x, unsigned(y)); }
WB_BUILTIN unsigned max(int x, unsigned y) { return max(unsigned(x), y); }
WB_UNARY(int, abs, x < 0 ? -x : x)
WB_UNARY(float, abs, fabsf(x))
WB_UNARY(double, abs, fabs(x))

WB_UNARY(float, expf, __builtin_expf(x))
WB_UNARY(float, exp2f, __builtin_exp2f(x))
WB_UNARY(float, exp10f, __builtin_exp10f(x))
WB_UNARY(float, logf, __builtin_logf(x))
WB_UNARY(float, log2f, __builtin_log2f(x))
WB_UNARY(float, log10f, __builtin_log10f(x))
WB_UNARY(float, rsqrtf, 1.0f / sqrtf(x))
WB_BUILTIN float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
WB_BUILTIN double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
WB_BUILTIN float ldexpf(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
WB_BUILTIN float tanhf(float x) {
  // Near zero the exponential form cancels, so Lambert's continued fraction takes over.
  float square = x * x;
  float near_zero = x / (1 + square / (3 + square / (5 + square / (7 + square / 9))));
  return square < 0.5f ? near_zero : copysignf(1 - 2 / (expf(2 * fabsf(x)) + 1), x);
}

// Templates, because a plain overload would clash with the constexpr ones of <cmath>.
#define WB_FLOAT_OVERLOAD(name)                             \
  template <class T>                                        \
  WB_BUILTIN auto name(T x) -> decltype(wb_only_float(x)) { \
    return name##f(x);                                      \
  }
WB_BUILTIN float wb_only_float(float x) { return x; }
template <class T>
__device__ void wb_only_float(T) = delete;
WB_FLOAT_OVERLOAD(exp)
WB_FLOAT_OVERLOAD(exp2)
WB_FLOAT_OVERLOAD(log)
WB_FLOAT_OVERLOAD(log2)
WB_FLOAT_OVERLOAD(rsqrt)
WB_FLOAT_OVERLOAD(tanh)
WB_FLOAT_OVERLOAD(sqrt)
WB_FLOAT_OVERLOAD(fabs)

// The fast forms are single instructions; v_sin and v_cos count in turns.
WB_UNARY(float, __expf, __builtin_amdgcn_exp2f(x * 1.442695041f))
WB_UNARY(float, __log2f, __builtin_amdgcn_logf(x))
WB_UNARY(float, __logf, __log2f(x) * 0.6931471806f)
WB_UNARY(float, __sinf, __builtin_amdgcn_sinf(x * 0.1591549431f))
WB_UNARY(float, __cosf, __builtin_amdgcn_cosf(x * 0.1591549431f))
WB_UNARY(float, __frcp_rn, 1.0f / x)
WB_UNARY(float, __saturatef, fminf(fmaxf(x, 0.0f), 1.0f))
WB_BINARY(float, __powf, __builtin_amdgcn_exp2f(y* __log2f(x)))
WB_BINARY(float, __fdividef, x* __builtin_amdgcn_rcpf(y))

WB_BUILTIN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
WB_BUILTIN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
WB_BUILTIN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
WB_BUILTIN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
WB_BUILTIN int __popc(unsigned x) { return __builtin_popcount(x); }
WB_BUILTIN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
WB_BUILTIN int __clz(int x) { return x ? __builtin_clz(x) : 32; }
WB_BUILTIN int __ffs(int x) { return __builtin_ffs(x); }
WB_BUILTIN int __ffsll(long long x) { return __builtin_ffsll(x); }
WB_UNARY(unsigned, __brev, __builtin_bitreverse32(x))
WB_BINARY(unsigned, __umulhi, (unsigned long long)x* y >> 32)

template <class T>
WB_BUILTIN bool isnan(T x) {
  return __builtin_isnan(x);
}
template <class T>
WB_BUILTIN bool isinf(T x) {
  return __builtin_isinf(x);
}
template <class T>
WB_BUILTIN bool isfinite(T x) {
  return __builtin_isfinite(x);
}

#ifndef INFINITY
#define INFINITY __builtin_inff()
#endif
#ifndef NAN
#define NAN __builtin_nanf("")
#endif

#undef WB_UNARY
#undef WB_BINARY
#undef WB_EXACT_UNARY
#undef WB_EXACT_BINARY
#undef WB_MIN_MAX
#undef WB_FLOAT_OVERLOAD
