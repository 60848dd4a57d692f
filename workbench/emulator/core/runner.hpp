// Runs one workgroup at a time, from its initial registers to its last wave's end.
#pragma once

#include <array>
#include <atomic>
#include <unordered_set>

#include "console.hpp"
#include "monitor/monitor.hpp"
#include "sharing.hpp"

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
  u64 capacity = 1;  // workgroups that the device holds at once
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
  bool is_hang = false;
};

// Tells a long run, which keeps reaching new global memory, from an endless loop.
class Watchdog {
 public:
  void start() { slices_ = 0; }
  // A workgroup that `waits` goes on for as long as any other does.
  void check(u64 last_address, double patience, std::atomic<u64>& advances, bool waits);

 private:
  struct Moment {
    double wall = 0, cpu = 0;
  };

  u64 slices_ = 0, advances_seen_ = 0;
  Moment last_progress_;
  std::unordered_set<u64> seen_;
};

class Runner {
 public:
  Runner(const Dispatch& dispatch, Monitor* monitor, UndoLog* undo, Exchange& exchange,
         const std::atomic<bool>& stop);

  void start(u64 workgroup, u64 position);
  // False where the workgroup waits for memory to change, and can be advanced again. Otherwise it
  // has ended, `stop` was set, or the monitor holds the waves. Throws LocatedFault.
  bool advance();

  // Of a workgroup that waits: whether it may find something new, and whether nothing else can
  // free it, as its last round of waiting left it just as it was.
  bool has_news() const;
  bool is_stuck() const { return is_stuck_; }
  LocatedFault hang(const std::string& reason) const;

  Workgroup group;
  Sharing sharing;
  std::vector<u64> counts;  // executions of each instruction

 private:
  void start_wave(Wave& wave);
  bool can_run(Wave& wave);
  Wave* furthest_behind();
  Wave* choose_wave(int after);
  const Wave* find_wave(Wave::State state) const;
  void note_waiting();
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
  u64 fingerprint_ = 0;  // of its state when it last waited; 0 if it never has
  bool is_stuck_ = false;
};

}  // namespace emulator
