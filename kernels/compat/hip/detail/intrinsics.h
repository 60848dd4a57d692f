// Bit casts, conversions and integer intrinsics.
#pragma once

#define WB_UNARY(To, name, From, result) \
  WB_BUILTIN To name(From x) { return result; }
#define WB_BINARY(T, name, result) \
  WB_BUILTIN T name(T x, T y) { return result; }
#define WB_CAST(To, name, From) WB_UNARY(To, name, From, __builtin_bit_cast(To, x))

WB_CAST(int, __float_as_int, float)
WB_CAST(unsigned, __float_as_uint, float)
WB_CAST(float, __int_as_float, int)
WB_CAST(float, __uint_as_float, unsigned)
WB_CAST(long long, __double_as_longlong, double)
WB_CAST(double, __longlong_as_double, long long)

WB_UNARY(int, __float2int_rn, float, __builtin_rintf(x))
WB_UNARY(int, __float2int_rz, float, x)
WB_UNARY(int, __float2int_rd, float, __builtin_floorf(x))
WB_UNARY(int, __float2int_ru, float, __builtin_ceilf(x))
WB_UNARY(unsigned, __float2uint_rn, float, __builtin_rintf(x))
WB_UNARY(unsigned, __float2uint_rz, float, x)
WB_UNARY(float, __int2float_rn, int, x)
WB_UNARY(float, __uint2float_rn, unsigned, x)

WB_UNARY(int, __popc, unsigned, __builtin_popcount(x))
WB_UNARY(int, __popcll, unsigned long long, __builtin_popcountll(x))
WB_UNARY(int, __clz, unsigned, __builtin_clzg(x, 32))
WB_UNARY(int, __clzll, unsigned long long, __builtin_clzg(x, 64))
WB_UNARY(int, __ffs, int, __builtin_ffs(x))
WB_UNARY(int, __ffsll, long long, __builtin_ffsll(x))
WB_UNARY(unsigned, __brev, unsigned, __builtin_bitreverse32(x))
WB_UNARY(unsigned long long, __brevll, unsigned long long, __builtin_bitreverse64(x))
WB_BINARY(int, __mulhi, static_cast<long long>(x) * y >> 32)
WB_BINARY(unsigned, __umulhi, static_cast<unsigned long long>(x) * y >> 32)
WB_BINARY(int, __mul24, unsigned(x << 8 >> 8) * unsigned(y << 8 >> 8))
WB_BINARY(unsigned, __umul24, (x & 0xffffff) * (y & 0xffffff))

// Each nibble of `choice` picks a byte; v_perm_b32 wants a byte for each.
WB_BUILTIN unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned spread = 0;
  for (int byte = 0; byte < 4; ++byte) spread |= (choice >> 4 * byte & 7) << 8 * byte;
  return __builtin_amdgcn_perm(high, low, spread);
}
WB_BUILTIN unsigned __bitextract_u32(unsigned x, unsigned offset, unsigned width) {
  return __builtin_amdgcn_ubfe(x, offset, width);
}
template <class T>
WB_BUILTIN T __ldg(const T* address) {
  return *address;
}

#undef WB_UNARY
#undef WB_BINARY
#undef WB_CAST
