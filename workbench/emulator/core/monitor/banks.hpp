// LDS bank conflicts: a phase takes as many cycles as its busiest bank has distinct dwords.
#pragma once

#include "transfer.hpp"

namespace emulator {

struct BankCost {
  u16 cycles = 0, ideal = 0, conflicts = 0;
};

class BankCounter {
 public:
  BankCost cost(const Transfer& transfer, int lanes);

 private:
  // Moving all lanes by the same aligned distance changes no conflict, so loops reuse an answer.
  struct Pattern {
    Row offsets;
    LaneMask exec = 0;
    BankCost cost;
  };
  std::vector<std::unique_ptr<Pattern>> last_;
};

}  // namespace emulator
