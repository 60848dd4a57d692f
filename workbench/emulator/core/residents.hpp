// Decides which workgroup each host thread runs next.
//
// A thread runs a workgroup to its end, unless it waits for another. Then it is set aside, and
// others start, up to as many as the device would hold at once.
#pragma once

#include <condition_variable>
#include <optional>

#include "runner.hpp"

namespace emulator {

// All that one workgroup needs while it is under way. It is used again for a later one.
struct Resident {
  Resident(const Dispatch& dispatch, const std::optional<MonitorOptions>& options,
           Exchange& exchange, const std::atomic<bool>& stop);

  std::unique_ptr<Monitor> monitor;
  Runner runner;
  Console console;
};

// What the threads of a launch agree on.
class Admission {
 public:
  Admission(std::span<const u64> workgroups, u64 capacity, int threads)
      : workgroups_(workgroups), capacity_(capacity), threads_(threads) {}

 private:
  friend class Residents;

  void announce();

  const std::span<const u64> workgroups_;
  const u64 capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  u64 started_ = 0, under_way_ = 0;
  u64 turn_ = 0;  // counts the times that a workgroup ended or was set aside
  int threads_, running_ = 0;
  int hopeless_ = 0;  // threads that found, in this turn, that nothing of theirs can go on
};

// One thread's workgroups.
class Residents {
 public:
  Residents(Admission& admission, std::function<std::unique_ptr<Resident>()> make,
            const std::atomic<bool>& stop)
      : admission_(admission), make_(std::move(make)), stop_(stop) {}

  // Null when the thread is done. Throws LocatedFault where the launch would hang.
  Resident* next();
  void finished(Resident& resident);
  void set_aside(Resident& resident);

  std::vector<std::unique_ptr<Resident>> all;

 private:
  template <class Test>
  Resident* take(Test test);
  Resident* start(u64 position);
  [[noreturn]] void hang() const;

  Admission& admission_;
  std::function<std::unique_ptr<Resident>()> make_;
  const std::atomic<bool>& stop_;
  std::deque<Resident*> waiting_;
  std::vector<Resident*> spare_;
  bool has_just_set_aside_ = false;
  u64 hopeless_in_turn_ = ~u64{0};
};

}  // namespace emulator
