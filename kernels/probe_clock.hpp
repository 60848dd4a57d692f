// With -DWB_STAMP_CLOCK, every probe point of one workgroup writes down the shader clock, which
// launch.stamps reads. The kernel's parameters must end with WB_STAMP_PARAMETER:
//
//   __global__ void k(const float *in, float *out WB_STAMP_PARAMETER) {
//     WB_STAMP_BEGIN();  // Only sm_90 needs this line.
//
// A stamp's place in its wave's log follows from the clock itself. A cursor would have to be
// loaded, and the wait for that load would also drain the prefetches that are being timed.
#pragma once

#ifdef WB_STAMP_CLOCK

#ifndef WB_STAMP_WORKGROUP
#define WB_STAMP_WORKGROUP 0  // A flat index, x fastest.
#endif
#ifndef WB_STAMP_SLOTS
#define WB_STAMP_SLOTS 262144  // For each wave. A slot spans 8 cycles, less than a stamp takes.
#endif

#define WB_STAMP_PARAMETER , unsigned long* wb_stamps

#include "arch/base.hpp"

namespace wb {

// FNV-1a, cut to 16 bits.
WB_CONSTEXPR unsigned stamp_tag(const char* name) {
  unsigned hash = 2166136261;
  for (; *name; ++name) hash = (hash ^ static_cast<unsigned char>(*name)) * 16777619;
  return hash & 0xffff;
}

// A wave's log is the number of its stamps, then slots that hold clock << 16 | tag.
#ifdef __AMDGCN__

#define WB_STAMP_BEGIN() (void)0
#define WB_STAMP(name) wb::stamp_clock<wb::stamp_tag(name)>()

template <unsigned kTag>
__attribute__((device, always_inline)) inline void stamp_clock() {
  using Log = __attribute__((address_space(1))) unsigned long*;
  asm volatile("\"wb.stamps:%c0:%c1:%=\":" ::"n"(WB_STAMP_WORKGROUP), "n"(WB_STAMP_SLOTS));
  // The hidden arguments begin with the grid, and follow the last parameter.
  const auto hidden = __builtin_amdgcn_implicitarg_ptr();
  const auto grid = (__attribute__((address_space(4))) const unsigned*)hidden;
  const unsigned workgroup =
      __builtin_amdgcn_workgroup_id_x() +
      grid[0] * (__builtin_amdgcn_workgroup_id_y() + grid[1] * __builtin_amdgcn_workgroup_id_z());
  if (workgroup != WB_STAMP_WORKGROUP) return;

  const unsigned long clock = __builtin_readcyclecounter();
  const unsigned thread =
      __builtin_amdgcn_workitem_id_x() +
      __builtin_amdgcn_workgroup_size_x() *
          (__builtin_amdgcn_workitem_id_y() +
           __builtin_amdgcn_workgroup_size_y() * __builtin_amdgcn_workitem_id_z());
  const unsigned first = __builtin_amdgcn_readfirstlane(thread);
  const Log log = ((__attribute__((address_space(4))) const Log*)hidden)[-1] +
                  first / __builtin_amdgcn_wavefrontsize() * (WB_STAMP_SLOTS + 1ul);
  if (thread != first) return;
  log[1 + clock / 8 % WB_STAMP_SLOTS] = clock << 16 | kTag;
  __scoped_atomic_fetch_add(log, 1ul, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

#else  // sm_90. A cubin keeps no labels, so the names and settings stay in it as strings.

#define WB_QUOTED(x) #x
#define WB_VALUE_QUOTED(x) WB_QUOTED(x)
#define WB_KEEP_STRING(text)                    \
  do {                                          \
    static __device__ const char kept[] = text; \
    asm volatile("// %0" ::"l"(&kept[0]));      \
  } while (false)
#define WB_STAMP_BEGIN() wb::begin_stamps(wb_stamps)
#define WB_STAMP(name)                      \
  do {                                      \
    WB_KEEP_STRING("wb.probe:" name "::");  \
    wb::stamp_clock<wb::stamp_tag(name)>(); \
  } while (false)

// Only the kernel's own body can name a parameter. It leaves the wave's log in a PTX register.
WB_DEVICE void begin_stamps(unsigned long* logs) {
  WB_KEEP_STRING(
      "wb.stamps:" WB_VALUE_QUOTED(WB_STAMP_WORKGROUP) ":" WB_VALUE_QUOTED(WB_STAMP_SLOTS) ":");
  const u32 workgroup = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const u32 thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const bool stamps = workgroup == WB_STAMP_WORKGROUP && thread % 32 == 0;
  asm volatile(
      ".reg .u64 wb_log; .reg .pred wb_stamping;"
      "cvta.to.global.u64 wb_log, %0; setp.ne.u32 wb_stamping, %1, 0;" ::"l"(
          logs + thread / 32 * (WB_STAMP_SLOTS + 1ul)),
      "r"(u32(stamps)));
}

template <unsigned kTag>
WB_DEVICE void stamp_clock() {
  u64 clock;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(clock)::"memory");
  asm volatile(
      "{ .reg .u64 slot; mad.wide.u32 slot, %0, 8, wb_log;"
      "  @wb_stamping st.global.u64 [slot + 8], %1;"
      "  @wb_stamping red.global.add.u64 [wb_log], 1; }" ::"r"(u32(clock / 8 % WB_STAMP_SLOTS)),
      "l"(clock << 16 | kTag)
      : "memory");
}

#endif

}  // namespace wb

#else

#define WB_STAMP_PARAMETER
#define WB_STAMP_BEGIN() (void)0
#define WB_STAMP(name) (void)0

#endif
