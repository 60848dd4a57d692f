// Finds what a register held when its wave began in a store, an address or a branch.
//
// Compilers read undefined registers all the time, and mask the bits away later. So each wave has
// twins that began with other values in those registers, and only a difference between them and
// the wave is reported. A twin is kept as that difference, which is nearly always empty, and runs
// only the instructions that touch it.
#pragma once

#include "monitor/findings.hpp"
#include "wave.hpp"

namespace emulator {

struct MemoryDifference;
struct Twins;

class UnwrittenRegisters {
 public:
  explicit UnwrittenRegisters(FindingLog& log);
  ~UnwrittenRegisters();

  // The launch fills the first `given_scalars` scalar registers.
  void start(const Workgroup& group, int given_scalars);
  void issued(const Wave& wave, const Transfer& transfer);

  void before(const Wave& wave, const Instruction& instruction) {
    const Settled& settled = settled_[wave.id];
    if (settled.since[instruction.index] != settled.epoch) follow(wave, instruction);
  }

 private:
  // An instruction that touched no difference needs no second look until a new one appears.
  struct Settled {
    u64 epoch = 0;
    std::vector<u64> since;
  };

  void follow(const Wave& wave, const Instruction& instruction);

  FindingLog& log_;
  std::vector<Settled> settled_;
  std::vector<std::unique_ptr<Twins>> waves_;
  std::unique_ptr<MemoryDifference> lds_;
};

}  // namespace emulator
