#include "monitor/monitor.hpp"

#include "monitor/buffer_ranges.hpp"

namespace emulator {

Monitor::Monitor(const Program& program, const MonitorOptions& options)
    : lds_totals(program.instructions.size()), follows_nans_(options.nans) {
  if (options.check) pending.emplace(log);
  if (options.check) unwritten.emplace(log);
  if (options.check || options.origins || options.nans) {
    ordering.emplace(log);
    origins.emplace(log, options.origins, options.nans);
  }
  if (options.shadow) global.emplace(log, *options.shadow);
  if (options.recorder) recorder.emplace(*options.recorder);
}

void Monitor::start(const Workgroup& group, u32 declared_lds_bytes, int given_scalars) {
  log.workgroup = group.index;
  if (ordering) ordering->start(group, declared_lds_bytes);
  if (global) global->start(group);
  if (pending) pending->start(group);
  if (origins) origins->start(group);
  if (unwritten) unwritten->start(group, given_scalars);
  if (recorder) recorder->start(group);
}

void Monitor::issued(const Wave& wave, Transfer& transfer) {
  BankCost cost;
  if (transfer.space == Transfer::Space::lds)
    cost = banks_.cost(transfer, wave.size);
  else if (transfer.space == Transfer::Space::result)
    cost.cycles = cost.ideal = transfer.instruction->bank_rule.phases.size();
  LdsTotals& totals = lds_totals[transfer.instruction->index];
  totals.cycles += cost.cycles;
  totals.ideal += cost.ideal;
  totals.conflicts += cost.conflicts;

  if (ordering) ordering->issued(wave, transfer);
  if (global) global->issued(wave, transfer);
  if (pending) pending->issued(wave, transfer);
  if (origins) origins->issued(wave, transfer);
  if (unwritten) unwritten->issued(wave, transfer);
  if (unwritten) check_buffer_range(log, wave, transfer);
  if (recorder) recorder->issued(wave, transfer, cost, origins ? &*origins : nullptr);
}

}  // namespace emulator
