// What all AMD targets share. kWaveSize, kBufferFlags and kBankRowBytes are defined first.
#pragma once

#include "arch/base.hpp"

#define WB_KERNEL(threads, waves_per_simd)                                         \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads), \
                            amdgpu_waves_per_eu(waves_per_simd))) void
#define WB_LDS __attribute__((address_space(3)))

namespace wb::arch {

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

constexpr bool kSpreadsCopies = true;
// The columns of a row that a transposing read takes in one pass over the banks.
WB_CONSTEXPR int transposed_width(int fragment_cols) { return fragment_cols; }

constexpr float kInfinity = __builtin_inff();

WB_DEVICE u32 thread_id() { return __builtin_amdgcn_workitem_id_x(); }
WB_DEVICE u32 lane_id() { return thread_id() % kWaveSize; }
WB_DEVICE u32 wave_id() { return u32(__builtin_amdgcn_readfirstlane(thread_id())) / kWaveSize; }
WB_DEVICE u32 block_id(int axis) {
  return axis == 0   ? __builtin_amdgcn_workgroup_id_x()
         : axis == 1 ? __builtin_amdgcn_workgroup_id_y()
                     : __builtin_amdgcn_workgroup_id_z();
}
WB_DEVICE bool any_lane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

// Hides a value's origin, so that what is computed from it is not hoisted into registers.
WB_DEVICE u32 opaque(u32 x) {
  asm volatile("" : "+v"(x));
  return x;
}

// Waits here for a load_uniform(). While one is pending, no LDS wait can leave a read in flight.
WB_DEVICE void settle(u32 uniform) { asm volatile("" ::"s"(uniform)); }

// Orders one wave's LDS writes and reads among its own lanes. The hardware does that anyway.
WB_DEVICE void sync_wave() { asm volatile("" ::: "memory"); }

WB_DEVICE void keep_order() {
  constexpr int kVectorAlu = 0x2, kScalarAlu = 0x4, kTranscendental = 0x400;
  __builtin_amdgcn_sched_barrier(kVectorAlu | kScalarAlu | kTranscendental);
}

WB_DEVICE void keep_all_order() { __builtin_amdgcn_sched_barrier(0); }

template <int kPriority>
WB_DEVICE void set_priority() {
  __builtin_amdgcn_s_setprio(kPriority);
}

WB_DEVICE float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
WB_DEVICE float log2(float x) { return __builtin_amdgcn_logf(x); }
WB_DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
WB_DEVICE float magnitude(float x) { return __builtin_fabsf(x); }
WB_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
WB_DEVICE u32 as_bits(float x) { return __builtin_bit_cast(u32, x); }
WB_DEVICE float as_float(u32 x) { return __builtin_bit_cast(float, x); }

// Rounds to nearest even.
template <class Element>
WB_DEVICE u32 pack(float low, float high) {
  const Vector<float, 2> pair = {low, high};
  if constexpr (kSame<Element, Half>)
    return __builtin_bit_cast(u32, __builtin_convertvector(pair, Vector<_Float16, 2>));
  else
    return __builtin_bit_cast(u32, __builtin_convertvector(pair, Vector<__bf16, 2>));
}
template <class Element>
WB_DEVICE u32 pack(float a, float b, float c, float d) {
  static_assert(kSame<Element, Float8>);
  const int low = __builtin_amdgcn_cvt_pk_fp8_f32(a, b, as_bits(a), false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(c, d, low, true);
}
template <class Element>
WB_DEVICE float to_float(u16 bits) {
  if constexpr (kSame<Element, Half>)
    return __builtin_bit_cast(_Float16, bits);
  else
    return as_float(u32(bits) << 16);
}
WB_DEVICE u32 low_halves(u32 a, u32 b) { return __builtin_amdgcn_perm(b, a, 0x05040100); }
WB_DEVICE u32 high_halves(u32 a, u32 b) { return __builtin_amdgcn_perm(b, a, 0x07060302); }

// The whole offset goes in the lane's register: sources disagree on whether the hardware's range
// check sees the scalar offset.
struct GlobalSpan {
  const void* base;
  u32 bytes;
  __amdgpu_buffer_rsrc_t resource;
  WB_DEVICE GlobalSpan(const void* base, u32 bytes)
      : base(base),
        bytes(bytes),
        resource(
            __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, bytes, kBufferFlags)) {}
};

template <int kDwords>
WB_DEVICE Vector<u32, kDwords> load(GlobalSpan span, u32 offset) {
  if constexpr (kDwords == 4)
    return __builtin_amdgcn_raw_buffer_load_b128(span.resource, offset, 0, 0);
  else if constexpr (kDwords == 2)
    return __builtin_amdgcn_raw_buffer_load_b64(span.resource, offset, 0, 0);
  else
    return __builtin_amdgcn_raw_buffer_load_b32(span.resource, offset, 0, 0);
}
template <int kDwords>
WB_DEVICE void store(GlobalSpan span, u32 offset, Vector<u32, kDwords> x) {
  if constexpr (kDwords == 4)
    __builtin_amdgcn_raw_buffer_store_b128(x, span.resource, offset, 0, 0);
  else if constexpr (kDwords == 2)
    __builtin_amdgcn_raw_buffer_store_b64(x, span.resource, offset, 0, 0);
  else
    __builtin_amdgcn_raw_buffer_store_b32(x[0], span.resource, offset, 0, 0);
}
WB_DEVICE u16 load_short(GlobalSpan span, u32 offset) {
  return __builtin_amdgcn_raw_buffer_load_b16(span.resource, offset, 0, 0);
}
WB_DEVICE void store_short(GlobalSpan span, u32 offset, u16 x) {
  __builtin_amdgcn_raw_buffer_store_b16(x, span.resource, offset, 0, 0);
}
template <class Element>
WB_DEVICE Element load_byte(GlobalSpan span, u32 offset) {
  return {__builtin_amdgcn_raw_buffer_load_b8(span.resource, offset, 0, 0)};
}
template <class Element>
WB_DEVICE void store_byte(GlobalSpan span, u32 offset, Element x) {
  __builtin_amdgcn_raw_buffer_store_b8(x.bits, span.resource, offset, 0, 0);
}

// For data that the kernel never writes, at an address that the whole wave shares.
template <class T>
WB_DEVICE T load_uniform(const T* address) {
  return *(const __attribute__((address_space(4))) T*)(u64)address;
}

template <int kBytes>
WB_DEVICE u32 allocate_lds() {
  __attribute__((shared, aligned(1024))) static char bytes[kBytes];
  return (u32)(u64)(WB_LDS char*)bytes;
}
template <class T>
WB_DEVICE WB_LDS T* lds_pointer(LdsAddress address) {
  return (WB_LDS T*)((WB_LDS char*)(u64)address.base + address.immediate);
}
template <int kDwords>
WB_DEVICE Vector<u32, kDwords> lds_read(LdsAddress address) {
  return *lds_pointer<Vector<u32, kDwords>>(address);
}
template <int kDwords>
WB_DEVICE void lds_write(LdsAddress address, Vector<u32, kDwords> x) {
  *lds_pointer<Vector<u32, kDwords>>(address) = x;
}

}  // namespace wb::arch
