// Global memory as one host thread sees it: the regions that it has met, and a way to ask for more.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "lanes.hpp"

namespace emulator {

// Of memory that began unwritten. emulator/written.py explains the fields.
struct Marks {
  u8* bytes = nullptr;  // one for each byte of the region
  const u8* poison = nullptr;
  u32 phase = 0, element = 4;
  bool is_nan = false, is_workspace = false;
};

struct Region {
  i32 index = 0;  // in the launch's list, which Python keeps
  u64 base = 0, size = 0;
  u8* host = nullptr;
  bool writable = false;
  Marks marks;

  // Whether workgroups can reach each other through it. Each has a console of its own.
  bool is_shared() const { return writable && index >= 0; }

  u8* find(u64 address, u64 bytes, bool writing) const {
    const u64 offset = address - base;
    return offset < size && bytes <= size - offset && (writable || !writing) ? host + offset
                                                                             : nullptr;
  }
};

class GuestMemory {
 public:
  // Gives the region that serves an access which no known one does, or throws a Fault.
  std::function<Region(u64 address, u64 bytes, bool writing)> page_in;

  bool has_marks = false;

  void add(const Region& region) {
    regions_.insert(after(region.base), region);
    has_marks |= region.marks.bytes != nullptr;
  }

  // Null unless all the bytes lie in one known region that allows the access.
  u8* find(u64 address, u64 bytes, bool writing) {
    if (u8* host = recent_.find(address, bytes, writing)) return host;
    const auto next = after(address);
    if (next == regions_.begin()) return nullptr;
    recent_ = next[-1];
    return recent_.find(address, bytes, writing);
  }

  u8* resolve(u64 address, u64 bytes, bool writing) {
    if (u8* host = find(address, bytes, writing)) return host;
    add(recent_ = page_in(address, bytes, writing));
    return recent_.find(address, bytes, writing);
  }

  // The address must have been resolved.
  const Region& holding(u64 address) {
    find(address, 1, false);
    return recent_;
  }

  // The known region that an address lies in or was meant for; null where none is near.
  const Region* nearest(u64 address) const;

 private:
  std::vector<Region>::const_iterator after(u64 address) const {
    return std::ranges::upper_bound(regions_, address, {}, &Region::base);
  }

  std::vector<Region> regions_;  // by address
  Region recent_;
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
