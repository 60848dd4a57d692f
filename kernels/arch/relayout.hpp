// The ways in which fp8 P gets from the order of an accumulator to the plain order of an operand.
#pragma once

namespace wb {

enum class Relayout {
  kNone,       // Right for 16-bit elements, whose V is read in the accumulator's order.
  kLds,        // A round trip through LDS between two barriers. It fits any layout.
  kLdsWave,    // The same with no barrier, as a wave reads only what it wrote.
  kBpermute,   // One exchange of a dword with a paired lane, through the LDS crossbar.
  kBpermute2,  // Two such exchanges, with different lanes.
  kPermlane,   // Swaps of register halves in the vector unit.
};

}  // namespace wb
