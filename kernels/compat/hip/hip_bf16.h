// Stands in for ROCm's header of this name, on the compiler's own bfloat16 type.
#pragma once

#include "detail/narrow_float.h"

using __hip_bfloat16 = __bf16;
using __hip_bfloat162 = wb_vector<__bf16, 2>;

WB_NARROW_FLOAT(__bf16)

constexpr float __bfloat162float(__bf16 x) { return x; }
constexpr __bf16 __float2bfloat16(float x) { return __bf16(x); }
constexpr unsigned short __bfloat16_as_ushort(__bf16 x) { return __builtin_bit_cast(uint16_t, x); }
constexpr __bf16 __ushort_as_bfloat16(unsigned short x) { return __builtin_bit_cast(__bf16, x); }
constexpr __bf16 __low2bfloat16(__hip_bfloat162 x) { return x.x; }
constexpr __bf16 __high2bfloat16(__hip_bfloat162 x) { return x.y; }
constexpr __hip_bfloat162 __halves2bfloat162(__bf16 x, __bf16 y) { return {x, y}; }
constexpr __hip_bfloat162 __bfloat162bfloat162(__bf16 x) { return {x, x}; }
constexpr float2 __bfloat1622float2(__hip_bfloat162 x) { return {x.x, x.y}; }
constexpr __hip_bfloat162 __float22bfloat162_rn(float2 x) { return {__bf16(x.x), __bf16(x.y)}; }
