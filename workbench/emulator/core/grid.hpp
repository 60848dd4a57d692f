// Spreads a launch's workgroups over host threads.
#pragma once

#include <functional>
#include <span>

#include "runner.hpp"

namespace emulator {

struct WorkgroupSummary {
  u64 instructions, path_hash, output_hash, access_hash;
  u64 longest_wave, delay;  // in instructions; Sharing explains the delay
};

WorkgroupSummary summarize(const Workgroup& group);

struct GridResult {
  std::vector<u64> counts;
  std::vector<LdsTotals> lds_totals;
  std::vector<WorkgroupSummary> workgroups;
  FindingLog log;
  std::map<u64, std::vector<u8>> inputs;  // what each workgroup loaded from others
  std::vector<Printed> printed;           // in the order of the workgroups
  bool has_dropped_text = false;
  std::optional<LocatedFault> fault;
};

// Runs `work` on `threads` threads, and sets `stop` when `interrupted`, which the calling thread
// asks several times a second, says so. An exception in a thread is thrown again here.
void run_on_threads(int threads, const std::function<void()>& work, std::atomic<bool>& stop,
                    const std::function<bool()>& interrupted);

GridResult run_grid(const Dispatch& dispatch, std::span<const u64> workgroups,
                    const std::optional<MonitorOptions>& options, int threads,
                    const std::function<bool()>& interrupted);

}  // namespace emulator
