#include "grid.hpp"

#include <algorithm>
#include <future>
#include <mutex>

namespace emulator {

WorkgroupSummary summarize(const Workgroup& group) {
  u64 instructions = 0;
  for (const auto& wave : group.waves) instructions += wave->steps;
  return {instructions, group.path_hash, group.output_hash, group.access_hash};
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
  std::atomic<u64> next = 0;
  std::atomic<bool> stop = false;
  std::mutex merging;

  auto work = [&] {
    std::optional<Monitor> monitor;
    if (options) monitor.emplace(*dispatch.program, *options);
    Runner runner(dispatch, monitor ? &*monitor : nullptr, nullptr, stop);
    Console console(dispatch.console);
    console.attach(runner.group);
    std::optional<LocatedFault> fault;
    try {
      for (u64 position; !stop && (position = next++) < workgroups.size();) {
        runner.run(workgroups[position]);
        console.end_workgroup();
        result.workgroups[position] = summarize(runner.group);
      }
    } catch (const LocatedFault& located) {
      console.end_workgroup();
      fault = located;
      stop = true;
    }

    const std::lock_guard lock(merging);
    if (fault && (!result.fault || fault->workgroup < result.fault->workgroup))
      result.fault = fault;
    for (u64 index = 0; index < length; ++index) result.counts[index] += runner.counts[index];
    std::ranges::move(console.printed, std::back_inserter(result.printed));
    result.has_dropped_text |= console.has_dropped;
    if (!monitor) return;
    result.log.merge(monitor->log);
    for (u64 index = 0; index < length; ++index) {
      result.lds_totals[index].cycles += monitor->lds_totals[index].cycles;
      result.lds_totals[index].ideal += monitor->lds_totals[index].ideal;
      result.lds_totals[index].conflicts += monitor->lds_totals[index].conflicts;
    }
  };
  run_on_threads(std::clamp<i64>(workgroups.size(), 1, std::max(threads, 1)), work, stop,
                 interrupted);
  std::ranges::stable_sort(result.printed, {}, &Printed::workgroup);
  return result;
}

}  // namespace emulator
