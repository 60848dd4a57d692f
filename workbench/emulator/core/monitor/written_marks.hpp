// Reads and sets the marks of global memory that began unwritten. emulator/written.py makes them.
#pragma once

#include "wave.hpp"

namespace emulator {

// A mask has one bit for each byte, so this is the most that one call covers.
constexpr int kMarkedAtOnce = 64;

// Serves one transfer, whose addresses have been resolved.
class WrittenMarks {
 public:
  explicit WrittenMarks(const Workgroup& group) : group_(group) {}

  // The region at an address, if it has marks.
  const Region* marked(u64 address) {
    if (!region_ || address - region_->base >= region_->size)
      region_ = is_private(address) ? nullptr : group_.memory->nearest(address);
    return region_ && region_->marks.bytes && address - region_->base < region_->size ? region_
                                                                                      : nullptr;
  }

  // The bytes that are unwritten. `before` is their content, where an atomic has changed it since.
  u64 unwritten(u64 address, int bytes, const u8* before = nullptr);

  // Those of `derived` hold a value that was made from unwritten ones, and so stay unwritten.
  void stored(u64 address, u64 bytes, u64 derived = 0);

 private:
  const Workgroup& group_;
  const Region* region_ = nullptr;
};

}  // namespace emulator
