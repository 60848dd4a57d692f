// What passes between the workgroups of a launch, kept so that one can be replayed or timed alone.
#pragma once

#include <array>
#include <atomic>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lanes.hpp"

namespace emulator {

class GlobalAccess;

// One for a launch.
struct Exchange {
  struct Signal {
    u64 workgroup, time;
  };

  std::array<std::atomic<bool>, 4096> is_written{};  // by a region's index; collisions do no harm
  std::atomic<i64> room_for_inputs = 256 << 20;
  std::atomic<u64> advances = 0;            // a workgroup ended, or reached new memory
  std::unordered_map<u64, Signal> signals;  // by address, under GlobalAccess's lock
};

// One for a running workgroup.
//
// Once a workgroup has synchronised, it logs what it loads from buffers that the launch writes.
// Its replay stores those bytes just before the same accesses, and so needs no other workgroup.
class Sharing {
 public:
  explicit Sharing(Exchange& exchange) : exchange(exchange) {}

  void start(bool logs);
  void replay(std::string_view logged);
  bool has_inputs_to_come(int wave) const { return !to_replay_[wave].empty(); }

  void before(const GlobalAccess& access);
  void after_checks(const GlobalAccess& access);

  Exchange& exchange;
  std::vector<u8> inputs;
  bool depends_on_others = false;
  // The instructions that it would have waited, had all workgroups begun at once and kept pace.
  u64 delay = 0;

 private:
  void pass_time(const GlobalAccess& access);

  bool logs_ = false;
  // For each wave, last first: a probe that holds one wave lets the others pass it.
  std::array<std::vector<std::string_view>, 32> to_replay_;
};

}  // namespace emulator
