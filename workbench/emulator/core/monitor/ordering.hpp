// Finds LDS accesses that nothing orders, whatever order they happened to run in.
//
// An access is ordered before another wave's when its own wave waited for it and then arrived at
// a barrier that the other wave has passed. Within a wave, one queue is in order, and two queues
// need a wait. Each cell of LDS remembers its last write and each wave's last read.
#pragma once

#include <array>

#include "monitor/findings.hpp"
#include "wave.hpp"

namespace emulator {

class LdsOrdering {
 public:
  explicit LdsOrdering(FindingLog& log) : log_(log) {}

  void start(const Workgroup& group, u32 declared_bytes);
  void issued(const Wave& wave, const Transfer& transfer);
  void arrived(const Wave& wave);
  void barrier_opened();
  void barrier_passed(const Wave& wave);

  // Whether the last write to a byte has been issued but not waited for.
  bool in_flight(u32 address) const;

 private:
  static constexpr int kMostWaves = 32, kStreamsPerWave = 8, kStepsKept = 1024;

  // A stream is one queue of one wave.
  struct Mark {
    u32 serial : 32 = 0;
    u32 stream : 8 = 0;
    u32 instruction : 24 = 0;
  };
  using Counts = std::array<u32, kMostWaves * kStreamsPerWave>;

  // What the waves had done when they arrived at a barrier.
  struct Arrivals {
    Counts waited{}, issued{};
    std::array<u32, kMostWaves> instruction{};
  };

  void split_cells(int shift);
  void check_read(const Wave& wave, const Transfer& transfer, Mark mark);
  void check_write(const Wave& wave, const Transfer& transfer, Mark mark);
  void check_bounds(const Wave& wave, const Transfer& transfer);
  void report(const Wave& wave, Mark earlier, Mark later, u64 cell);
  bool is_atomic(Mark mark) const;
  std::vector<Mark>& reads_of(const Wave& wave, Queue queue);

  FindingLog& log_;
  const Workgroup* group_ = nullptr;
  u32 declared_bytes_ = 0;
  int cell_shift_ = 4;  // cells are as wide as every access so far allows
  std::vector<Mark> writes_;
  std::vector<std::vector<Mark>> reads_;  // two for each wave: by LDS instructions and by copies
  std::vector<u8> promised_;              // the bytes of the last write, landed or not
  std::vector<u8> incoming_;
  Arrivals arriving_, opened_;
  std::vector<Arrivals> known_;                     // to each wave, as of its last barrier
  std::vector<std::array<u64, kStepsKept>> steps_;  // of each stream's recent operations

  Finding* last_finding_ = nullptr;
  Mark last_earlier_;
};

}  // namespace emulator
