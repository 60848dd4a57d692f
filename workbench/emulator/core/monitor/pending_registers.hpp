// Finds registers that are used while a load into them has not been waited for.
#pragma once

#include <array>

#include "monitor/findings.hpp"
#include "wave.hpp"

namespace emulator {

class PendingRegisters {
 public:
  explicit PendingRegisters(FindingLog& log) : log_(log) {}

  void start(const Workgroup& group);
  void issued(const Wave& wave, const Transfer& transfer);
  void check(const Wave& wave, const Instruction& instruction);

 private:
  struct Load {
    u32 instruction = 0, bits = 0;
    LaneMask lanes = 0;
    u64 step = 0;
  };

  // Vector registers from 0 and scalar ones from kRegisters.
  static constexpr int kFile = 2 * kRegisters + kWidestOperand;
  struct Registers {
    std::array<u32, kFile> serial;
    std::array<Queue, kFile> queue;
    std::array<Load, kFile> load;
    std::array<u32, kQueues> newest;  // the last load into any register
  };

  void check_operand(const Wave& wave, const Instruction& instruction, const Operand& operand,
                     bool written);

  FindingLog& log_;
  std::vector<Registers> waves_;
};

}  // namespace emulator
