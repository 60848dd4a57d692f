// Notices a wave that only waits: one whose accesses to global memory go round in a circle.
#pragma once

#include <span>
#include <vector>

#include "lanes.hpp"

namespace emulator {

struct GlobalSpan;

// Brent's cycle detection, over a hash of each access.
class Circle {
 public:
  // How many rounds in a row have been the same, if this access closes one; otherwise 0.
  u32 note(u64 key, bool can_start);
  bool is_at_start() const { return !round_; }

 private:
  u64 start_ = 0, round_ = 0, last_round_ = 0;
  u32 length_ = 0, longest_ = 1, repeats_ = 0;
};

class Polling {
 public:
  void reset() { *this = {}; }

  // Each says whether the wave now counts as waiting. A coherent load is how a wave should wait,
  // so one repeat is enough; any other must repeat for long, as ordinary loops reload constants.
  bool note_coherent(u64 key, std::span<const GlobalSpan> spans);
  bool note(u64 key, bool can_wait);

  // Whether the wave waits on bytes that are known, and that only the device can write.
  bool is_watching() const { return is_watching_; }
  bool has_news() const;

 private:
  struct Watched {
    u64 address;
    const u8* host;
    u32 bytes;
    u64 hash;
  };

  bool note_any(u64 key, bool can_wait);

  Circle coherent_, any_;
  std::vector<Watched> watched_, round_;
  bool is_watching_ = false;
};

}  // namespace emulator
