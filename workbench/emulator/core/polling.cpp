#include "polling.hpp"

#include <algorithm>
#include <utility>

#include "global_access.hpp"

namespace emulator {
namespace {

constexpr u32 kLongestCircle = 64, kRepeatsOfPlainLoads = 256;

// Memory outside emulator/address_space.py's zones is the host's too.
bool is_device_only(u64 address) { return address >> 38 && !(address >> 46); }

}  // namespace

u32 Circle::note(u64 key, bool can_start) {
  if (can_start && key == start_) {
    repeats_ = round_ == last_round_ ? repeats_ + 1 : 0;
    last_round_ = std::exchange(round_, 0);
    length_ = 0;
    return repeats_;
  }
  round_ = scramble(round_ + key);
  if (can_start && ++length_ >= longest_) {
    longest_ = repeats_ ? 1 : std::min(2 * longest_, kLongestCircle);
    start_ = key;
    round_ = last_round_ = length_ = repeats_ = 0;
  }
  return 0;
}

bool Polling::note_coherent(u64 key, std::span<const GlobalSpan> spans) {
  const u64 first = round_.size();
  for (const GlobalSpan& span : spans) {
    round_.push_back({span.address, span.host, span.bytes, hash_of(span.host, span.bytes)});
    key += round_.back().hash;
  }
  const bool is_waiting = coherent_.note(key, true);
  if (is_waiting) {
    watched_ = round_;
    is_watching_ = std::ranges::all_of(watched_, is_device_only, &Watched::address);
  }
  if (coherent_.is_at_start()) round_.erase(round_.begin(), round_.begin() + first);
  return is_waiting || note_any(key, true);
}

bool Polling::note(u64 key, bool can_wait) {
  coherent_.note(key, false);
  return note_any(key, can_wait);
}

bool Polling::note_any(u64 key, bool can_wait) {
  if (any_.note(key, can_wait) < kRepeatsOfPlainLoads) return false;
  is_watching_ = false;
  return true;
}

bool Polling::has_news() const {
  return !is_watching_ || std::ranges::any_of(watched_, [](const Watched& one) {
    return hash_of(one.host, one.bytes) != one.hash;
  });
}

}  // namespace emulator
