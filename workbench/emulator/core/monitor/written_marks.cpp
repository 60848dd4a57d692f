#include "monitor/written_marks.hpp"

namespace emulator {
namespace {

constexpr u8 kPoisoned = 0, kWritten = 1;
constexpr u64 kPoisonPeriod = 1 << 14;

// The mark keeps enough of the value to tell that the host has stored another.
constexpr u8 derived_mark(u8 value) { return 0x80 | value; }

u32 dword_at(const u8* bytes) {
  u32 dword;
  std::memcpy(&dword, bytes, 4);
  return dword;
}

const u8* poison_at(const Region& region, u64 offset) {
  return region.marks.poison + (offset + region.marks.phase) % kPoisonPeriod;
}

// Settles most accesses, a dword at a time.
bool plainly_written(const Region& region, u64 offset, int bytes) {
  if ((bytes | (offset + region.marks.phase)) % 4) return false;
  for (u64 at = offset; at < offset + bytes; at += 4) {
    const u32 marks = dword_at(region.marks.bytes + at);
    if (marks == 0x01010101u * kWritten) continue;
    const u32 changed = dword_at(region.host + at) ^ dword_at(poison_at(region, at));
    if (marks || !(changed & 0xffff) || !(changed >> 16)) return false;
  }
  return true;
}

// The host's data equals the poison here and there. A constant that it filled in gives itself away
// by equalling a neighbour too. Sixteen bits match too often to trust between two changed ones.
bool matches_by_chance(const Region& region, u64 start, u64 size) {
  int changed = 0;
  for (const u64 other : {start - size, start + size}) {
    if (other >= region.size || other + size > region.size) continue;
    if (!std::memcmp(region.host + other, poison_at(region, other), size)) continue;
    if (!std::memcmp(region.host + other, region.host + start, size)) return true;
    changed += region.marks.bytes[other] == kPoisoned;
  }
  return size == 2 && changed == 2;
}

// The host may well have stored such a value again: a small integer, a round float, a usual NaN.
bool is_ordinary(const Region& region, u64 offset) {
  const u64 start = offset - (offset + region.marks.phase) % 4;
  if (start >= region.size || start + 4 > region.size) return true;
  const u32 dword = dword_at(region.host + start);
  const u16 low = dword, high = dword >> 16;
  return low == high || u16(low + 1) < 2 || u16(high + 1) < 2;
}

}  // namespace

// The host writes without telling, so an element counts only while its marked bytes are unchanged.
u64 WrittenMarks::unwritten(u64 address, int bytes, const u8* before) {
  const Region* const found = marked(address);
  if (!found || !bytes) return 0;
  const Region& region = *found;
  const Marks& marks = region.marks;
  const u64 offset = address - region.base, end = offset + bytes;
  if (!before && plainly_written(region, offset, bytes)) return 0;

  u64 mask = 0;
  for (u64 next = offset; next < end;) {
    const u64 into = (next + marks.phase) & (marks.element - 1);
    const u64 start = next - std::min(into, next);
    next = std::min(next - into + marks.element, region.size);
    u64 element = 0;
    bool is_intact = true, is_derived = false;
    for (u64 at = start; at < next && is_intact; ++at) {
      const u8 mark = marks.bytes[at];
      if (mark == kWritten) continue;
      const bool is_asked = at >= offset && at < end;
      const u8 value = before && is_asked ? before[at - offset] : region.host[at];
      is_intact = mark == kPoisoned ? value == *poison_at(region, at) : mark == derived_mark(value);
      is_derived |= mark != kPoisoned;
      if (is_asked) element |= u64{1} << (at - offset);
    }
    if (!is_intact || !element) continue;
    if (is_derived ? marks.is_workspace || !is_ordinary(region, start)
                   : before || !matches_by_chance(region, start, next - start))
      mask |= element;
  }
  return mask;
}

void WrittenMarks::stored(u64 address, u64 bytes, u64 derived) {
  const Region* const region = bytes ? marked(address) : nullptr;
  if (!region) return;
  const u64 offset = address - region->base;
  u8* const marks = region->marks.bytes + offset;
  if (group_.undo) group_.undo->save(marks, bytes);
  std::memset(marks, kWritten, bytes);
  for_each_lane(derived,
                [&](int byte) { marks[byte] = derived_mark(region->host[offset + byte]); });
}

}  // namespace emulator
