// Where a matrix instruction finds its factors and keeps its result.
#pragma once

#include "program.hpp"

namespace emulator {

// The row held by register `reg` of the `group`-th run of `size` lanes. A lane's place in its run
// is the column.
constexpr int accumulator_row(int size, int wave_size, int reg, int group) {
  if (size == 32) return 8 * (reg / 4) + 4 * group + reg % 4;
  return (wave_size == 64 ? 4 : 8) * group + reg;
}

// The same with several blocks, whose rows and columns are numbered one block after another.
struct ResultRun {
  int row, first_column;
};

constexpr ResultRun result_run(const MatrixShape& shape, int wave_size, int reg, int group) {
  if (shape.size == 4) return {4 * group + reg, 4 * group};
  const int registers = shape.size * shape.size / wave_size, first = reg / registers * shape.size;
  return {first + accumulator_row(shape.size, wave_size, reg % registers, group), first};
}

// The lane whose A (side 0) or B stands in for that of `lane`.
inline int factor_lane(const Instruction& instruction, int side, int lane) {
  const int span = kLanes >> instruction.cbsz, pattern = instruction.blgp;
  if (side == 0) return lane % span + span * instruction.abid;
  if (pattern >= 4) return lane % 16 + 16 * (pattern - 4);
  if (pattern == 3) return (lane + 16) % kLanes;
  return pattern ? lane % 32 + 32 * (pattern - 1) : lane;
}

}  // namespace emulator
