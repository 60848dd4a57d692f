// HIP's maths functions. Those that are instructions mean what they mean in clang's HIP headers.
#pragma once

#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

// These must come first: the device's overloads may follow the host's, but not precede them.
#if __has_include(<cmath>)
#include <cmath>
#include <cstdlib>
#else
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif

#include "device_library.h"

#define WB_UNARY(T, name, result) \
  WB_BUILTIN T name(T x) { return result; }
#define WB_BINARY(T, name, result) \
  WB_BUILTIN T name(T x, T y) { return result; }
#define WB_IN_STD(name) \
  namespace std {       \
  using ::name;         \
  }

// `sinf`, `sin` and `std::sin`. As in <cmath>, integers and mixed arguments count as doubles.
#define WB_UNARY_FAMILY(name, single, twice)            \
  WB_UNARY(float, name##f, single)                      \
  WB_UNARY(float, name, single)                         \
  WB_UNARY(double, name, twice)                         \
  template <class T, wb_math::If<__is_integral(T)> = 0> \
  WB_BUILTIN double name(T x) {                         \
    return name(double(x));                             \
  }                                                     \
  WB_IN_STD(name)                                       \
  WB_IN_STD(name##f)
#define WB_BINARY_FAMILY(name, result)                                                   \
  WB_BINARY(float, name##f, result)                                                      \
  WB_BINARY(float, name, result)                                                         \
  WB_BINARY(double, name, result)                                                        \
  template <class T, class U, wb_math::If<__is_arithmetic(T) && __is_arithmetic(U)> = 0> \
  WB_BUILTIN double name(T x, U y) {                                                     \
    return name(double(x), double(y));                                                   \
  }                                                                                      \
  WB_IN_STD(name)                                                                        \
  WB_IN_STD(name##f)
#define WB_INSTRUCTION(name) WB_UNARY_FAMILY(name, __builtin_##name##f(x), __builtin_##name(x))
#define WB_SINGLE_INSTRUCTION(name) WB_UNARY_FAMILY(name, __builtin_##name##f(x), wb_math::name(x))
#define WB_COMPUTED(name, result) WB_UNARY_FAMILY(name, result, result)

WB_INSTRUCTION(fabs)
WB_INSTRUCTION(floor)
WB_INSTRUCTION(ceil)
WB_INSTRUCTION(trunc)
WB_INSTRUCTION(rint)
WB_INSTRUCTION(nearbyint)
WB_INSTRUCTION(round)
WB_INSTRUCTION(sqrt)
WB_SINGLE_INSTRUCTION(exp)
WB_SINGLE_INSTRUCTION(exp2)
WB_SINGLE_INSTRUCTION(log)
WB_SINGLE_INSTRUCTION(log2)
WB_SINGLE_INSTRUCTION(log10)
WB_COMPUTED(expm1, wb_math::expm1(x))
WB_COMPUTED(log1p, wb_math::log1p(x))
WB_COMPUTED(rsqrt, wb_math::rsqrt(x))
WB_COMPUTED(sin, wb_math::sine(x, 0))
WB_COMPUTED(cos, wb_math::sine(x, 1))
WB_COMPUTED(tan, sin(x) / cos(x))
WB_COMPUTED(sinh, (wb_math::expm1(x) - wb_math::expm1(-x)) / 2)
WB_COMPUTED(cosh, (wb_math::exp(x) + wb_math::exp(-x)) / 2)
WB_COMPUTED(tanh, wb_math::tanh(x))
WB_BINARY_FAMILY(fmin, __builtin_elementwise_minnum(x, y))
WB_BINARY_FAMILY(fmax, __builtin_elementwise_maxnum(x, y))
WB_BINARY_FAMILY(copysign, __builtin_elementwise_copysign(x, y))
WB_BINARY_FAMILY(fmod, __builtin_elementwise_fmod(x, y))
WB_BINARY_FAMILY(pow, wb_math::pow(x, y))
WB_UNARY(float, exp10f, __builtin_exp10f(x))
WB_UNARY(float, erff, wb_math::erf(x))
WB_BUILTIN float pow(float x, int y) { return wb_math::pow(x, y); }
WB_BUILTIN void sincosf(float x, float* sine, float* cosine) { *sine = sin(x), *cosine = cos(x); }
WB_BUILTIN void sincos(double x, double* sine, double* cosine) { *sine = sin(x), *cosine = cos(x); }
WB_BUILTIN float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
WB_BUILTIN float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
WB_BUILTIN double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
WB_BUILTIN float ldexpf(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
WB_BUILTIN float frexpf(float x, int* exponent) { return __builtin_frexpf(x, exponent); }

#define WB_TEST(name)                                            \
  WB_BUILTIN bool name(float x) { return __builtin_##name(x); }  \
  WB_BUILTIN bool name(double x) { return __builtin_##name(x); } \
  WB_IN_STD(name)
WB_TEST(isnan)
WB_TEST(isinf)
WB_TEST(isfinite)
WB_TEST(signbit)

WB_UNARY(int, abs, __builtin_abs(x))
WB_UNARY(long, abs, __builtin_labs(x))
WB_UNARY(long long, abs, __builtin_llabs(x))
WB_UNARY(float, abs, fabs(x))
WB_UNARY(double, abs, fabs(x))
WB_IN_STD(abs)

// Host code has these too.
#define WB_MIN_MAX(T, Other, least, most)                      \
  __host__ WB_BUILTIN auto min(T x, Other y) { return least; } \
  __host__ WB_BUILTIN auto max(T x, Other y) { return most; }
#define WB_COMPARED(T, Other) WB_MIN_MAX(T, Other, x<y ? x : y, x> y ? x : y)
#define WB_WITH_EITHER_SIGN(T) \
  WB_COMPARED(T, T)            \
  WB_COMPARED(T, unsigned T)   \
  WB_COMPARED(unsigned T, T)   \
  WB_COMPARED(unsigned T, unsigned T)
WB_WITH_EITHER_SIGN(int)
WB_WITH_EITHER_SIGN(long)
WB_WITH_EITHER_SIGN(long long)
WB_MIN_MAX(float, float, __builtin_fminf(x, y), __builtin_fmaxf(x, y))
WB_MIN_MAX(double, double, __builtin_fmin(x, y), __builtin_fmax(x, y))

WB_UNARY(float, __expf, __builtin_amdgcn_exp2f(x * 1.442695041f))
WB_UNARY(float, __exp10f, __builtin_amdgcn_exp2f(x * 3.321928095f))
WB_UNARY(float, __logf, logf(x))
WB_UNARY(float, __log2f, __builtin_amdgcn_logf(x))
WB_UNARY(float, __log10f, log10f(x))
WB_UNARY(float, __sinf, __builtin_sinf(x))
WB_UNARY(float, __cosf, __builtin_cosf(x))
WB_UNARY(float, __frcp_rn, 1 / x)
WB_UNARY(float, __frsqrt_rn, __builtin_amdgcn_rsqf(x))
WB_UNARY(float, __fsqrt_rn, __builtin_amdgcn_sqrtf(x))
WB_UNARY(float, __saturatef, x < 0 ? 0 : x > 1 ? 1 : x)
WB_BINARY(float, __powf, powf(x, y))
WB_BINARY(float, __fdividef, x / y)
WB_BINARY(float, __fdiv_rn, x / y)
WB_BINARY(float, __fadd_rn, x + y)
WB_BINARY(float, __fsub_rn, x - y)
WB_BINARY(float, __fmul_rn, (x * y))
WB_BUILTIN float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
WB_BUILTIN void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x), *cosine = __cosf(x);
}

#undef WB_UNARY
#undef WB_BINARY
