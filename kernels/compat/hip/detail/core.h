// Lane and workgroup coordinates, barriers, wave operations and atomics.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dim3.h"

// `threadIdx.x` calls a getter, so a kernel pays only for the axes that it reads.
#define WB_COORDINATES(name, along_x, along_y, along_z)        \
  struct wb_##name {                                           \
    static WB_BUILTIN uint32_t get_x() { return along_x; }     \
    static WB_BUILTIN uint32_t get_y() { return along_y; }     \
    static WB_BUILTIN uint32_t get_z() { return along_z; }     \
    __declspec(property(get = get_x)) uint32_t x;              \
    __declspec(property(get = get_y)) uint32_t y;              \
    __declspec(property(get = get_z)) uint32_t z;              \
    WB_BUILTIN operator dim3() const { return dim3(x, y, z); } \
  };                                                           \
  static constexpr __device__ wb_##name name {}

WB_BUILTIN uint32_t wb_block_count(int axis) {
#ifdef WB_CODE_OBJECT_V4
  return axis == 0   ? __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x()
         : axis == 1 ? __builtin_amdgcn_grid_size_y() / __builtin_amdgcn_workgroup_size_y()
                     : __builtin_amdgcn_grid_size_z() / __builtin_amdgcn_workgroup_size_z();
#else
  // Since version 5, the hidden arguments start with the three workgroup counts.
  using Hidden = const __attribute__((address_space(4))) uint32_t*;
  return ((Hidden)__builtin_amdgcn_implicitarg_ptr())[axis];
#endif
}

WB_COORDINATES(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
               __builtin_amdgcn_workitem_id_z());
WB_COORDINATES(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
               __builtin_amdgcn_workgroup_id_z());
WB_COORDINATES(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
               __builtin_amdgcn_workgroup_size_z());
WB_COORDINATES(gridDim, wb_block_count(0), wb_block_count(1), wb_block_count(2));
#undef WB_COORDINATES

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];

#ifdef WB_HOST_WAVE_SIZE
constexpr int warpSize = WB_HOST_WAVE_SIZE;
#elif defined(__GFX9__)
constexpr int warpSize = 64;
#else
constexpr int warpSize = 32;
#endif

WB_BUILTIN void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
WB_BUILTIN void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
WB_BUILTIN void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
WB_BUILTIN void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
WB_BUILTIN void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

WB_BUILTIN unsigned __lane_id() {
  unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return warpSize == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}
WB_BUILTIN unsigned long long __ballot(int predicate) {
#ifdef __GFX9__
  return __builtin_amdgcn_ballot_w64(predicate != 0);
#else
  return __builtin_amdgcn_ballot_w32(predicate != 0);
#endif
}
WB_BUILTIN unsigned long long __activemask() { return __ballot(1); }
WB_BUILTIN int __any(int predicate) { return __ballot(predicate) != 0; }
WB_BUILTIN int __all(int predicate) { return __ballot(!predicate) == 0; }

template <class T>
WB_BUILTIN T wb_read_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
template <class T>
WB_BUILTIN T __shfl(T value, int lane, int width = warpSize) {
  return wb_read_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class T>
WB_BUILTIN T __shfl_up(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return wb_read_lane(value, (self & (width - 1)) >= delta ? self - delta : self);
}
template <class T>
WB_BUILTIN T __shfl_down(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return wb_read_lane(value, (self & (width - 1)) + delta < unsigned(width) ? self + delta : self);
}
template <class T>
WB_BUILTIN T __shfl_xor(T value, int mask, int width = warpSize) {
  int self = __lane_id();
  return wb_read_lane(value, (self ^ mask) < (self & -width) + width ? self ^ mask : self);
}

// A wave runs in lockstep, so the masked forms need nothing more.
#define WB_MASKED(name)                                                     \
  template <class... Arguments>                                             \
  WB_BUILTIN auto name##_sync(unsigned long long, Arguments... arguments) { \
    return name(arguments...);                                              \
  }
WB_MASKED(__shfl)
WB_MASKED(__shfl_up)
WB_MASKED(__shfl_down)
WB_MASKED(__shfl_xor)
#undef WB_MASKED
WB_BUILTIN unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}
WB_BUILTIN int __any_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
WB_BUILTIN int __all_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

#define WB_ATOMIC(name, operation)                                                   \
  template <class T, class Value>                                                    \
  WB_BUILTIN T name(T* address, Value value) {                                       \
    return operation(address, T(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
WB_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
WB_ATOMIC(unsafeAtomicAdd, __hip_atomic_fetch_add)
WB_ATOMIC(atomicSub, __hip_atomic_fetch_sub)
WB_ATOMIC(atomicMin, __hip_atomic_fetch_min)
WB_ATOMIC(atomicMax, __hip_atomic_fetch_max)
WB_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
WB_ATOMIC(atomicOr, __hip_atomic_fetch_or)
WB_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
WB_ATOMIC(atomicExch, __hip_atomic_exchange)
#undef WB_ATOMIC
template <class T, class Expected, class Value>
WB_BUILTIN T atomicCAS(T* address, Expected expected, Value value) {
  T seen = expected;
  __hip_atomic_compare_exchange_strong(address, &seen, T(value), __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return seen;
}

WB_BUILTIN unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
WB_BUILTIN unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}

WB_BUILTIN int __syncthreads_count(int predicate) {
  __shared__ int total;
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) total = 0;
  __syncthreads();
  int in_wave = __builtin_popcountll(__ballot(predicate));
  if (__lane_id() == 0) atomicAdd(&total, in_wave);
  __syncthreads();
  int count = total;
  __syncthreads();
  return count;
}
WB_BUILTIN int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
WB_BUILTIN int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

WB_BUILTIN long long clock64() { return __builtin_readcyclecounter(); }
