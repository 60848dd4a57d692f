#include "guest_memory.hpp"

#include <cstring>

namespace emulator {

const Region* GuestMemory::nearest(u64 address) const {
  const Region* found = nullptr;
  u64 distance = u64{1} << 37;
  const auto next = after(address);
  if (next != regions_.begin()) {
    const u64 past = address - std::min(address, next[-1].base + next[-1].size);
    if (past < distance) found = &next[-1], distance = past;
  }
  return next != regions_.end() && next->base - address < distance ? &*next : found;
}

void UndoLog::save(u8* host, u64 bytes) {
  contents_.insert(contents_.end(), host, host + bytes);
  places_.emplace_back(host, bytes);
}

UndoLog::~UndoLog() {
  u64 end = contents_.size();
  for (auto place = places_.rbegin(); place != places_.rend(); ++place) {
    end -= place->second;
    std::memcpy(place->first, contents_.data() + end, place->second);
  }
}

}  // namespace emulator
