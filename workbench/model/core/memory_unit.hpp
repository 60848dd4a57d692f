// Global memory as one compute unit sees it: its own caches, its share of L2, and "home", the
// level that holds the launch's buffers.
#pragma once

#include <algorithm>
#include <cmath>

#include "machine.hpp"

namespace model {

// Set-associative, least recently used first out. Sets are hashed, so strides never collide.
class Cache {
 public:
  struct Entry {
    uint64_t line = ~uint64_t{0};
    double ready = 0;
  };

  explicit Cache(int lines) : sets_(std::max(1, lines / kWays)), entries_(sets_ * kWays) {}

  // The entry of `line`, and whether it was there already.
  std::pair<Entry&, bool> touch(uint64_t line) {
    Entry* set = &entries_[((line * 0x9E3779B97F4A7C15) >> 32) * sets_ >> 32 << kWayBits];
    Entry* found = std::find_if(set, set + kWays - 1, [&](Entry& e) { return e.line == line; });
    const Entry entry = *found;
    std::move_backward(set, found, found + 1);
    *set = {line, entry.ready};
    return {*set, entry.line == line};
  }

 private:
  static constexpr int kWayBits = 5, kWays = 1 << kWayBits;
  uint64_t sets_;
  std::vector<Entry> entries_;
};

struct Traffic {
  int64_t l1_lines = 0, l2_lines = 0;
  double home_lines = 0;
};

class MemoryUnit {
 public:
  explicit MemoryUnit(const Machine& machine)
      : machine_(machine),
        scalar_(machine.scalar_cache_lines),
        l1_(machine.l1_lines),
        l2_(machine.l2_lines),
        in_flight_(machine.lines_in_flight) {}

  Cycle accepts_at() const { return Cycle(address_free_) - machine_.memory_queue_cycles; }
  Cycle drained_at() const { return Cycle(home_free_); }
  const Traffic& traffic() const { return traffic_; }

  Cycle load(Cycle now, const Op& op, std::span<const uint64_t> lines) {
    double at = begin(now, op, lines.size()), done = at + machine_.l1_latency;
    for (uint64_t line : lines) {
      double uncached = 0, *ready = &uncached;
      bool hit = false;
      if (op.uses_l1) {
        auto [entry, present] = l1_.touch(line);
        ready = &entry.ready, hit = present;
      }
      if (!hit) {
        double& slot = in_flight_[misses_++ % in_flight_.size()];
        at = std::max(at, slot);
        slot = *ready = fetch(at, op, line);
      }
      done = std::max({done, *ready, at + machine_.l1_latency});
      ++at;
    }
    address_free_ = std::max(address_free_, at);
    return Cycle(std::ceil(done));
  }

  // L2 acknowledges a store, and writes it home later at the cost of the loads behind it.
  Cycle store(Cycle now, const Op& op, std::span<const uint64_t> lines) {
    const double at = begin(now, op, lines.size());
    // Lines that a store fills only in part take less of the way to L2.
    const double cycles =
        std::min<double>(lines.size(), std::max(op.address / 2., lines.size() / 2.));
    l2_free_ = std::max(l2_free_, at) + cycles * machine_.l2_cycles;
    traffic_.l2_lines += lines.size();
    for (uint64_t line : lines) {
      auto [entry, present] = l2_.touch(line);
      if (present) continue;
      entry.ready = at;
      use_home(at, op);
    }
    return Cycle(l2_free_) + machine_.store_latency;
  }

  Cycle scalar_load(Cycle now, const Op& op, std::span<const uint64_t> lines) {
    double done = now + machine_.scalar_latency;
    for (uint64_t line : lines) {
      auto [entry, present] = scalar_.touch(line);
      if (!present) entry.ready = fetch(now, op, line);
      done = std::max(done, entry.ready);
    }
    return Cycle(std::ceil(done));
  }

 private:
  double begin(Cycle now, const Op& op, size_t lines) {
    const double at = std::max<double>(address_free_, now);
    address_free_ = at + std::max<size_t>(op.address, lines);
    traffic_.l1_lines += lines;
    return at;
  }

  // Returns when the line's turn comes.
  double use_home(double at, const Op& op) {
    const double turn = std::max(home_free_, at);
    home_free_ = turn + machine_.home_cycles * op.miss_share;
    traffic_.home_lines += op.miss_share;
    return turn;
  }

  // Units that want the same line move in step, so each waits for all of the miss and pays for
  // only its share of it.
  double fetch(double at, const Op& op, uint64_t line) {
    auto [entry, present] = l2_.touch(line);
    if (!present) entry.ready = use_home(at, op) + machine_.home_latency;
    const double turn = std::max(l2_free_, at);
    l2_free_ = turn + machine_.l2_cycles;
    ++traffic_.l2_lines;
    return std::max(turn + machine_.l2_latency, entry.ready);
  }

  const Machine& machine_;
  Cache scalar_, l1_, l2_;
  std::vector<double> in_flight_;
  size_t misses_ = 0;
  double address_free_ = 0, l2_free_ = 0, home_free_ = 0;
  Traffic traffic_;
};

}  // namespace model
