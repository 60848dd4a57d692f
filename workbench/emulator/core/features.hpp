// What an instruction set has or lacks. workbench/targets/traits.py says what each one means, and
// each target's file there lists its own.
#pragma once

#include <compare>

namespace emulator {

struct Features {
  bool mfma, wmma, xf32_matrix, deep_matrix, fnuz_fp8, scaled_conversions;
  bool ordered_copies, scattered_copies, tensor_copies, global_transposing_loads;
  bool banked_registers, half_registers, ids_in_trap_registers;
  bool sized_mnemonics, store_counter, signed_offsets, wide_buffers, wide_lds_base;
  bool unmarked_group_scope;

  auto operator<=>(const Features&) const = default;
};

}  // namespace emulator
