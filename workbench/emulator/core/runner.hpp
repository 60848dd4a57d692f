// Runs one workgroup at a time, from its initial registers to its last wave's end.
#pragma once

#include <array>
#include <atomic>
#include <unordered_set>

#include "console.hpp"
#include "monitor/monitor.hpp"

namespace emulator {

// All that is the same for every workgroup of a launch.
struct Dispatch {
  const Program* program = nullptr;
  GuestMemory memory;
  ConsoleSetup console;
  u64 code_base = 0;
  u32 entry = 0;
  std::array<u32, 3> grid, block;
  u32 lds_declared = 0, lds_allocated = 0, scratch_bytes = 0;
  std::vector<u32> user_sgprs;
  std::array<int, 3> id_sgprs;  // where gfx9 puts the workgroup's x, y and z; -1 for nowhere
  int id_dimensions = 3;        // of the work-item, packed in v0
  u32 mode = 0;
  Landing landing = Landing::early;
  u64 seed = 0;
  double patience = 0;  // seconds that a workgroup may run without reaching new memory
  std::atomic<i64>* allowance = nullptr;  // wave-instructions left to a launch that has a cap
};

// A fault, and where it happened.
struct LocatedFault {
  std::string message;
  u64 workgroup = 0;
  int wave = 0;
  u32 instruction = 0;
};

// Tells a long run, which keeps reaching new global memory, from an endless loop.
class Watchdog {
 public:
  void start() { slices_ = 0; }
  void check(u64 last_address, double patience);

 private:
  struct Moment {
    double wall = 0, cpu = 0;
  };

  u64 slices_ = 0;
  Moment last_progress_;
  std::unordered_set<u64> seen_;
};

class Runner {
 public:
  Runner(const Dispatch& dispatch, Monitor* monitor, UndoLog* undo, const std::atomic<bool>& stop);

  // Returns early if `stop` is set, or if the monitor holds the waves. Throws LocatedFault.
  void run(u64 workgroup);

  Workgroup group;
  std::vector<u64> counts;  // executions of each instruction

 private:
  void start_wave(Wave& wave);
  bool can_run(Wave& wave);
  Wave* furthest_behind();
  Wave* choose_wave(int after);
  void land_some(bool everything);
  template <bool kWatched>
  void run_slice(Wave& wave, u64 length);
  u64 random() { return scramble(++random_state_ * 0x2545f4914f6cdd1d) >> 16; }
  u64 random_length();

  const Dispatch& dispatch_;
  const std::atomic<bool>& stop_;
  GuestMemory memory_;
  Watchdog watchdog_;
  u64 random_state_ = 0;
};

}  // namespace emulator
