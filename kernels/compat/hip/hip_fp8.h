// Stands in for ROCm's header of this name. A target has the types that its hardware converts:
// FNUZ on gfx942, and OCP on the others.
#pragma once

#include "hip_runtime.h"

using __hip_fp8_storage_t = unsigned char;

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
};

#ifdef __gfx942__
using __hip_fp8_e4m3_fnuz = wb_float8<3, 240>;
using __hip_fp8_e5m2_fnuz = wb_float8<2, 57344>;
#else
using __hip_fp8_e4m3 = wb_float8<3, 448>;
using __hip_fp8_e5m2 = wb_float8<2, 57344>;
#endif
