#include "grid.hpp"

#include <algorithm>
#include <future>
#include <mutex>

#include "residents.hpp"

namespace emulator {

namespace {

void collect(Resident& resident, GridResult& result) {
  const u64 length = result.counts.size();
  for (u64 index = 0; index < length; ++index)
    result.counts[index] += resident.runner.counts[index];
  Console& console = resident.console;
  console.end_workgroup();  // A fault may have cut one short.
  std::ranges::move(console.printed, std::back_inserter(result.printed));
  result.has_dropped_text |= console.has_dropped;
  if (!resident.monitor) return;
  result.log.merge(resident.monitor->log);
  for (u64 index = 0; index < length; ++index) {
    const LdsTotals& totals = resident.monitor->lds_totals[index];
    result.lds_totals[index].cycles += totals.cycles;
    result.lds_totals[index].ideal += totals.ideal;
    result.lds_totals[index].conflicts += totals.conflicts;
  }
}

}  // namespace

WorkgroupSummary summarize(const Workgroup& group) {
  u64 instructions = 0, longest = 0;
  for (const auto& wave : group.waves)
    instructions += wave->steps, longest = std::max(longest, wave->steps);
  return {instructions,      group.path_hash, group.output_hash,
          group.access_hash, longest,         group.sharing->delay};
}

void run_on_threads(int threads, const std::function<void()>& work, std::atomic<bool>& stop,
                    const std::function<bool()>& interrupted) {
  std::vector<std::future<void>> workers;
  for (int thread = 0; thread < threads; ++thread)
    workers.push_back(std::async(std::launch::async, [&] {
      try {
        work();
      } catch (...) {
        stop = true;
        throw;
      }
    }));
  for (auto& worker : workers)
    while (worker.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
      if (!stop && interrupted()) stop = true;
  for (auto& worker : workers) worker.get();
}

GridResult run_grid(const Dispatch& dispatch, std::span<const u64> workgroups,
                    const std::optional<MonitorOptions>& options, int threads,
                    const std::function<bool()>& interrupted) {
  const u64 length = dispatch.program->instructions.size();
  GridResult result{std::vector<u64>(length), std::vector<LdsTotals>(length),
                    std::vector<WorkgroupSummary>(workgroups.size())};
  threads = std::clamp<i64>(workgroups.size(), 1, std::max(threads, 1));
  std::atomic<bool> stop = false;
  std::mutex merging;
  Exchange exchange;
  Admission admission(workgroups, std::max<u64>(dispatch.capacity, 1), threads);
  // They last until all threads are done, as their checks refer to each other's records.
  std::deque<Residents> by_thread;
  auto make = [&] { return std::make_unique<Resident>(dispatch, options, exchange, stop); };

  auto work = [&] {
    std::unique_lock lock(merging);
    Residents& residents = by_thread.emplace_back(admission, make, stop);
    lock.unlock();
    try {
      while (Resident* const resident = residents.next()) {
        Runner& runner = resident->runner;
        if (!runner.advance()) {
          residents.set_aside(*resident);
          continue;
        }
        resident->console.end_workgroup();
        result.workgroups[runner.group.position] = summarize(runner.group);
        if (!runner.sharing.inputs.empty()) {
          const std::lock_guard held(merging);
          result.inputs[runner.group.index] = std::move(runner.sharing.inputs);
        }
        residents.finished(*resident);
      }
    } catch (const LocatedFault& fault) {
      stop = true;
      lock.lock();
      if (!result.fault || fault.workgroup < result.fault->workgroup) result.fault = fault;
    }
  };
  run_on_threads(threads, work, stop, interrupted);
  for (Residents& residents : by_thread)
    for (const auto& resident : residents.all) collect(*resident, result);
  std::ranges::stable_sort(result.printed, {}, &Printed::workgroup);
  return result;
}

}  // namespace emulator
