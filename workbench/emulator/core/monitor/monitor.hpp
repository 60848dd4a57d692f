// Passes a running workgroup's events to the checks and probes that are switched on.
#pragma once

#include <optional>

#include "monitor/global_ordering.hpp"
#include "monitor/ordering.hpp"
#include "monitor/pending_registers.hpp"
#include "monitor/recorder.hpp"
#include "monitor/unwritten_registers.hpp"

namespace emulator {

struct MonitorOptions {
  bool check = false;
  bool origins = false;  // follow every byte, for probes
  bool nans = false;
  std::optional<RecorderOptions> recorder;
  GlobalShadow* shadow = nullptr;  // the launch's, where global memory is checked
};

struct LdsTotals {
  u64 cycles = 0, ideal = 0, conflicts = 0;
};

class Monitor {
 public:
  Monitor(const Program& program, const MonitorOptions& options);
  Monitor(const Monitor&) = delete;

  void start(const Workgroup& group, u32 declared_lds_bytes, int given_scalars);
  void issued(const Wave& wave, Transfer& transfer);

  bool watches_instructions() const { return origins || recorder; }

  // False holds the wave before the instruction.
  bool before(const Wave& wave, const Instruction& instruction) {
    ++log.event;
    if (recorder && !recorder->before(wave, instruction)) return false;
    if (pending) pending->check(wave, instruction);
    if (unwritten) unwritten->before(wave, instruction);
    if (follows_nans_) origins->follow_nans(wave);
    if (origins) origins->before(wave, instruction);
    return true;
  }

  void accessing(const GlobalAccess& access) {
    if (global) global->accessing(access);
  }

  void paused() {
    if (global) global->paused();
  }

  void landed(const Wave& wave, const Transfer& transfer) {
    if (origins) origins->landed(wave, transfer);
  }

  // At a barrier, or at the wave's end.
  void arrived(const Wave& wave) {
    if (ordering) ordering->arrived(wave);
    if (global) global->arrived(wave);
  }

  void barrier_opened() {
    if (ordering) ordering->barrier_opened();
    if (global) global->barrier_opened();
  }

  void barrier_passed(const Wave& wave) {
    if (ordering) ordering->barrier_passed(wave);
    if (global) global->barrier_passed(wave);
  }

  FindingLog log;
  std::vector<LdsTotals> lds_totals;  // by instruction
  std::optional<LdsOrdering> ordering;
  std::optional<GlobalOrdering> global;
  std::optional<PendingRegisters> pending;
  std::optional<Origins> origins;
  std::optional<UnwrittenRegisters> unwritten;
  std::optional<Recorder> recorder;

 private:
  const bool follows_nans_;
  BankCounter banks_;
};

}  // namespace emulator
