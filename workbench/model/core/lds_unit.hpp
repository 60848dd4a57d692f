// LDS: a queue and a two-way bus for each pair of SIMDs, in front of the banks that all share.
#pragma once

#include <algorithm>

#include "machine.hpp"

namespace model {

class LdsUnit {
 public:
  explicit LdsUnit(const Machine& machine) : machine_(machine) {
    for (Pair& pair : pairs_) pair.slot_free.resize(machine.lds_queue_slots);
  }

  // The SIMDs of a pair take turns at a full queue, whatever the age of their waves.
  Cycle accepts_at(int simd) const {
    const Pair& pair = pairs_[simd % 2];
    return pair.slot_free[pair.oldest] - (pair.last_simd != simd);
  }

  // Returns when the access completes. `phases` counts bank conflicts in.
  Cycle access(Cycle now, int simd, const Op& op, int phases, unsigned partitions) {
    Pair& pair = pairs_[simd % 2];
    pair.send_free = std::max(pair.send_free, now) + op.send;
    partitions = existing(partitions);
    const Cycle start = std::max({pair.send_free, pair.port_free, banks_free(partitions)});
    pair.port_free = start + phases;
    occupy(partitions, pair.port_free);
    busy_ += phases;
    pair.receive_free = std::max(pair.receive_free, pair.port_free) + op.receive;
    pair.slot_free[pair.oldest] = pair.receive_free + machine_.lds_slot_cycles;
    pair.last_simd = simd;
    pair.oldest = (pair.oldest + 1) % machine_.lds_queue_slots;
    return pair.receive_free + machine_.lds_latency;
  }

  // A copy from memory takes its bank cycles when it is issued, not when it lands: the same
  // bandwidth is lost, and the banks stay booked in order of time.
  void fill(Cycle now, size_t lines, unsigned partitions) {
    partitions = existing(partitions);
    const Cycle cycles = Cycle(lines * machine_.lds_fill_cycles);
    occupy(partitions, std::max(now, banks_free(partitions)) + cycles);
    busy_ += cycles;
  }

  Cycle busy() const { return busy_; }

 private:
  struct Pair {
    Cycle send_free = 0, port_free = 0, receive_free = 0;
    std::vector<Cycle> slot_free;
    int oldest = 0, last_simd = 0;
  };

  unsigned existing(unsigned partitions) const {
    partitions &= (1u << machine_.lds_partitions) - 1;
    return partitions ? partitions : 1;
  }

  Cycle banks_free(unsigned partitions) const {
    Cycle free = 0;
    for (int i = 0; partitions >> i; ++i)
      if (partitions >> i & 1) free = std::max(free, partition_free_[i]);
    return free;
  }

  void occupy(unsigned partitions, Cycle until) {
    for (int i = 0; partitions >> i; ++i)
      if (partitions >> i & 1) partition_free_[i] = until;
  }

  const Machine& machine_;
  std::array<Pair, 2> pairs_;
  std::array<Cycle, 8> partition_free_{};
  Cycle busy_ = 0;
};

}  // namespace model
