// What the checks found, grouped by kind and by pair of instructions.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "program.hpp"

namespace emulator {

enum class Hazard : u8 {
  no_barrier,            // two waves, and no barrier between their accesses
  in_flight_at_barrier,  // a barrier came between, but the first access had not been waited for
  in_flight_in_wave,     // one wave, two queues, no wait
  register_pending,
  register_stored,  // these three: what an unwritten register held
  register_address,
  register_branch,
  memory_unwritten,
  range_overflow,
  out_of_bounds,
  uninitialized,
  barrier_mismatch,
  global_no_barrier,  // two waves of one workgroup
  global_unwaited,    // a barrier came between, but the store had not been waited for
  global_unordered,   // two workgroups, and no flag between them
  global_narrow,      // both accesses are atomic, but only within their workgroups
  global_unreleased,
  global_unacquired,
};

// One of the two instructions in an occurrence.
struct Party {
  u32 instruction = 0;
  int wave = 0;
  i64 step = -1;  // how many instructions the wave had run before it, where that is known
};

struct Occurrence {
  Hazard hazard;
  Party first, second;
  Queue queue = Queue::none;  // the first one's
  int outstanding = -1;       // the loosest wait that would have covered the first
  i64 barrier = -1;           // the barrier instruction that it was in flight across
  int register_index = -1;    // vector registers from 0, scalar ones from kRegisters
  i64 first_position = -1;    // of the first one's workgroup, where it may be another
};

struct Finding {
  Occurrence example;
  u64 workgroup = 0;  // the lowest in which it occurred, and that of the example
  u64 count = 0;
  u32 first_waves = 0, second_waves = 0;
  u64 low = ~u64{0}, high = 0;
  std::vector<bool> bytes;
  u64 last_seen = 0;

  void cover(u64 address, u64 size);
  void merge(const Finding& other);
};

class FindingLog {
 public:
  using Key = std::tuple<Hazard, u32, u32>;
  std::map<Key, Finding> findings;
  u64 workgroup = 0;
  u64 event = 0;  // occurrences within one event count once

  Finding& add(const Occurrence& occurrence);
  void merge(const FindingLog& other);
};

}  // namespace emulator
