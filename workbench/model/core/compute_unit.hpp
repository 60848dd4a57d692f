// Replays a queue of workgroups on one compute unit, an issued instruction at a time.
#pragma once

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "lds_unit.hpp"
#include "machine.hpp"
#include "memory_unit.hpp"

namespace model {

// A wait counter: when its latest operations complete, oldest first.
class Counter {
 public:
  static constexpr int kDepth = 64;

  void add(Cycle done) {
    const Cycle in_order = std::max(done, at_most(0));
    done_[issued_++ % kDepth] = in_order;
  }

  // When no more than `pending` operations are left.
  Cycle at_most(int pending) const {
    return pending >= issued_ || pending >= kDepth ? 0 : done_[(issued_ - pending - 1) % kDepth];
  }

 private:
  std::array<Cycle, kDepth> done_{};
  int64_t issued_ = 0;
};

class ComputeUnit {
 public:
  // `traces` holds the waves of each workgroup in turn; `resident` workgroups run at once.
  ComputeUnit(const Machine& machine, std::span<const Op> ops, std::span<const WaveTrace> traces,
              int waves_per_group, int resident)
      : machine_(machine),
        ops_(ops),
        traces_(traces),
        waves_per_group_(waves_per_group),
        results_(traces.size()),
        waves_(resident * waves_per_group),
        turns_(waves_.size(), kAsleep),
        simds_(machine.simds),
        lds_(machine),
        memory_(machine) {}

  std::vector<WaveResult> run() {
    for (size_t first = 0; first < waves_.size(); first += waves_per_group_) admit(first, 0);
    while (true) {
      uint64_t turn = kAsleep;
      for (uint64_t other : turns_) turn = std::min(turn, other);
      if (turn == kAsleep) break;
      advance(turn & kSlotMask, Cycle(turn >> kTimeShift));
    }
    if (std::ranges::any_of(waves_, &Wave::alive))
      throw std::invalid_argument("its waves wait at barriers that never open");
    return std::move(results_);
  }

  const MemoryUnit& memory() const { return memory_; }
  const LdsUnit& lds() const { return lds_; }

  static constexpr size_t kMaxSlots = 1 << 8, kMaxWaves = 1 << 14;

 private:
  struct Wave {
    const WaveTrace* trace = nullptr;
    WaveResult* result = nullptr;
    bool alive = false, signalled = false;
    size_t step = 0, line = 0;
    int priority = 0;
    Cycle ready = 0, barrier_opened = 0;
    Cause cause{};
    int64_t signals = 0, barriers_opened = 0;
    std::array<Counter, kQueues> counters;
    std::vector<Cycle> written;
  };

  struct Simd {
    Cycle scalar_free = 0, vector_free = 0, trans_free = 0, matrix_free = 0, matrix_quiet = 0;
    Cause vector_taken_by = Cause::vector_pipe;
    int waves = 0;
  };

  // A wave's turn sorts by time, then priority, then age, and ends with its slot.
  static constexpr uint64_t kAsleep = std::numeric_limits<uint64_t>::max();
  static constexpr uint64_t kSlotMask = kMaxSlots - 1;
  static constexpr int kAgeShift = 8, kPriorityShift = 22, kTimeShift = 24;

  void wake(size_t slot, Cycle at) {
    const Wave& wave = waves_[slot];
    turns_[slot] = uint64_t(at) << kTimeShift | uint64_t(3 - wave.priority) << kPriorityShift |
                   uint64_t(wave.trace - traces_.data()) << kAgeShift | slot;
  }

  std::span<Wave> group_of(size_t slot) {
    return {&waves_[slot - slot % waves_per_group_], size_t(waves_per_group_)};
  }

  void admit(size_t first_slot, Cycle at) {
    if (admitted_ == traces_.size()) return;
    for (size_t slot = first_slot; slot < first_slot + waves_per_group_; ++slot, ++admitted_) {
      Wave& wave = waves_[slot] = {.trace = &traces_[admitted_], .result = &results_[admitted_]};
      wave.alive = true;
      wave.ready = wave.result->start = at;
      wave.written.resize(kRegisters);
      wave.result->simd = emptiest_simd();
      ++simds_[wave.result->simd].waves;
      const size_t steps = wave.trace->instruction.size();
      wave.result->stall.resize(steps);
      wave.result->hold.resize(steps);
      wave.result->cause.resize(steps);
      wake(slot, at);
    }
  }

  int emptiest_simd() {
    int best = next_simd_;
    for (int i = 1; i < machine_.simds; ++i) {
      const int simd = (next_simd_ + i) % machine_.simds;
      if (simds_[simd].waves < simds_[best].waves) best = simd;
    }
    next_simd_ = (best + 1) % machine_.simds;
    return best;
  }

  void advance(size_t slot, Cycle now) {
    Wave& wave = waves_[slot];
    const Op& op = ops_[wave.trace->instruction[wave.step]];
    if ((op.kind == Kind::signal || op.kind == Kind::barrier) && !wave.signalled) {
      wave.signalled = true;
      ++wave.signals;
      open_barrier(slot, now);
    }
    if (awaits_barrier(op) && wave.barriers_opened < wave.signals) {
      wave.cause = Cause::barrier;
      turns_[slot] = kAsleep;
    } else if (const Cycle at = earliest(wave, op, now); at > now) {
      wake(slot, at);
    } else {
      issue(slot, op, now);
    }
  }

  static bool awaits_barrier(const Op& op) {
    return op.kind == Kind::barrier || op.kind == Kind::await_barrier;
  }

  // Waves that have ended count as arrived.
  void open_barrier(size_t slot, Cycle now) {
    const std::span<Wave> group = group_of(slot);
    for (const Wave& wave : group)
      if (wave.alive && wave.signals <= wave.barriers_opened) return;
    for (Wave& wave : group) {
      if (!wave.alive) continue;
      ++wave.barriers_opened;
      wave.barrier_opened = now + (group.size() > 1 ? machine_.barrier_release : 0);
      const size_t other = &wave - waves_.data();
      if (turns_[other] == kAsleep) wake(other, wave.barrier_opened);
    }
  }

  // When `op` could issue if no other wave did first. The last obstacle takes the blame.
  Cycle earliest(Wave& wave, const Op& op, Cycle at) const {
    const Simd& simd = simds_[wave.result->simd];
    const auto after = [&](Cycle free, Cause cause) {
      if (free > at) at = free, wave.cause = cause;
    };
    if (op.waits)
      for (int queue = 0; queue < kQueues; ++queue)
        if (op.wait[queue] >= 0) after(wave.counters[queue].at_most(op.wait[queue]), Cause(queue));
    if (awaits_barrier(op)) after(wave.barrier_opened, Cause::barrier);
    if (op.matrix) after(simd.matrix_free, Cause::matrix_pipe);
    if (op.excludes_matrix) after(simd.matrix_quiet, Cause::matrix_pipe);
    if (op.vector) after(simd.vector_free, simd.vector_taken_by);
    if (op.select) after(Cycle(select_free_), Cause::vector_pipe);
    if (op.trans) after(simd.trans_free, Cause::vector_pipe);
    if (op.scalar) after(simd.scalar_free, Cause::scalar_pipe);
    if (op.kind == Kind::lds) after(lds_.accepts_at(wave.result->simd), Cause::lds_queue);
    if (op.kind == Kind::load || op.kind == Kind::store)
      after(memory_.accepts_at() - turns_since_memory(wave.result->simd), Cause::memory_queue);
    if (op.queue >= 0)
      after(wave.counters[op.queue].at_most(machine_.counter_limit[op.queue] - 1),
            op.kind == Kind::lds ? Cause::lds_queue : Cause::memory_queue);
    for (auto [first, count] : op.reads)
      for (int i = first; i < first + count; ++i) after(wave.written[i], Cause::dependency);
    after(wave.ready + op.fetch, Cause::fetch);
    return at;
  }

  // SIMDs take turns at a full memory queue: the one served longest ago comes first.
  int turns_since_memory(int simd) const {
    return (last_memory_simd_ - simd + machine_.simds) % machine_.simds;
  }

  void issue(size_t slot, const Op& op, Cycle now) {
    Wave& wave = waves_[slot];
    take_pipes(simds_[wave.result->simd], op, now);
    const Cycle done = access_memory(wave, op, now);
    if (op.queue >= 0) wave.counters[op.queue].add(done);
    if (op.kind == Kind::load || op.kind == Kind::store) last_memory_simd_ = wave.result->simd;
    if (op.kind == Kind::priority) wave.priority = op.priority & 3;
    for (auto [first, count] : op.writes)
      std::fill_n(wave.written.begin() + first, count, now + op.latency);

    const std::span<const uint32_t> path = wave.trace->instruction;
    const size_t step = wave.step++;
    const bool last = wave.step == path.size();
    const int hold = !last && path[step + 1] != path[step] + 1 ? op.hold_taken : op.hold;
    wave.result->stall[step] = int32_t(now - wave.ready);
    wave.result->hold[step] = hold;
    wave.result->cause[step] = uint8_t(wave.cause);
    wave.ready = now + hold;
    wave.signalled = false;
    last ? retire(slot, now) : wake(slot, wave.ready);
  }

  void take_pipes(Simd& simd, const Op& op, Cycle now) {
    if (op.select) select_free_ = std::max<double>(select_free_, now) + op.select;
    if (op.scalar) simd.scalar_free = now + op.scalar;
    if (op.trans) simd.trans_free = now + op.trans;
    if (op.vector) {
      simd.vector_free = now + op.vector;
      simd.vector_taken_by = op.matrix ? Cause::matrix_pipe : Cause::vector_pipe;
    }
    if (op.matrix) {
      simd.matrix_free = now + op.matrix;
      simd.matrix_quiet = simd.matrix_free + machine_.after_matrix;
    }
  }

  Cycle access_memory(Wave& wave, const Op& op, Cycle now) {
    const WaveTrace& trace = *wave.trace;
    const auto lines = trace.lines.subspan(wave.line, trace.line_count[wave.step]);
    wave.line += lines.size();
    switch (op.kind) {
      case Kind::lds:
        return lds_.access(now, wave.result->simd, op, trace.lds_cycles[wave.step],
                           trace.lds_partitions[wave.step]);
      case Kind::load:
        if (op.fills_lds) lds_.fill(now, lines.size(), trace.lds_partitions[wave.step]);
        return memory_.load(now, op, lines);
      case Kind::store:
        return memory_.store(now, op, lines);
      case Kind::scalar_load:
        return memory_.scalar_load(now, op, lines);
      default:
        return now;
    }
  }

  void retire(size_t slot, Cycle now) {
    Wave& wave = waves_[slot];
    wave.alive = false;
    wave.result->end = wave.ready;
    --simds_[wave.result->simd].waves;
    turns_[slot] = kAsleep;
    if (std::ranges::any_of(group_of(slot), &Wave::alive)) return open_barrier(slot, now);
    admit(slot - slot % waves_per_group_, wave.ready + machine_.workgroup_launch);
  }

  const Machine& machine_;
  std::span<const Op> ops_;
  std::span<const WaveTrace> traces_;
  int waves_per_group_;
  std::vector<WaveResult> results_;
  std::vector<Wave> waves_;
  std::vector<uint64_t> turns_;
  std::vector<Simd> simds_;
  LdsUnit lds_;
  MemoryUnit memory_;
  double select_free_ = 0;
  size_t admitted_ = 0;
  int next_simd_ = 0, last_memory_simd_ = 0;
};

}  // namespace model
