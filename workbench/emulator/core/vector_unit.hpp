// Operand handling for vector ALU instructions: modifiers, DPP, SDWA and the EXEC mask.
#pragma once

#include "wave.hpp"

namespace emulator {

constexpr int kWidestLaneValue = 8;  // dwords

// An instruction's sources as its lane kernel sees them.
struct Sources {
  const Row* rows[kSources];
  LaneMask enabled;  // the lanes that take a result
  Row scratch[kSources][kWidestLaneValue];
};

// A result's rows, and after them one row of carries or comparisons.
struct Result {
  Row rows[kWidestLaneValue + 1];
};

const Row* fetch_operand(const Wave& wave, const Operand& operand, Row* scratch);
void fetch_sources(const Wave& wave, const Instruction& instruction, Sources& sources);

// The lane that DPP makes `lane` read, or -1 if that lane does not exist or is inactive.
int mapped_lane(const Wave& wave, const Instruction& instruction, int lane);

void execute_vector(Wave& wave, const Instruction& instruction);
void execute_dual(Wave& wave, const Instruction& instruction);

}  // namespace emulator
