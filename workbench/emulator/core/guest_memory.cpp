#include "guest_memory.hpp"

#include <cstring>
#include <sstream>

#include "program.hpp"

namespace emulator {

void GuestMemory::fault(u64 address, u64 bytes, bool writing) const {
  std::ostringstream message;
  message << "a " << (writing ? "write" : "read") << " of " << bytes << " bytes at ";
  const u64 index = region_of(address);
  if (index >= regions.size()) {
    message << "address 0x" << std::hex << address << " is outside every buffer";
    throw Fault(message.str());
  }
  const Region& region = regions[index];
  const u64 offset = address - base_of(index);
  message << "byte " << i64(offset) << " of '" << region.name << "' ";
  if (offset < region.size && bytes <= region.size - offset)
    message << "is to a read-only array";
  else
    message << "is outside its " << region.size << " bytes";
  throw Fault(message.str());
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
