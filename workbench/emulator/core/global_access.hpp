// One instruction's access to global memory, as the other workgroups and the checks see it.
#pragma once

#include <mutex>
#include <span>
#include <string_view>

#include "wave.hpp"

namespace emulator {

// Adjacent lanes' bytes make one span. `data` is what a store brings.
struct GlobalSpan {
  u64 address;
  u8* host;
  u32 bytes;
  const u8* data;
};

inline u64 hash_of(const void* bytes, u64 size) {
  return std::hash<std::string_view>{}({static_cast<const char*>(bytes), size});
}

// Made just before the access takes place, and destroyed just after. An access that workgroups
// can synchronise by holds a lock for that long, so that what is noted of it is what happened.
class GlobalAccess {
 public:
  // `hosts` has each lane's host address, or null; a copy has its own.
  GlobalAccess(Wave& wave, const Transfer& transfer, u8* const* hosts);
  GlobalAccess(const GlobalAccess&) = delete;

  Wave& wave;
  const Transfer& transfer;
  bool reads, writes, is_atomic;
  bool is_coherent;  // for the whole device
  std::span<const GlobalSpan> spans;

  bool returns_value() const { return !writes || transfer.instruction->dst[0].is_register(); }

 private:
  void gather(u8* const* hosts);
  void watch();

  std::unique_lock<std::mutex> lock_;
};

}  // namespace emulator
