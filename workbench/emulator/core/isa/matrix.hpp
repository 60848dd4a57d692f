// Where a matrix instruction keeps its result.
#pragma once

namespace emulator {

// The row held by register `reg` of the `group`-th run of `size` lanes. A lane's place in its run
// is the column.
constexpr int accumulator_row(int size, int wave_size, int reg, int group) {
  if (size == 32) return 8 * (reg / 4) + 4 * group + reg % 4;
  return (wave_size == 64 ? 4 : 8) * group + reg;
}

}  // namespace emulator
