// Global memory as the kernel sees it: each buffer alone in a wide slot of the address space.
#pragma once

#include <string>
#include <vector>

#include "lanes.hpp"

namespace emulator {

struct Region {
  std::string name;
  u8* host = nullptr;
  u64 size = 0;
  bool writable = false;
};

class GuestMemory {
 public:
  static constexpr int kSlotBits = 38;
  static constexpr u64 kMostRegions = 1000;

  // A buffer starts in the middle of its slot, so that a miss on either side still names it.
  static constexpr u64 base_of(u64 region) { return (2 * region + 3) << (kSlotBits - 1); }
  static constexpr u64 region_of(u64 address) { return (address >> kSlotBits) - 1; }

  std::vector<Region> regions;

  // Null unless all the bytes lie in one buffer that allows the access.
  u8* find(u64 address, u64 bytes, bool writing) const {
    const u64 index = region_of(address);
    if (index < regions.size()) {
      const Region& region = regions[index];
      const u64 offset = address - base_of(index);
      if (offset < region.size && bytes <= region.size - offset && (region.writable || !writing))
        return region.host + offset;
    }
    return nullptr;
  }

  u8* resolve(u64 address, u64 bytes, bool writing) const {
    if (u8* host = find(address, bytes, writing)) return host;
    fault(address, bytes, writing);
  }

 private:
  [[noreturn]] void fault(u64 address, u64 bytes, bool writing) const;
};

// The bytes that a replay overwrote, so that it can leave the user's arrays as they were.
class UndoLog {
 public:
  UndoLog() = default;
  UndoLog(const UndoLog&) = delete;
  ~UndoLog();

  void save(u8* host, u64 bytes);

 private:
  std::vector<std::pair<u8*, u64>> places_;
  std::vector<u8> contents_;
};

}  // namespace emulator
