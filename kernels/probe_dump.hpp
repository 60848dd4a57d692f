// With -DWB_DUMP_LDS, a workgroup can copy its LDS to memory at a WB_PROBE, on any backend.
// Kernel.dump_lds chooses the point, the workgroup and the visit at run time.
//
//   __global__ void k(const float *in, float *out WB_DUMP_PARAMETER) {
//     WB_DUMP_BEGIN();  // Only sm_90 needs this line.
//
// The dump lets every load land and has barriers of its own, so all lanes of the workgroup must
// come to the point between the same two barriers. workbench/probes/dumps.py checks that they did.
#pragma once

#ifdef WB_DUMP_LDS

#ifdef WB_STAMP_CLOCK
#error "a dump would distort the clock stamps: define WB_DUMP_LDS or WB_STAMP_CLOCK, not both"
#endif

#include "arch/base.hpp"
#include "arch/spellings.hpp"

#define WB_DUMP_PARAMETER , wb::dump::Log* wb_dump
#define WB_DUMP(name) wb::dump::visit<wb::dump::tag_of(name)>()

namespace wb::dump {

constexpr int kMostThreads = 1024;

// The dwords of LDS follow it.
struct Log {
  u32 tag, iteration, dwords, workgroup[3], block[3];  // From the host.
  u32 visits[kMostThreads];
  u32 met[kMostThreads];  // Whether the next wave was at the point too.
};
struct Index {
  u32 x, y, z;
};

#ifdef __AMDGCN__

#define WB_DUMP_BEGIN() (void)0

// The hidden arguments follow the last parameter.
WB_DEVICE auto find_log() {
  using Pointer = __attribute__((address_space(1))) volatile Log*;
  asm volatile("\"wb.dump:%=\":" :::);
  return ((__attribute__((address_space(4))) const Pointer*)__builtin_amdgcn_implicitarg_ptr())[-1];
}
WB_DEVICE Index workgroup() {
  return {__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
          __builtin_amdgcn_workgroup_id_z()};
}
WB_DEVICE Index thread() {
  return {__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
          __builtin_amdgcn_workitem_id_z()};
}
WB_DEVICE u32 wave_size() { return __builtin_amdgcn_wavefrontsize(); }

// In assembly, because the compiler takes address 0 for no object's.
WB_DEVICE u32 read_lds(u32 address) {
  u32 value;
  asm volatile(WB_READ_LDS_NOW : "=v"(value) : "v"(address));
  return value;
}
WB_DEVICE void drain_and_sync() { asm volatile(WB_DRAIN_AND_SYNC ::: "memory"); }

#else  // sm_90, where only the kernel's own body can name a parameter.

__device__ Log* current_log;
#define WB_DUMP_BEGIN() (wb::dump::current_log = wb_dump)

WB_DEVICE volatile Log* find_log() { return current_log; }
WB_DEVICE Index workgroup() {
  Index at;
  asm("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ctaid.y; mov.u32 %2, %%ctaid.z;"
      : "=r"(at.x), "=r"(at.y), "=r"(at.z));
  return at;
}
WB_DEVICE Index thread() {
  Index at;
  asm("mov.u32 %0, %%tid.x; mov.u32 %1, %%tid.y; mov.u32 %2, %%tid.z;"
      : "=r"(at.x), "=r"(at.y), "=r"(at.z));
  return at;
}
WB_DEVICE u32 wave_size() { return 32; }
WB_DEVICE u32 read_lds(u32 address) {
  constexpr u32 kReservedBytes = 1024;  // CUDA keeps the start of each block's shared memory.
  u32 value;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(kReservedBytes + address) : "memory");
  return value;
}
WB_DEVICE void drain_and_sync() { asm volatile("cp.async.wait_all; barrier.sync 0;" ::: "memory"); }

#endif

// FNV-1a.
WB_CONSTEXPR u32 tag_of(const char* name) {
  u32 hash = 2166136261;
  for (; *name; ++name) hash = (hash ^ static_cast<unsigned char>(*name)) * 16777619;
  return hash;
}

template <u32 kTag>
WB_DEVICE void visit() {
  const auto log = find_log();
  const Index group = workgroup(), at = thread();
  if (log->tag != kTag || log->workgroup[0] != group.x || log->workgroup[1] != group.y ||
      log->workgroup[2] != group.z)
    return;
  const u32 self = at.x + log->block[0] * (at.y + log->block[1] * at.z);
  const u32 earlier = log->visits[self];
  log->visits[self] = earlier + 1;
  if (earlier != log->iteration) return;

  drain_and_sync();
  const u32 threads = log->block[0] * log->block[1] * log->block[2], dwords = log->dwords;
  log->met[self] =
      log->visits[self + wave_size() < threads ? self + wave_size() : 0] == earlier + 1;
  const auto copy = &(log + 1)->tag;
  _Pragma("unroll 1") for (u32 i = self; i < dwords; i += threads) copy[i] = read_lds(4 * i);
  drain_and_sync();
}

}  // namespace wb::dump

#else

#define WB_DUMP_PARAMETER
#define WB_DUMP_BEGIN() (void)0
#define WB_DUMP(name) (void)0

#endif
