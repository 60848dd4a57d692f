// Stands in for ROCm's header of this name. A target has the types that its hardware converts:
// FNUZ on gfx942, and OCP on the others.
#pragma once

#include "hip_runtime.h"

using __hip_fp8_storage_t = unsigned char;

#if defined(__gfx942__) || defined(WB_HOST_FNUZ)
constexpr bool wb_is_fnuz = true;
#define WB_FNUZ
#else
constexpr bool wb_is_fnuz = false;
#endif

// Conversion saturates, but leaves what is not finite to the hardware.
template <int MantissaBits, int Largest>
struct wb_float8 {
  __hip_fp8_storage_t __x;

  wb_float8() = default;
  WB_BUILTIN wb_float8(float x) {
    x = __builtin_isfinite(x) ? __builtin_amdgcn_fmed3f(x, -Largest, Largest) : x;
    __x = MantissaBits == 3 ? __builtin_amdgcn_cvt_pk_fp8_f32(x, x, 0, false)
                            : __builtin_amdgcn_cvt_pk_bf8_f32(x, x, 0, false);
  }
  WB_BUILTIN operator float() const {
    return MantissaBits == 3 ? __builtin_amdgcn_cvt_f32_fp8(__x, 0)
                             : __builtin_amdgcn_cvt_f32_bf8(__x, 0);
  }

  // The host has no such instructions. It rounds to the nearest, and to even on a tie.
  __host__ wb_float8(float x) : __x(kNan) {
    const int sign = __builtin_signbit(x) ? 0x80 : 0;
    if (__builtin_isinf(x) && kHasInfinity) __x = sign | 0x7c;
    if (!__builtin_isfinite(x)) return;
    const float size = __builtin_fminf(__builtin_fabsf(x), Largest);
    int bits = 0;
    while (size > (magnitude(bits) + magnitude(bits + 1)) / 2) ++bits;
    if (size == (magnitude(bits) + magnitude(bits + 1)) / 2) bits += bits % 2;
    __x = bits || !wb_is_fnuz ? sign | bits : 0;
  }
  __host__ operator float() const {
    const float size = magnitude(__x & 0x7f), sign = __x & 0x80 ? -1 : 1;
    if (kHasInfinity && (__x & 0x7f) == 0x7c) return sign * __builtin_inff();
    return __x == kNan || size > Largest ? __builtin_nanf("") : sign * size;
  }

 private:
  static constexpr int kNan = wb_is_fnuz ? 0x80 : 0x7f, kBias = (64 >> MantissaBits) - !wb_is_fnuz;
  static constexpr bool kHasInfinity = !wb_is_fnuz && MantissaBits == 2;

  static __host__ float magnitude(int bits) {
    const int exponent = bits >> MantissaBits, one = 1 << MantissaBits;
    return __builtin_ldexpf(bits % one + (exponent ? one : 0),
                            (exponent ? exponent : 1) - kBias - MantissaBits);
  }
};

#ifdef WB_FNUZ
using __hip_fp8_e4m3_fnuz = wb_float8<3, 240>;
using __hip_fp8_e5m2_fnuz = wb_float8<2, 57344>;
#else
using __hip_fp8_e4m3 = wb_float8<3, 448>;
using __hip_fp8_e5m2 = wb_float8<2, 57344>;
#endif
